"""Our side of the GPU benchmark: the product's training step and search, on a copying task."""

import dataclasses
from collections.abc import Iterable

import jax
import numpy as np

from benchmarks import harness
from benchmarks.copying.task import BEAM, Task
from jaxnmt.batch import EOS, Batch
from jaxnmt.config.sections import SearchConfig
from jaxnmt.models.architectures import build_model, named_arrays, with_arrays
from jaxnmt.models.protocol import Model
from jaxnmt.runtime.devices import local_device
from jaxnmt.search.searcher import Searcher
from jaxnmt.training.step import StepInputs, TrainState, make_train_step

SEARCH = SearchConfig(beam_size=BEAM, length_penalty=0)
SEARCH_SHARE = 0.8  # Of JAX's free memory. The other programs are compiled and tuned in the rest.
DECAY_SHARE = 0.25  # The rate falls to zero over this last share of the steps.


class Copier:
    """One model, which learns from `lessons`. The two `compile_` methods may run at once."""

    def __init__(self, task: Task, lessons: list[Batch]) -> None:
        device = local_device()
        training = dataclasses.replace(task.training, precision=device.training_precision)
        model = build_model(task.model, (task.vocabulary, task.vocabulary))
        searcher = Searcher.for_models([_ending_at_once(model)], SEARCH)
        self._searcher = dataclasses.replace(
            searcher, free_bytes=int(SEARCH_SHARE * searcher.free_bytes)
        )
        self._task, self._lessons = task, lessons
        self._state = TrainState.create(model, training)
        self._step = make_train_step(task.model, training, device)

    def compile_step(self) -> None:
        """Compiles the training step for every shape of batch."""
        batches = {(x.source.shape, x.target.shape): x for x in self._lessons + self._task.timed}
        list(self._step.compile(self._state, batches.values(), _step_inputs(0, 0)))

    def compile_search(self) -> None:
        """Compiles the search, by running it with weights that end each sentence at once."""
        self._searcher(self._task.sources)

    def learn(self) -> dict[str, np.ndarray]:
        """Trains on the lessons. Returns the weights, which every later search uses."""
        training, steps = self._task.training, len(self._lessons)
        done = np.arange(steps)
        rising = (done + 1) / (training.warmup_steps or 1)
        falling = (1 - done / steps) / DECAY_SHARE
        self._train(self._lessons, training.learning_rate * np.minimum(rising, falling).clip(max=1))
        model = jax.device_get(self._state.model)
        # A new searcher would measure the free memory again, and might choose other shapes.
        decoders = Searcher.for_models([model], SEARCH).decoders
        self._searcher = dataclasses.replace(self._searcher, decoders=decoders)
        return {name: np.array(x) for name, x in named_arrays(model).items()}

    def time_training(self) -> float:
        """Returns the seconds that the timed batches take."""
        rates = [self._task.training.learning_rate] * len(self._task.timed)
        return harness.seconds(lambda: self._train(self._task.timed, rates))

    def translate(self) -> list[list[int]]:
        """Returns the best translation of each source."""
        return self._searcher(self._task.sources).sentences.to_lists()

    def time_search(self) -> float:
        """Returns the seconds that `translate` takes."""
        return harness.seconds(self.translate)

    def _train(self, batches: list[Batch], rates: Iterable[float]) -> None:
        for index, (batch, rate) in enumerate(zip(batches, rates, strict=True)):
            self._state, _ = self._step(self._state, batch, _step_inputs(index, rate))
        jax.block_until_ready(self._state)


def _step_inputs(step: int, rate: float) -> StepInputs:
    return StepInputs(np.int32(step), np.int32(1), np.float32(rate))


def _ending_at_once(model: Model) -> Model:
    """Returns the model with EOS far likelier than any other unit.

    Untrained, it would search to the length limit, and keep busy the card on which the compilers
    are timing their kernels.
    """
    arrays = named_arrays(model)
    return with_arrays(model, arrays | {"output/bias": arrays["output/bias"].at[EOS].set(100)})
