"""Putting a sentence that is all in capitals back into the case that a model knows."""

import regex

from jaxnmt.rules.spans import Sentence
from jaxnmt.rules.values import find_values
from jaxnmt.storage.files import normalize
from jaxnmt.tokenize.segmenter import Segmenter

_NOT_A_CAPITAL = regex.compile(r"[\p{Ll}\p{Lo}]")
_WORD = regex.compile(r"(?<ending>(?<=\p{L})['’]|(?<=\d))?\p{L}[\p{L}\p{M}]*")


def recase(sentence: Sentence, segmenter: Segmenter) -> Sentence:
    """Returns a sentence in capitals in its ordinary form, and any other sentence as it is.

    Each word takes the case in which the vocabulary knows it best, so names keep their capitals.
    So does a script such as Cherokee, whose ordinary letters Unicode counts as capitals.
    """
    plain = sentence.plain()
    if not plain.isupper() or _NOT_A_CAPITAL.search(plain):
        return sentence
    kept = {n for x in sentence.spans if x.kind != "term" for n in range(x.start, x.end)}
    kept |= _unit_symbols(sentence, segmenter.tokenizer.language)
    starts = [x.start() for x in _WORD.finditer(sentence.text) if x.start() not in kept]
    first = min([*starts[:1], *(x.start for x in sentence.spans if x.is_word)], default=0)

    def respell(word: "regex.Match[str]") -> str:
        if word.start() in kept:
            return word[0]
        forms = [word[0].lower(), word[0].capitalize(), word[0]]
        form = forms[0] if word["ending"] is not None else min(forms, key=segmenter.surprisal)
        form = form[0].upper() + form[1:] if word.start() == first else form
        return form if len(form) == len(word[0]) else word[0]  # The spans must not move.

    recased = Sentence(_WORD.sub(respell, sentence.text), sentence.spans)
    return min(sentence, recased, key=lambda x: segmenter.surprisal(normalize(x.plain())))


def _unit_symbols(sentence: Sentence, language: str) -> set[int]:
    """The offsets of the symbols after numbers and placeholders, since MB is not Mb."""
    values = find_values(sentence.replace_spans(lambda x: "1" * (x.end - x.start)), language)
    symbols = (range(x.numeral[1], x.end) for x in values if x.units)
    return {offset for symbol in symbols if len(symbol) <= 4 for offset in symbol}
