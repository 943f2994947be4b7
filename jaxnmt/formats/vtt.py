"""WebVTT subtitles."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from jaxnmt.errors import UserError
from jaxnmt.formats.base import Format
from jaxnmt.formats.cues import TIMING, Cue, document_of, texts_of
from jaxnmt.formats.documents import Document, Request, lines_in, read_bytes
from jaxnmt.storage.files import display_name


def read_segments(
    path: Path, encoding: str, language: str | None, outputs: bool
) -> list[Iterator[str]]:
    """Returns the text of each cue."""
    return texts_of(*_parse(path, encoding))


def read_document(request: Request) -> Document:
    """Returns the sentences of the cues. The header, notes, styles and cues' names are copied."""
    return document_of(*_parse(request.path, request.encoding), escape=_escaped)


def _escaped(text: str) -> str:
    return re.sub(r"<(?![^<> ][^<>]*>)", "&lt;", text.replace("-->", "--&gt;"))


def _parse(path: Path, encoding: str) -> tuple[list[str], list[Cue]]:
    lines, name = lines_in(read_bytes(path), path, encoding), display_name(path)
    if not re.match(r"\s*WEBVTT\b", "\n".join(lines[:10])):
        raise UserError(f"{name} is not WebVTT, which begins with WEBVTT.")

    def is_in_block(number: int) -> bool:
        """Captions that were made from speech have a line of one space below the times."""
        return bool(lines[number].strip() or (lines[number] and "-->" in lines[number - 1]))

    cues = []
    for _, group in groupby(range(len(lines)), is_in_block):
        block = list(group)
        timings = [n for n in block if "-->" in lines[n] and re.match(r"\s*\d", lines[n])]
        for timing, end in zip(timings, [*timings[1:], block[-1] + 1], strict=False):
            if not TIMING.match(lines[timing].strip()):
                cure = "write the times as in 00:01.000 --> 00:03.500."
                raise UserError(f"{name}, line {timing + 1}: {cure}")
            cues.append(Cue(timing, [n for n in range(timing + 1, end) if lines[n].strip()]))
    return lines, cues


FORMAT = Format("vtt", (".vtt",), None, read_segments, read_document)
