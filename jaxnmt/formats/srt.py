"""SubRip subtitles."""

import re
from collections.abc import Iterator
from pathlib import Path

from jaxnmt.errors import UserError
from jaxnmt.formats.base import Format
from jaxnmt.formats.cues import TIMING, Cue, document_of, texts_of
from jaxnmt.formats.documents import Document, Request, lines_in, read_bytes
from jaxnmt.storage.files import display_name

_BROKEN_TIMING = re.compile(r"-?[\d:,. ]{1,40}[-–—]+ ?>\s*-?\d+[:,.]\d")
_EXAMPLE = "00:00:01,000 --> 00:00:03,500"


def read_segments(
    path: Path, encoding: str, language: str | None, outputs: bool
) -> list[Iterator[str]]:
    """Returns the text of each cue."""
    return texts_of(*_parse(path, encoding))


def read_document(request: Request) -> Document:
    """Returns the sentences of the cues."""
    return document_of(*_parse(request.path, request.encoding))


def _parse(path: Path, encoding: str) -> tuple[list[str], list[Cue]]:
    # Files that were joined have a BOM at each joint.
    lines = [x.replace("\ufeff", "").strip() for x in lines_in(read_bytes(path), path, encoding)]
    timings = [n for n, line in enumerate(lines) if TIMING.match(line)]
    for number, line in enumerate(lines, 1):
        if _BROKEN_TIMING.match(line) and not TIMING.match(line):
            raise UserError(
                f"{display_name(path)}, line {number}: write the times as in {_EXAMPLE}."
            )
    before = list(filter(None, lines[: timings[0]] if timings else lines))
    if not timings or before[1:] or not all(map(str.isdecimal, before)):
        raise UserError(f"{display_name(path)} is not SubRip, which begins with 1 and {_EXAMPLE}.")
    cues = []
    for timing, following in zip(timings, [*timings[1:], len(lines)], strict=True):
        text = [n for n in range(timing + 1, following) if lines[n]]
        if text and following < len(lines) and lines[last := text[-1]].isdecimal():
            # It is the next cue's number if a blank line sets it off. Else it may be "1984".
            touches = bool(before) and last == following - 1
            text = text[:-1] if touches or not lines[last - 1] else text
        cues.append(Cue(timing, text))
    return lines, cues


FORMAT = Format("srt", (".srt",), None, read_segments, read_document)
