"""PyTorch's side of the GPU benchmark: its training and its search, on a copying task."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from benchmarks import harness
from benchmarks.copying import pytorch_search
from benchmarks.copying.pytorch_device import DEVICE, autocast
from benchmarks.copying.pytorch_lstm import LSTM
from benchmarks.copying.pytorch_transformer import Transformer
from benchmarks.copying.task import BEAM, Task
from jaxnmt.batch import Batch

MODELS: dict[str, Callable[[Task], nn.Module]] = {"luong_lstm": LSTM, "transformer": Transformer}
# cuDNN's attention builds a plan for each shape, and in a search nearly every step has a new one.
SEARCH_ATTENTIONS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
USUAL_BATCH = 1024


class Peer:
    """Two copies of a model: one is trained, and the other searches with our weights."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._trained, self._searched = (
            MODELS[task.model.architecture](task).to(DEVICE) for _ in range(2)
        )
        self._dtype = self._trained.dtype
        self._optimizer = torch.optim.Adam(
            self._trained.parameters(), task.training.learning_rate, fused=True
        )
        self._scaler = torch.amp.GradScaler(DEVICE, enabled=self._dtype == torch.float16)

    def compile(self) -> None:
        """Compiles the training step and the search, by running each on one batch."""
        self._train(self._task.timed[:1])
        sources = self._task.sources
        usual = sources[np.flatnonzero(sources.lengths <= np.median(sources.lengths))[:USUAL_BATCH]]
        with autocast(self._dtype), sdpa_kernel(SEARCH_ATTENTIONS):
            self._searched.prepare_search(usual.pad(len(usual), usual.lengths.max() + 1), BEAM)
            pytorch_search.translate(self._searched, usual, USUAL_BATCH, BEAM)
        torch.cuda.empty_cache()

    def describe(self) -> str:
        """Returns PyTorch's version, and where and in which type it computes."""
        return f"PyTorch {torch.__version__} on {DEVICE}, {str(self._dtype).removeprefix('torch.')}"

    def take_weights(self, ours: dict[str, np.ndarray]) -> None:
        """Gives the search the arrays of our model."""
        self._searched.take_weights(ours)

    def time_training(self) -> float:
        """Returns the seconds that the timed batches take."""
        return harness.seconds(lambda: self._train(self._task.timed))

    def translate(self, batch_size: int) -> list[list[int]]:
        """Returns the best translation of each source."""
        with autocast(self._dtype), sdpa_kernel(SEARCH_ATTENTIONS):
            return pytorch_search.translate(self._searched, self._task.sources, batch_size, BEAM)

    def time_search(self, batch_size: int) -> float:
        """Returns the seconds that `translate` takes."""
        return harness.seconds(lambda: self.translate(batch_size))

    def _train(self, batches: list[Batch]) -> float:
        """Returns the last batch's loss, and so waits until the device is done."""
        model, optimizer, scaler = self._trained, self._optimizer, self._scaler
        for batch in batches:
            with autocast(self._dtype):
                loss = model.loss(batch)
            scaler.scale(loss).backward()
            scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(model.parameters(), self._task.training.clip_norm)
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
        return loss.item()
