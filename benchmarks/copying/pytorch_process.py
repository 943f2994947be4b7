"""PyTorch in a process of its own, where its compiler and JAX's tracing share no Python lock."""

import multiprocessing
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any

from benchmarks.copying.task import Task

_peer: Any = None  # In the child process, its `Peer`.


class PeerProcess:
    """Holds a `pytorch.Peer`, which starts compiling at once. `compiled` says when it ends."""

    def __init__(self, task: Task) -> None:
        # A forked child could not use CUDA.
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.compiled: Future[None] = self._process.submit(_start, task)

    def call(self, method: str, *arguments: Any) -> Any:
        """Returns what the peer's method of this name returns."""
        return self._process.submit(_call, method, *arguments).result()

    def close(self) -> None:
        """Ends the process, which frees its memory on the card."""
        self._process.shutdown()


def _start(task: Task) -> None:
    from benchmarks.copying.pytorch import Peer  # So that the parent never loads PyTorch.

    global _peer
    _peer = Peer(task)
    _peer.compile()


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_peer, method)(*arguments)
