"""The spans that a model is spared because it could not copy them, though they are no syntax."""

from collections.abc import Iterator

import regex

from jaxnmt.rules.conventions import conventions_of
from jaxnmt.rules.respelling import unambiguous, write_value
from jaxnmt.rules.spans import Sentence, Span, with_spans
from jaxnmt.rules.values import find_values
from jaxnmt.tokenize.languages import letter_of_usual_script
from jaxnmt.tokenize.segmenter import Segmenter

LONGEST_WORD = 40

_WORD_OR_SIGN = regex.compile(
    r"""(?P<word> (?: [\p{Lu}\p{Ll}\p{M}] | (?<=\p{Latin}) [\p{Lm}'’7] (?=\p{Latin}) )+
                | [\p{Han}\p{Hiragana}\p{Katakana}ー]+ | [\p{Lo}\p{Lm}\p{M}\u200c\u200d]+ )
      | [\p{S}§¶†‡]""",
    regex.VERBOSE,
)
_UNIT_SYMBOL = regex.compile(r" ?[\p{Lu}\p{Ll}\p{Sc}\p{So}²³/]{1,4}(?![\p{Lu}\p{Ll}])")
_RARE_LATIN = regex.compile(r"[^\P{Latin}A-Za-z]")


def with_values(sentence: Sentence, languages: tuple[str, str]) -> Sentence:
    """Returns the sentence with a span for each numeral, as the target language writes it."""
    text = sentence.prose()
    values = unambiguous(find_values(text, languages[0]))
    spans = [Span(*x.numeral, "value", write_value(text, x, *x.numeral, languages)) for x in values]
    return Sentence(sentence.text, with_spans(sentence.spans, spans)) if spans else sentence


def with_unspellable(
    sentence: Sentence, segmenter: Segmenter, languages: tuple[str, str]
) -> Sentence:
    """Returns the sentence with a span for each value, word and sign that a model cannot read."""
    if segmenter.can_spell(sentence.plain()):
        return sentence
    spans = with_spans(sentence.spans, _unspellable(sentence.prose(), segmenter, languages))
    return Sentence(sentence.text, spans)


def _unspellable(text: str, segmenter: Segmenter, languages: tuple[str, str]) -> Iterator[Span]:
    for value in unambiguous(find_values(text, languages[0])):
        start, end = value.numeral
        if (unit := _UNIT_SYMBOL.match(text, end)) and not segmenter.can_spell(unit[0]):
            end = unit.end()
        start = start if segmenter.can_spell(text[value.start : start]) else value.start
        if not segmenter.can_spell(text[start:end]):
            yield Span(start, end, "word", write_value(text, value, start, end, languages))
    # A rare letter of the source's own script is in a word to translate. But a rare Latin letter,
    # such as ł, is mostly in a name.
    own = letter_of_usual_script(languages[0]) if conventions_of(languages[0]).is_known else None
    for found in _WORD_OR_SIGN.finditer(text):
        is_foreign = own and (not own.match(found[0]) or _RARE_LATIN.search(found[0]))
        may_carry = (is_foreign or not found["word"]) and len(found[0]) <= LONGEST_WORD
        if may_carry and not segmenter.can_spell(found[0]):
            yield Span(found.start(), found.end(), "word", found[0])
