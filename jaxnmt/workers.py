"""Spreading text work over the machine's cores, in order and in flat memory."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from itertools import chain, islice
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")

# A worker takes seconds to start Java, which a job of this many blocks does not repay.
INLINE_BLOCKS = 3
# Each worker that analyses Korean holds about 0.6 GB.
MAX_WORKERS = 32


def map_blocks(function: Callable[[A], B], blocks: Iterable[A]) -> Iterator[B]:
    """`map`, over fresh processes if there are many blocks. A fork would hang in Komoran."""
    blocks = iter(blocks)
    first = list(islice(blocks, INLINE_BLOCKS + 1))
    if len(first) <= INLINE_BLOCKS:
        yield from map(function, first)
        return

    from joblib.externals import loky

    count = min(loky.cpu_count(), MAX_WORKERS)
    pool = loky.get_reusable_executor(
        count, timeout=120, initializer=_follow_parent, initargs=(os.getpid(),)
    )
    pending: deque[Future[B]] = deque()
    try:
        for block in chain(first, blocks):
            pending.append(pool.submit(function, block))
            if len(pending) > count + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _follow_parent(parent: int) -> None:
    """Ends this worker when its parent is killed, which loky alone does not do."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
