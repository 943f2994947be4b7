"""A stream's lines, cut wherever its writer waits, as a person or a program does for an answer."""

import queue
import sys
import threading
from collections.abc import Iterable, Iterator

PAUSE_SECONDS = 0.05
LINES_AHEAD = 1000


def bursts(lines: Iterable[str]) -> Iterator[Iterator[str]]:
    """Use up each burst before asking for the next. A writer that never waits makes only one."""
    waiting: queue.Queue[str | Exception] = queue.Queue(LINES_AHEAD)
    end: list[Exception] = []

    def read(stdin: object) -> None:
        """It holds `stdin`, since Python aborts if its exit closes that during a read."""
        try:
            for line in lines:
                waiting.put(line)
            waiting.put(EOFError())
        except Exception as error:
            waiting.put(error)

    def burst(item: str | Exception) -> Iterator[str]:
        while isinstance(item, str):
            yield item
            try:
                item = waiting.get(timeout=PAUSE_SECONDS)
            except queue.Empty:
                return
        end.append(item)

    threading.Thread(target=read, args=(sys.stdin,), daemon=True).start()
    while not end:
        yield burst(waiting.get())
    if not isinstance(end[0], EOFError):
        raise end[0]
