"""What subtitles share: cues, speakers' turns, and sentences that run over several cues."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import regex

from jaxnmt.formats.documents import Document, Translated
from jaxnmt.rules.messages import cut_evenly
from jaxnmt.rules.sentences import halve
from jaxnmt.rules.spans import Sentence, find_spans
from jaxnmt.storage.files import normalize

LONGEST_PAUSE = 1.0  # In seconds, inside a sentence.
MOST_CUES = 5  # That one sentence runs over.

_TIME = r"(?:(\d{1,3}):)?(\d{1,2}):(\d{1,2})[,.:](\d{1,3})"
TIMING = re.compile(rf"{_TIME}\s*-->\s*{_TIME}(?!\d)")
_TURN = re.compile(r"\n(?=(?:<[^<>]{1,100}>|\{[^{}]{1,100}\})*[-–—]|<v[ .])")  # A new speaker.
_ITALIC = re.compile(r"<i>([^<>]*)</i>")
_ENDS = regex.compile(r"[\p{Sentence_Terminal}…][\p{Pe}\p{Pf}\"']*$")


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


def texts_of(lines: Sequence[str], cues: Sequence[Cue]) -> list[Iterator[str]]:
    """Returns the text of each cue, as the one text of a file."""
    return [(normalize(" ".join(lines[n] for n in cue.text)) for cue in cues)]


def document_of(
    lines: Sequence[str], cues: Sequence[Cue], escape: Callable[[str], str] = str
) -> Document:
    """Returns a text for each sentence or turn. Only the lines of the cues' text are changed."""
    groups = list(_sentences(list(_turns(lines, cues))))

    def write(translations: Sequence[Translated]) -> bytes:
        texts: list[list[str]] = [[] for _ in cues]
        for group, each in zip(groups, translations, strict=True):
            for turn, text in zip(group, _spread(escape(each.text), group), strict=True):
                texts[turn.cue].append(_on_two_lines(text) if "\n" in turn.text else text)
        written = [f"{line}\n" for line in lines]
        for cue, turns in zip(cues, texts, strict=True):
            for line in cue.text:
                written[line] = "".join(f"{x}\n" for x in turns if x) * (line == cue.text[0])
        return "".join(written).encode()

    joined = [" ".join(x.words for x in group) if group[1:] else group[0].text for group in groups]
    return Document(joined, [group[0].cue + 1 for group in groups], write)


def _turns(lines: Sequence[str], cues: Sequence[Cue]) -> Iterator[Turn]:
    ended = 0.0
    for index, cue in enumerate(cues):
        assert (times := TIMING.search(lines[cue.timing]))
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
