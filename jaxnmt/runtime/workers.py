"""Spreading text work over the machine's cores, in order and in flat memory."""

import atexit
import gc
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from itertools import chain, islice
from typing import Any, TypeVar

A = TypeVar("A")
B = TypeVar("B")

# A worker takes seconds to start Java, which a job of this many blocks does not repay.
INLINE_BLOCKS = 3
# Each worker that analyses Korean holds a JVM of its own.
MAX_WORKERS = 32
MAX_COMPILATIONS = 12  # At once. Each takes up to a few gigabytes of the host's memory.


def map_blocks(function: Callable[[A], B], blocks: Iterable[A]) -> Iterator[B]:
    """Yields `function` of each block in order, from worker processes if there are many blocks."""
    blocks = iter(blocks)
    first = list(islice(blocks, INLINE_BLOCKS + 1))
    yield from mapper_for(len(first))(function, chain(first, blocks))


def mapper_for(blocks: int) -> Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]:
    """Returns the built-in `map` for a few blocks, and one over worker processes for more."""
    return _spread if blocks > INLINE_BLOCKS else map


def _spread(function: Callable[[A], B], blocks: Iterable[A]) -> Iterator[B]:
    """Maps over worker processes. They are fresh ones, since a fork would hang in Komoran."""
    from joblib.externals import loky

    count = min(loky.cpu_count(), MAX_WORKERS)
    pool = loky.get_reusable_executor(
        count, timeout=120, initializer=_start_worker, initargs=(os.getpid(),)
    )
    pending: deque[Future[B]] = deque()
    try:
        for block in blocks:
            pending.append(pool.submit(function, block))
            if len(pending) > count + 1 or pending[0].done():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def compile_all(compilations: Iterable[Callable[[], object]]) -> Iterator[None]:
    """Makes calls that compile, on every core at once, and yields as each is done."""
    from joblib import cpu_count  # Unlike `os`, it knows a container's limit.

    threads = ThreadPoolExecutor(min(cpu_count(), MAX_COMPILATIONS))
    try:
        for future in as_completed([threads.submit(each) for each in compilations]):
            future.result()  # JAX keeps the program, and a later call finds it there.
            yield
    finally:
        threads.shutdown(cancel_futures=True)


def collect_garbage_rarely() -> None:
    """Makes Python's garbage collector run seldom, and skip its work at exit.

    Imports, tracing and word caches make objects that last, and each collection walks them.
    """
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def _start_worker(parent: int) -> None:
    """Sets up a worker, which ends when its parent is killed. loky alone would leave it."""
    collect_garbage_rarely()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
