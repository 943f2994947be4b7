"""The training loop, over any iterator of batches, and what it reports as it goes."""

import contextlib
import dataclasses
import math
import signal
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Array
from tensorboardX import SummaryWriter

from jaxnmt.batch import PAD, Batch
from jaxnmt.config.resolve import ResolvedTraining
from jaxnmt.errors import UserError
from jaxnmt.model_store import REVERSE, UNSURE
from jaxnmt.models.protocol import Model
from jaxnmt.runtime import parallel, progress
from jaxnmt.runtime.hosts import Hosts
from jaxnmt.training.checkpoints import Checkpoints
from jaxnmt.training.history import History
from jaxnmt.training.saved import SavedModels
from jaxnmt.training.step import StepInputs, TrainState
from jaxnmt.training.validation import DevScores

STEPS_AHEAD = 2  # Losses are read this late, so that the device never waits for the host.
SECONDS_BETWEEN_CHECKPOINTS = 600
STEPS_BETWEEN_POINTS = 100  # Of TensorBoard's curves.
STEPS_BETWEEN_VOTES = 10  # Asking the other hosts drains the device's queue of steps.
_ADVICE = (
    "Raise training.accumulation, which changes no result, and give the same command. Or start "
    "afresh with a lower training.batch_size, training.batch_tokens or model.hidden_size."
)


class Board(contextlib.ExitStack):
    """What TensorBoard shows of a run: its curves, and a profile of a few steps.

    It is idle unless it `writes`. A killed run's points after `step` are hidden.
    """

    def __init__(self, folder: Path, config: ResolvedTraining, step: int, writes: bool) -> None:
        super().__init__()
        self._folder, self._config, self._writes = folder, config, writes
        self._writer = SummaryWriter(
            str(folder.resolve()), purge_step=step + 1, write_to_disk=writes
        )
        self.callback(self._writer.close)
        self._profile = self.enter_context(contextlib.ExitStack())

    def add(self, step: int, **values: float) -> None:
        """Adds a point to each named curve."""
        for name, value in values.items():
            self._writer.add_scalar(name, value, step)
        self._writer.flush()

    def profile(self, step: int, state: object) -> None:
        """Starts or stops the profiler, if the step about to be taken is the one for that."""
        start = self._config.profile_from
        if start and self._writes and step in (start, start + self._config.profile_steps):
            jax.block_until_ready(state)
            self._profile.close()
            if step == start:
                self._profile.enter_context(jax.profiler.trace(self._folder))


@dataclasses.dataclass(frozen=True)
class Loop:
    """Takes training steps, validates and saves.

    `validate` scores a model on dev in each of its directions, and `models` then keeps its
    `weights`, on the first host alone. `examples` are a batch of each shape that will come.
    """

    name: str
    config: ResolvedTraining
    hosts: Hosts
    step: parallel.DataParallel
    examples: Sequence[Batch]
    checkpoints: Checkpoints
    board: Board
    validate: Callable[[Model], Sequence[DevScores]]
    weights: Callable[[Model], dict[str, np.ndarray]]
    models: SavedModels
    validates_start: bool = False

    def run(self, state: TrainState, history: History, batches: Iterator[Batch]) -> None:
        """Trains until `history` says that it is over, or a signal comes."""
        config = self.config
        if not history.is_over(config):
            self._compile(state)
        if self.validates_start and not history.step:  # So the result is never worse on dev.
            with progress.task(f"{self.name}: validating the starting model", None):
                self._validate(state, history)
        losses: deque[Array] = deque()
        meter, saved, stops = _Meter(history), time.monotonic(), False
        earlier = len(history.validations)
        with (
            _deferred_signals() as signals,
            self.board,
            parallel.if_memory_runs_out(_ADVICE),
            progress.task(self.name, config.steps, "steps") as update,
        ):
            while not history.is_over(config) and not stops:
                batch = next(batches)
                rate = np.float32(history.learning_rate(config))
                inputs = StepInputs(np.int32(history.step), np.int32(config.seed), rate)
                self.board.profile(history.step + 1, state)
                state, loss = self.step(state, batch, inputs)
                losses.append(loss)
                history.step += 1
                meter.count(int((batch.target != PAD).sum()))

                step = history.step
                stops, overdue = self._vote(step, signals, time.monotonic() - saved)
                validates = step % config.validate_every == 0
                is_due = step % config.checkpoint_every == 0 or step == config.steps
                saves = validates or stops or overdue or is_due
                self._read_losses(losses, 0 if saves else STEPS_AHEAD, meter)
                if step % STEPS_BETWEEN_POINTS == 0:
                    self.board.add(step, learning_rate=float(rate), **meter.recent)
                if saves:
                    _check_finite(state, self.name, step)
                    if validates:
                        # The first validation since the start also compiles the search.
                        compiles = len(history.validations) == earlier
                        with progress.untimed() if compiles else contextlib.nullcontext():
                            self._validate(state, history)
                    self._save(state, history)
                    saved = time.monotonic()
                update(step, str(meter), history.soonest_end(config))
            is_validated = history.validations and history.validations[-1].step == history.step
            # No checkpoint holds this validation, so more steps go on as if it had not been.
            if not stops and not is_validated:
                self._validate(state, history)

    def _compile(self, state: TrainState) -> None:
        """Compiles every shape before the first step, so that no step's time includes it."""
        inputs = StepInputs(np.int32(0), np.int32(0), np.float32(0))
        with (
            parallel.if_memory_runs_out(_ADVICE),
            progress.task(f"{self.name}: compiling", len(self.examples), "shapes") as update,
        ):
            for done, _ in enumerate(self.step.compile(state, self.examples, inputs), 1):
                update(done)

    def _validate(self, state: TrainState, history: History) -> None:
        model = jax.device_get(state.eval_model) if self.hosts.is_first else None
        scores = [DevScores(0.0, 0.0)] if model is None else self.validate(model)
        self.hosts.wait()
        mean_loss = statistics.fmean(each.loss for each in scores)
        bleu, loss, last, directions = self.hosts.gather(
            scores[0].bleu, mean_loss, scores[-1].bleu, len(scores)
        )[0]
        found = {"dev_loss": loss or None, "reverse_bleu": last if directions > 1 else None}
        history.record(bleu, **found)
        points = {name: x for name, x in found.items() if x is not None}
        self.board.add(history.step, dev_bleu=bleu, **points)
        if model is not None:
            named = zip((UNSURE, REVERSE + UNSURE), scores, strict=False)
            unsure = {name: np.full(1, x.unsure_below, np.float32) for name, x in named}
            self.models.add(self.weights(model) | unsure, history)

    def _save(self, state: TrainState, history: History) -> None:
        if self.hosts.is_first:
            self.checkpoints.save(state, history)
            self.models.rewind(history)
            self.hosts.publish()
        self.hosts.wait()

    def _vote(self, step: int, signals: list[int], unsaved_seconds: float) -> tuple[bool, bool]:
        """Whether to stop, and whether a checkpoint is overdue. One host's yes holds for all."""
        if self.hosts.count > 1 and step % STEPS_BETWEEN_VOTES:
            return False, False
        number, seconds = np.max(self.hosts.gather(max(signals, default=0), unsaved_seconds), 0)
        if number:
            signals.append(int(number))
        return bool(number), seconds > SECONDS_BETWEEN_CHECKPOINTS

    def _read_losses(self, losses: deque[Array], leave: int, meter: "_Meter") -> None:
        while len(losses) > leave:
            if not math.isfinite(loss := float(losses.popleft())):
                raise _diverged(self.name, f"the loss became {loss}", meter.history.step)
            meter.add_loss(loss)


def _check_finite(state: TrainState, name: str, step: int) -> None:
    """A step's loss is from before its update, so it cannot vouch for the state after it."""
    if not all(np.isfinite(weights).all() for weights in jax.tree.leaves(state.model)):
        raise _diverged(name, "the weights became infinite or NaN", step)


def _diverged(name: str, cause: str, step: int) -> UserError:
    return UserError(
        f"{name}: {cause} near step {step}. The last good checkpoint is kept. "
        "Start afresh with a lower training.learning_rate."
    )


class _Meter:
    """Keeps the history's totals, and the recent figures that the progress bar shows."""

    def __init__(self, history: History) -> None:
        self.history = history
        self._marks = deque([(time.monotonic(), history.tokens)], maxlen=100)
        self._losses: deque[float] = deque(maxlen=50)

    def count(self, tokens: int) -> None:
        now = time.monotonic()
        self.history.tokens += tokens
        self.history.seconds += now - self._marks[-1][0]
        self._marks.append((now, self.history.tokens))

    def add_loss(self, loss: float) -> None:
        self.history.loss_sum += loss
        self._losses.append(loss)

    @property
    def recent(self) -> dict[str, float]:
        (then, before), (now, after) = self._marks[0], self._marks[-1]
        loss = {"loss": sum(self._losses) / len(self._losses)} if self._losses else {}
        return loss | {"tokens_per_second": (after - before) / (now - then)}

    def __str__(self) -> str:
        recent = self.recent
        parts = [f"loss {recent['loss']:.2f}"] if "loss" in recent else []
        parts.append(f"{recent['tokens_per_second']:,.0f} tokens/s")
        if self.history.validations:
            parts.append(f"dev BLEU {self.history.best.bleu:.1f}")
        return ", ".join(parts)


@contextlib.contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Holds back SIGTERM and Ctrl-C until the block has ended, so that it can save first."""
    caught: list[int] = []
    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGTERM, signal.SIGINT) if on_main_thread else ()
    handlers = {
        n: old for n in numbers if (old := signal.getsignal(n)) not in (None, signal.SIG_IGN)
    }
    for number in handlers:
        signal.signal(number, lambda number, frame: caught.append(number))
    try:
        yield caught
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])
        raise KeyboardInterrupt  # The caller's own handler returned, but training is not finished.
