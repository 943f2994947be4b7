"""Long tasks report here. Nothing shows unless the command line installs a display."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from typing import Protocol


class Update(Protocol):
    def __call__(self, done: int, note: str = "", total: int | None = None) -> None:
        """A `total` replaces the task's own."""


Display = Callable[[str, int | None, str], contextlib.AbstractContextManager[Update]]


@contextlib.contextmanager
def _silent(description: str, total: int | None, unit: str) -> Iterator[Update]:
    yield lambda done, note="", total=None: None


display: contextvars.ContextVar[Display] = contextvars.ContextVar("display", default=_silent)


def task(
    description: str, total: int | None, unit: str = "lines", *, shown: bool = True
) -> contextlib.AbstractContextManager[Update]:
    return (display.get() if shown else _silent)(description, total, unit)
