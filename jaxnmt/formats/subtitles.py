"""SubRip and WebVTT: cues, speakers' turns, and sentences that run over several cues."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import regex

from jaxnmt.errors import UserError
from jaxnmt.formats.documents import Document, DocumentRequest, Translated, lines_in
from jaxnmt.rules.messages import cut_evenly
from jaxnmt.rules.sentences import halve
from jaxnmt.rules.spans import Sentence, find_spans
from jaxnmt.storage.files import display_name, normalize

LONGEST_PAUSE = 1.0  # In seconds, inside a sentence.
MOST_CUES = 5  # That one sentence runs over.

_TIME = r"(?:(\d{1,3}):)?(\d{1,2}):(\d{1,2})[,.:](\d{1,3})"
_TIMING = re.compile(rf"{_TIME}\s*-->\s*{_TIME}(?!\d)")
_TURN = re.compile(r"\n(?=(?:<[^<>]{1,100}>|\{[^{}]{1,100}\})*[-–—]|<v[ .])")  # A new speaker.
_ITALIC = re.compile(r"<i>([^<>]*)</i>")
_ENDS = regex.compile(r"[\p{Sentence_Terminal}…][\p{Pe}\p{Pf}\"']*$")
_BROKEN_TIMING = re.compile(r"-?[\d:,. ]{1,40}[-–—]+ ?>\s*-?\d+[:,.]\d")
_SRT_TIMES = "00:00:01,000 --> 00:00:03,500"


class Cue(NamedTuple):
    """The numbers of a cue's line of times and of its lines of text, counted from 0."""

    timing: int
    text: Sequence[int]


class Turn(NamedTuple):
    """What one speaker says in a cue, and the seconds since the cue before ended."""

    cue: int
    text: str
    pause: float

    @property
    def words(self) -> str:
        """Its text, without italics that enclose all of it."""
        return found[1] if (found := _ITALIC.fullmatch(self.text)) else self.text


class Subtitles(NamedTuple):
    """A subtitle format. Given a file's lines and name, `parse` returns tidied lines and cues."""

    parse: Callable[[list[str], str], tuple[list[str], list[Cue]]]
    escape: Callable[[str], str] = str

    def read_segments(
        self, path: Path, encoding: str, language: str | None, outputs: bool
    ) -> list[Iterator[str]]:
        """Returns the text of each cue, as the one text of a file."""
        lines, cues = self.parse(lines_in(path, encoding), display_name(path))
        return [(normalize(" ".join(lines[n] for n in cue.text)) for cue in cues)]

    def read_document(self, request: DocumentRequest) -> Document:
        """Returns a text for each sentence or turn. All but the cues' text is copied."""
        path = request.path
        lines, cues = self.parse(lines_in(path, request.encoding), display_name(path))
        groups = list(_sentences(list(_turns(lines, cues))))

        def write(translations: Sequence[Translated]) -> bytes:
            texts: list[list[str]] = [[] for _ in cues]
            for group, each in zip(groups, translations, strict=True):
                for turn, text in zip(group, _spread(self.escape(each.text), group), strict=True):
                    texts[turn.cue].append(_on_two_lines(text) if "\n" in turn.text else text)
            written = [f"{line}\n" for line in lines]
            for cue, turns in zip(cues, texts, strict=True):
                for line in cue.text:
                    written[line] = "".join(f"{x}\n" for x in turns if x) * (line == cue.text[0])
            return "".join(written).encode()

        joined = [" ".join(x.words for x in each) if each[1:] else each[0].text for each in groups]
        return Document(joined, [group[0].cue + 1 for group in groups], write)


def _parse_srt(lines: list[str], name: str) -> tuple[list[str], list[Cue]]:
    # Files that were joined have a BOM at each joint.
    lines = [x.replace("\ufeff", "").strip() for x in lines]
    timings = [n for n, line in enumerate(lines) if _TIMING.match(line)]
    for number, line in enumerate(lines, 1):
        if _BROKEN_TIMING.match(line) and not _TIMING.match(line):
            raise UserError(f"{name}, line {number}: write the times as in {_SRT_TIMES}.")
    before = list(filter(None, lines[: timings[0]] if timings else lines))
    if not timings or before[1:] or not all(map(str.isdecimal, before)):
        raise UserError(f"{name} is not SubRip, which begins with 1 and {_SRT_TIMES}.")
    cues = []
    for timing, following in zip(timings, [*timings[1:], len(lines)], strict=True):
        text = [n for n in range(timing + 1, following) if lines[n]]
        if text and following < len(lines) and lines[last := text[-1]].isdecimal():
            # It is the next cue's number if a blank line sets it off. Else it may be "1984".
            touches = bool(before) and last == following - 1
            text = text[:-1] if touches or not lines[last - 1] else text
        cues.append(Cue(timing, text))
    return lines, cues


def _escape_vtt(text: str) -> str:
    return re.sub(r"<(?![^<> ][^<>]*>)", "&lt;", text.replace("-->", "--&gt;"))


def _parse_vtt(lines: list[str], name: str) -> tuple[list[str], list[Cue]]:
    """The header, notes, styles and cues' names are in no cue, and so are copied."""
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
            if not _TIMING.match(lines[timing].strip()):
                hint = "write the times as in 00:01.000 --> 00:03.500."
                raise UserError(f"{name}, line {timing + 1}: {hint}")
            cues.append(Cue(timing, [n for n in range(timing + 1, end) if lines[n].strip()]))
    return lines, cues


SRT = Subtitles(_parse_srt)
VTT = Subtitles(_parse_vtt, _escape_vtt)


def _turns(lines: Sequence[str], cues: Sequence[Cue]) -> Iterator[Turn]:
    ended = 0.0
    for index, cue in enumerate(cues):
        assert (times := _TIMING.search(lines[cue.timing]))
        start, end = _seconds(times.groups()[:4]), _seconds(times.groups()[4:])
        for text in filter(None, _TURN.split("\n".join(lines[n].strip() for n in cue.text))):
            yield Turn(index, text, start - ended)
        ended = end


def _seconds(parts: Sequence[str | None]) -> float:
    hours, minutes, seconds = (int(part or 0) for part in parts[:3])
    return 3600 * hours + 60 * minutes + seconds + float(f"0.{parts[3]}")


def _sentences(turns: Sequence[Turn]) -> Iterator[Sequence[Turn]]:
    """Turns are joined only up to a full stop, since a transcript without any shows no sentence."""
    first = 0
    while first < len(turns):
        last = first
        while last - first < MOST_CUES - 1 and _goes_on(*turns[last : last + 2]):
            last += 1
        last = last if _ENDS.search(turns[last].words) else first
        yield turns[first : last + 1]
        first = last + 1


def _goes_on(turn: Turn, following: Turn | None = None) -> bool:
    if not following or following.cue != turn.cue + 1 or not 0 <= following.pause <= LONGEST_PAUSE:
        return False
    start, has_markup = following.words[:1], find_spans(turn.words) or find_spans(following.words)
    # A capital begins a new sentence, unless a comma says otherwise or it is English's I.
    is_new = start.isupper() and not (turn.words.endswith(",") or re.match(r"I\b", following.words))
    return start.isalnum() and not (is_new or has_markup or _ENDS.search(turn.words))


def _spread(text: str, group: Sequence[Turn]) -> list[str]:
    """A translation's part for each turn. With too few words, one stays on the screen."""
    if len(group) == 1:
        return [text]
    parts = cut_evenly(text, [len(turn.words) for turn in group])
    for index, part in enumerate(parts):
        parts[index] = part or parts[index - 1]
    return [
        x if turn.words == turn.text else f"<i>{x}</i>"
        for x, turn in zip(parts, group, strict=True)
    ]


def _on_two_lines(text: str) -> str:
    sentence = Sentence(text, find_spans(text))
    if " " not in sentence.replace_spans(lambda span: ""):
        return text
    return "\n".join(half.text.strip() for half in halve(sentence))
