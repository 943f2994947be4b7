"""A program's messages: their ICU and Fluent branches, line ends, columns and arguments.

Arguments are numbered on the way to the model, and lose their numbers again if their order holds.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, count, pairwise
from typing import NamedTuple

import regex

from jaxnmt.rules.spans import PRINTF, Sentence, Span, find_spans, inner_offsets

# In characters. A line that ends no sentence was wrapped if it is this long, or a third of that
# with the next one in lower case.
FULL_LINE = 60
MOST_REPEATED = 300  # Characters round an ICU message that move into each of its branches.

_ICU_HEAD = (
    r"\{\s*\w+\s*,\s*(?:plural|selectordinal|select)\s*,\s*(?:offset:\d+\s*)?(=?[\w-]+)\s*\{"
)
_FLUENT_HEAD = r"\{\s*(?:\$[\w-]+|\w+\([^(){}]*\))\s*->"
# The last choice steps over a placeholder, whose brace closes no branch.
_ICU = re.compile(rf"(?:{_ICU_HEAD}|\}}\s*(=?[\w-]+)\s*\{{|\}}\s*\}})|(\{{[^{{}}]*\}})")
_FLUENT = re.compile(rf"(?:{_FLUENT_HEAD}|\*?\[([\w-]+)\]|()\}})|(\{{[^{{}}]*\}})")
_HAS_ICU = re.compile(_ICU_HEAD)
_HAS_FLUENT = re.compile(rf"{_FLUENT_HEAD}|^\*\[[\w-]+\]|^\[(?:zero|one|two|few|many|other)\] ")
_GAP = re.compile(r"(?<!\s)(?:\s|\\[nrtN])*(?:[\n\r\t]|\\[nrtN]|  )(?:\s|\\[nrtN])*")
_LINE_END = re.compile(r" *(?:\r?\n|\\r\\n|\\[nN]) *")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Line_Break=SA}]")
_ENDS_CLAUSE = regex.compile(r"[\p{Sentence_Terminal}:;][\p{Pe}\p{Pf}\"']?$")

_PRINTF = re.compile(PRINTF, re.VERBOSE)
_UNNUMBERED = re.compile(r"%[^$(]*|\{(?:[:!][^{}]*)?\}")
_NUMBER = re.compile(r"(?<=[%*])\d+\$|(?<=^\{)\d+")


class Message(str):
    """A program's text, whose line ends and columns are kept. `number` is the count that it has."""

    number: int | None

    def __new__(cls, text: str, number: int | None = None) -> "Message":
        (message := super().__new__(cls, text)).number = number
        return message


class Passage(NamedTuple):
    """A stretch of prose, and the structure `before` it, which is copied.

    `wraps` are the line ends that were inside it, and `branch` the ICU or Fluent one that it is.
    With `has_count`, a # in it is a plural's number.
    """

    before: str
    text: str
    wraps: tuple[str, ...] = ()
    branch: str = ""
    has_count: bool = False


def cut_message(message: str, *, at_syntax: bool) -> list[Passage]:
    """Returns a message's passages. Only white space cuts it, unless `at_syntax`."""
    if message.isprintable() and not re.search(r"[\\{\[]|^ | $|  ", message):
        return [Passage("", message)]
    passages, carried = list[Passage](), ""
    for part in _branches(message) if at_syntax else [Passage("", message)]:
        carried += part.before
        for gap, prose, wraps in _paragraphs(part.text, at_syntax):
            carried += gap
            if prose:
                passages.append(part._replace(before=carried, text=prose, wraps=wraps))
                carried = ""
    return passages + [Passage(carried, "")] * bool(carried or not passages)


def wrap(text: str, ends: Sequence[str]) -> str:
    """Returns the text in lines of about one length, with these ends between them."""
    lines = cut_evenly(text, [1] * (len(ends) + 1))
    return "".join(line + end for line, end in zip(lines, [*ends, ""], strict=True))


def cut_evenly(text: str, shares: Sequence[int]) -> list[str]:
    """Returns the text cut between words, in parts whose lengths go with the shares."""
    inside, total = inner_offsets(find_spans(text)), sum(shares)
    places = [n for n, x in enumerate(text) if x == " " and n not in inside]
    if len(places) < len(shares) - 1 and _UNSPACED.search(text):
        starts = (x.start() for x in regex.finditer(r"\X", text))
        places = [n for n in starts if n and n not in inside and text[n].isalpha()]
    cuts, first = [0], 0
    for left, share in zip(range(len(shares) - 1, 0, -1), accumulate(shares), strict=False):
        aim = share * len(text) / total
        while first < len(places) - left and places[first] + places[first + 1] < 2 * aim:
            first += 1
        cuts.append(places[first] if first < len(places) else len(text))
        first += 1
    return [text[start:end].strip() for start, end in pairwise([*cuts, len(text)])]


def _branches(message: str) -> list[Passage]:
    pattern = _ICU if _HAS_ICU.search(message) else _FLUENT if _HAS_FLUENT.search(message) else None
    if not pattern:
        return [Passage("", message)]
    marks = [x for x in pattern.finditer(message) if not x[3]]
    ends = [*(x.start() for x in marks), len(message)]
    counts = bool(re.search(r",\s*(?:plural|selectordinal)\s*,", message))
    parts = [Passage("", message[: ends[0]])]
    for mark, end in zip(marks, ends[1:], strict=True):
        branch = mark[1] or mark[2] or ""
        text = message[mark.end() : end]
        parts.append(Passage(mark[0], text, (), branch, counts and branch != ""))
    first, *branches, last = parts
    is_single = pattern is _ICU and len(_HAS_ICU.findall(message)) == 1 and not last.branch
    around = first.text + last.text
    is_single = is_single and 0 < len(around.strip()) <= MOST_REPEATED
    if not is_single or find_spans(around) or re.search(r"[#\n]", around):
        return parts
    # A whole sentence in each branch is what ICU advises, and all that a model can translate.
    whole = [x._replace(text=first.text + x.text + last.text) for x in branches]
    return [*whole, last._replace(text="")]


def _paragraphs(text: str, at_escapes: bool) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Yields each gap, the prose after it, and the line ends that only wrapped that prose."""
    margin = text[: len(text) - len(text.lstrip())]
    body = text.strip()
    code = [x for x in find_spans(body) if x.kind != "mark"]  # The \n of C:\new is no line end.
    prose = Sentence(body, code).prose()
    gaps = [x.span() for x in _GAP.finditer(prose if at_escapes else prose.replace("\\", "/"))]
    edges = [0, *(edge for gap in gaps for edge in gap), len(body)]
    cells = [body[a:b] for a, b in pairwise(edges)]
    before, lines, wraps = margin, [cells[0]], list[str]()
    for index in range(1, len(cells), 2):
        gap, following = cells[index : index + 2]
        has_columns = index + 2 < len(cells) and not re.search(r"\n|\\[nN]", cells[index + 2])
        if _is_wrap(lines[-1], gap, following) and not has_columns:
            wraps.append(gap)
        elif gap != "  " or _ENDS_CLAUSE.search(lines[-1]) or lines[0].startswith("-"):
            yield before, " ".join(lines), tuple(wraps)
            before, lines, wraps = gap, [], []
        lines.append(following)
    yield before, " ".join(lines), tuple(wraps)
    yield text[len(margin) + len(body) :], "", ()


def _is_wrap(line: str, gap: str, following: str) -> bool:
    """Whether a line ends only because it was full."""
    if not _LINE_END.fullmatch(gap) or _ENDS_CLAUSE.search(line) or not following:
        return False
    goes_on = following[0].islower() and len(line) >= FULL_LINE // 3
    return goes_on or (len(line) >= FULL_LINE and following[0] not in "-*•")


def unnumbered_arguments(spans: Sequence[Span]) -> list[Span]:
    """Returns the arguments that a program fills in by their order, as it does `%s` and `{}`.

    A date's `%d` beside its `%Y` is no argument.
    """
    for opening in "%{":
        alike = [x for x in spans if x.kind == "placeholder" and x.text[0] == opening]
        alike = [x for x in alike if x.text != "%m"]  # glibc's takes no argument.
        is_printf = opening == "{" or all(_PRINTF.fullmatch(x.text) for x in alike)
        if alike and is_printf and all(_UNNUMBERED.fullmatch(x.text) for x in alike):
            return alike
    return []


def with_numbers(parts: Sequence[Sentence]) -> list[Sentence] | None:
    """Returns a message's parts with its arguments numbered, or None if it has not several."""
    arguments = unnumbered_arguments([span for part in parts for span in part.spans])
    if len(arguments) < 2:
        return None
    texts, numbers = {x.text for x in arguments}, count(arguments[0].text[0] == "%")

    def numbered(span: Span) -> Span:
        if span.text not in texts:
            return span
        rest = re.sub(r"\*", lambda _: f"*{next(numbers)}$", span.text[1:])
        number = f"{next(numbers)}{'$' * (span.text[0] == '%')}"
        return span._replace(text=span.text[0] + number + rest)

    return [Sentence(part.text, list(map(numbered, part.spans))) for part in parts]


def is_in_order(message: str) -> bool:
    """Returns whether the numbered arguments of a message come in the order of their numbers."""
    return (arguments := _numbered(message)) == sorted(arguments, key=_number)


def without_numbers(message: str) -> str:
    """Returns the message with its arguments unnumbered, and so in the order of their numbers."""
    arguments = _numbered(message)
    texts = (_NUMBER.sub("", span.text) for span in sorted(arguments, key=_number))
    return Sentence(message, arguments).replace_spans(lambda _: next(texts))


def _numbered(message: str) -> list[Span]:
    spans = [x for x in find_spans(message) if x.kind == "placeholder" and _NUMBER.search(x.text)]
    return [x for x in spans if x.text[0] == "%"] or spans


def _number(span: Span) -> int:
    return int(_NUMBER.findall(span.text)[0].rstrip("$"))
