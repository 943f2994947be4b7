"""The training loop, over any iterator of batches."""

import contextlib
import dataclasses
import math
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np
from jaxtyping import Array

from jaxnmt import progress
from jaxnmt.batch import PAD, Batch
from jaxnmt.config import TrainingConfig
from jaxnmt.errors import UserError
from jaxnmt.models.protocol import Model
from jaxnmt.training.checkpoints import Checkpoints
from jaxnmt.training.history import History
from jaxnmt.training.step import Clock, TrainState, TrainStep

STEPS_AHEAD = 2  # Losses are read this late, so that the device never waits for the host.
SECONDS_BETWEEN_CHECKPOINTS = 600


@dataclasses.dataclass(frozen=True)
class Loop:
    """`validate` gives a model's dev BLEU, and `keep` is then given the model and the history."""

    name: str
    config: TrainingConfig
    step: TrainStep
    checkpoints: Checkpoints
    validate: Callable[[Model], float]
    keep: Callable[[Model, History], None]

    def run(self, state: TrainState, history: History, batches: Iterator[Batch]) -> None:
        config = self.config
        assert config.validate_every and config.checkpoint_every
        losses: deque[Array] = deque()
        meter, saved = _Meter(history), time.monotonic()
        with (
            _deferred_signals() as signals,
            progress.task(self.name, config.steps, "steps") as update,
        ):
            while not history.is_over(config) and not signals:
                batch = next(batches)
                rate = np.float32(history.learning_rate(config))
                clock = Clock(np.int32(history.step), np.int32(config.seed), rate)
                state, loss = self.step(state, batch, clock)
                losses.append(loss)
                history.step += 1
                meter.count(int((batch.target != PAD).sum()))

                validates = (
                    history.step % config.validate_every == 0 or history.step == config.steps
                )
                overdue = time.monotonic() - saved > SECONDS_BETWEEN_CHECKPOINTS
                saves = validates or overdue or history.step % config.checkpoint_every == 0
                self._read_losses(losses, 0 if saves else STEPS_AHEAD, meter)
                if validates:
                    self._validate(state, history)
                if saves:
                    self.checkpoints.save(state, history)
                    saved = time.monotonic()
                update(history.step, str(meter), history.soonest_end(config))
            if signals:
                self._read_losses(losses, 0, meter)
                self.checkpoints.save(state, history)
        if not history.validations or history.validations[-1].step < history.step:
            self._validate(state, history)  # `steps` was lowered on an interrupted run.

    def _validate(self, state: TrainState, history: History) -> None:
        history.record(self.validate(state.best_guess))
        self.keep(state.best_guess, history)

    def _read_losses(self, losses: deque[Array], leave: int, meter: "_Meter") -> None:
        while len(losses) > leave:
            if not math.isfinite(loss := float(losses.popleft())):
                raise UserError(
                    f"{self.name}: the loss became {loss} near step {meter.history.step}. The last "
                    "good checkpoint is kept. Start afresh with a lower training.learning_rate."
                )
            meter.add_loss(loss)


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

    def __str__(self) -> str:
        (then, before), (now, after) = self._marks[0], self._marks[-1]
        parts = [f"loss {sum(self._losses) / len(self._losses):.2f}"] if self._losses else []
        parts.append(f"{(after - before) / (now - then):,.0f} tokens/s")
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
