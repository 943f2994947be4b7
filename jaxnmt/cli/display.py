"""Progress and logs on standard error: bars at a terminal, and now and then a line in a file."""

import contextlib
import datetime
import logging
import sys
import time
import warnings
from collections import deque
from collections.abc import Iterator

from jaxnmt.runtime import progress
from jaxnmt.storage.files import as_address

SECONDS_BETWEEN_LINES = 30
SECONDS_OF_PACE = 60


def install() -> None:
    """Sends progress and jaxnmt's log to standard error."""
    progress.display.set(_bar if sys.stderr.isatty() else _lines)
    log = logging.getLogger("jaxnmt")
    log.handlers, log.propagate = [_Handler()], False
    log.setLevel(logging.INFO)
    # loky takes a worker's starting Java for a leak, and replaces it. No work is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")


class _Handler(logging.Handler):
    """Looks up `sys.stderr` each time, since Rich replaces it while a bar is drawn."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + as_address(record.getMessage()), file=sys.stderr, flush=True)


class _Status:
    """The pace is the last minute's, counted from the first report, so resumed work is left out."""

    def __init__(self, total: int | None, unit: str) -> None:
        self._total, self._unit = total, unit
        self._marks: deque[tuple[float, int]] = deque()

    def __call__(self, done: int, note: str, total: int | None) -> str:
        now, self._total = progress.clock(), total or self._total
        self._marks.append((now, done))
        while len(self._marks) > 2 and now - self._marks[1][0] >= SECONDS_OF_PACE:
            self._marks.popleft()
        then, before = self._marks[0]
        of_total = f"/{self._total:,}" if self._total else ""
        parts = [f"{done:,}{of_total} {self._unit}", note]
        if done > before and now > then:
            pace = (done - before) / (now - then)
            speed = f"{pace:,.0f} {self._unit}/s" if pace >= 1 else f"{1 / pace:,.0f} s each"
            parts[1] = note or speed
            if self._total:
                parts.append(f"{datetime.timedelta(seconds=int((self._total - done) / pace))} left")
        return ", ".join(filter(None, parts))


@contextlib.contextmanager
def _bar(description: str, total: int | None, unit: str) -> Iterator[progress.Update]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn
    from rich.table import Column

    status = _Status(total, unit)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(12),
        TextColumn("{task.fields[status]}", markup=False, table_column=Column(overflow="fold")),
    )
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total, status="")
        yield lambda done, note="", total=None: bar.update(
            task, completed=done, total=total, status=status(done, note, total)
        )


@contextlib.contextmanager
def _lines(description: str, total: int | None, unit: str) -> Iterator[progress.Update]:
    status, printed = _Status(total, unit), time.monotonic()

    def update(done: int, note: str = "", total: int | None = None) -> None:
        nonlocal printed
        line = status(done, note, total)
        if time.monotonic() - printed > SECONDS_BETWEEN_LINES:
            print(f"{description}: {line}", file=sys.stderr, flush=True)
            printed = time.monotonic()

    yield update
