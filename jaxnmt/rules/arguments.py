"""Arguments that a program fills in by their order, as it does `%s` and `{}`.

They are numbered on the way to the model, and lose their numbers again if their order holds.
"""

import re
from collections.abc import Sequence
from itertools import count

from jaxnmt.rules.spans import PRINTF, Sentence, Span, find_spans

_PRINTF = re.compile(PRINTF, re.VERBOSE)
_UNNUMBERED = re.compile(r"%[^$(]*|\{(?:[:!][^{}]*)?\}")
_NUMBER = re.compile(r"(?<=[%*])\d+\$|(?<=^\{)\d+")


def unnumbered_arguments(spans: Sequence[Span]) -> list[Span]:
    """Returns the spans that are such arguments. A date's `%d` beside its `%Y` is none."""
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
