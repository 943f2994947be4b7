"""Terms that must be translated in one way."""

import dataclasses
import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from jaxnmt.rules.particles import particle_length
from jaxnmt.rules.spans import Span, inner_offsets, with_spans

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han.
_START = re.compile(rf"(?<![^\W{_UNSPACED}])\S|[{_UNSPACED}]")
_INSIDE_WORD = re.compile(rf"(?<=[^\W{_UNSPACED}])[^\W{_UNSPACED}]")


@dataclasses.dataclass(frozen=True)
class Glossary:
    """`terms` gives the translation of each source term."""

    terms: Mapping[str, str]

    def find(self, line: str, spans: Sequence[Span] = ()) -> list[Span]:
        """Returns the spans and the line's terms, in order. A term may hold spans, but cut none.

        Terms are whole words in any case, though Korean particles may follow. The longest wins.
        """
        inside = inner_offsets(spans)
        found: list[Span] = []
        for start in (x.start() for x in _START.finditer(line)):
            if start not in inside and not (found and start < found[-1].end):
                terms = (x for x in self._starting_at(line, start) if x.end not in inside)
                found += filter(None, [next(terms, None)])
        return with_spans(found, spans)

    def _starting_at(self, line: str, start: int) -> Iterator[Span]:
        for length in self._lengths.get(line[start].lower(), ()):
            end, words = start + length, line[start : start + length]
            text = self.terms.get(words) or self._in_lower_case.get(words.lower())
            is_whole = text and (not _INSIDE_WORD.match(line, end) or particle_length(line, end))
            if text and is_whole and end <= len(line):
                yield Span(start, end, "term", text)

    @functools.cached_property
    def _in_lower_case(self) -> dict[str, str]:
        """An acronym is left out, or IT would match every "it"."""
        return {term.lower(): text for term, text in self.terms.items() if not term.isupper()}

    @functools.cached_property
    def _lengths(self) -> dict[str, list[int]]:
        """The lengths of the terms that begin with each character, longest first."""
        lengths = defaultdict(set)
        for term in self.terms:
            lengths[term[0].lower()].add(len(term))
        return {first: sorted(each, reverse=True) for first, each in lengths.items()}
