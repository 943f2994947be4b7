"""SubRip subtitles, through the srt library."""

import re
from pathlib import Path

from jaxnmt.errors import UserError
from jaxnmt.inference.documents.base import Document, read_text
from jaxnmt.rules.sentences import halve
from jaxnmt.rules.spans import Sentence, find_spans
from jaxnmt.storage.files import display_name

MAX_LINE_CHARACTERS = 1000  # The library's time grows with the square of a line's length.
_TURN = re.compile(r"\n(?=(?:<[^<>]{1,100}>|\{[^{}]{1,100}\})*[-–—])")  # A new speaker's dash.


def read_subtitles(path: Path, encoding: str) -> Document:
    """Returns a text for each speaker of each cue, since a sentence often runs over two lines."""
    import srt

    name, lines = display_name(path), [line.strip() for line in read_text(path, encoding)]
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise UserError(f"{name}, line {number} is too long for a subtitle. Is this SubRip?")
    try:
        cues = list(srt.parse("\n".join(filter(None, lines)) + "\n"))
    except (srt.SRTParseError, srt.TimestampParseError, OverflowError, ValueError):
        raise UserError(
            f"{name} is not SubRip: it must begin with a number, and then times such as "
            "00:00:01,000 --> 00:00:03,500."
        ) from None
    for times in (x for cue in cues for x in cue.content.split("\n") if re.search(r"\d *-->", x)):
        raise UserError(
            f"{name}, line {lines.index(times) + 1}: write the times as in "
            "00:00:01,000 --> 00:00:03,500."
        )
    turns = [_TURN.split(cue.content) for cue in cues]

    def write(translations: list[str]) -> bytes:
        found = iter(translations)
        for cue, texts in zip(cues, turns, strict=True):
            cue.content = "\n".join(_wrap(next(found), "\n" in text) for text in texts)
        return srt.compose(cues, reindex=False).encode()

    entries = [number for number, texts in enumerate(turns, 1) for _ in texts]
    return Document([text for texts in turns for text in texts], entries, write)


def _wrap(text: str, on_two_lines: bool) -> str:
    sentence = Sentence(text, find_spans(text))
    if not on_two_lines or " " not in sentence.replace_spans(lambda span: ""):
        return text
    return "\n".join(half.text.strip() for half in halve(sentence))
