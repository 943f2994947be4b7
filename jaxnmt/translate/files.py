"""Translating a text file, a stream or a document into a file."""

import queue
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO

from jaxnmt.errors import UserError
from jaxnmt.formats.documents import Document, DocumentRequest
from jaxnmt.formats.registry import open_document
from jaxnmt.runtime import progress
from jaxnmt.storage.files import open_output, open_text
from jaxnmt.translate.alignment import AttentionPlot
from jaxnmt.translate.review import Review, open_review
from jaxnmt.translate.translator import BLOCK_LINES, Translator

PAUSE_SECONDS = 0.05
MOST_IDLE_SECONDS = 1.0  # Of shorter pauses together, so that a steady trickle is answered too.
LINES_AHEAD = 1000


def translate_file(
    load: Callable[[], Translator],
    request: DocumentRequest,
    output: Path,
    format: str | None = None,
    review_file: Path | None = None,
    *,
    nbest: int | None = None,
    alignment: bool = False,
    attention_plot: Path | None = None,
) -> Review:
    """Writes the translation of `request.path`, and returns its review.

    `load` is slow, so it is called only once the input has been checked and the outputs opened.
    """
    if not (document := open_document(request, format)):
        lines, total = open_text(request.path, request.encoding)
    elif nbest is not None or alignment or attention_plot:
        raise UserError("A document has no place for --nbest or alignments. Leave them out.")
    plot = AttentionPlot(attention_plot) if attention_plot else None
    with (
        open_review(review_file, "entry" if document else "line") as review,
        open_output(output) as stream,
    ):
        if document:
            _write_document(load(), document, stream, review)
        else:
            _write_lines(load(), lines, total, stream, review, nbest, alignment, plot)
    if plot:
        plot.save()
    return review


def _write_document(
    translator: Translator, document: Document, stream: IO[bytes], review: Review
) -> None:
    """Writes a document's translation, and adds each of its texts to the review."""
    with progress.task("Translating", None, shown=not stream.isatty()):
        found = [best for (best,) in translator.stream(document.texts)]
    for entry, source, each in zip(document.entries, document.texts, found, strict=True):
        review.add(entry, source, each.text, each.reasons)
    stream.write(document.write(found))


def _write_lines(
    translator: Translator,
    lines: Iterable[str],
    total: int | None,
    stream: IO[bytes],
    review: Review,
    nbest: int | None,
    alignment: bool,
    plot: AttentionPlot | None,
) -> None:
    """With no `total` the lines are a stream, which is answered whenever its writer waits."""
    wanted, align = 1 if nbest is None else nbest, alignment or bool(plot)
    translator.check_nbest(wanted)
    # A bar would be drawn among the translations if they too went to the terminal.
    with progress.task("Translating", total, shown=not stream.isatty()) as update:
        for burst in bursts(lines) if total is None else [lines]:
            for found in translator.translate_lines(burst, review, wanted, align=align):
                number = review.lines
                for text, score, links, _ in found:
                    before = f"{number}\t{score:.4f}\t" if nbest else ""
                    after = f"\t{links or ''}" if alignment else ""
                    stream.write(f"{before}{text}{after}\n".encode())
                if plot:
                    plot.add(number, found[0].alignment)
                if number % BLOCK_LINES == 0:
                    update(number)
            stream.flush()


def bursts(lines: Iterable[str]) -> Iterator[Iterator[str]]:
    """Yields the lines in groups, each of which ends where the writer waits for an answer.

    Use up each burst before asking for the next. A writer that never waits makes only one.
    """
    waiting: queue.Queue[str | Exception] = queue.Queue(LINES_AHEAD)
    end: list[Exception] = []

    def read(stdin: object) -> None:
        """Queues the lines. It holds `stdin`, as Python aborts if exit closes that mid-read."""
        try:
            for line in lines:
                waiting.put(line)
            waiting.put(EOFError())
        except Exception as error:
            waiting.put(error)

    def burst(item: str | Exception) -> Iterator[str]:
        idle = 0.0
        while isinstance(item, str):
            yield item
            if idle > MOST_IDLE_SECONDS:
                return
            start, was_empty = time.monotonic(), waiting.empty()
            try:
                item = waiting.get(timeout=PAUSE_SECONDS)
            except queue.Empty:
                return
            if was_empty:
                idle += time.monotonic() - start
        end.append(item)

    threading.Thread(target=read, args=(sys.stdin,), daemon=True).start()
    while not end:
        yield burst(waiting.get())
    if not isinstance(end[0], EOFError):
        raise end[0]
