"""Spelling that a model does not know: all capitals, soft hyphens, escapes and accelerators."""

import re

import regex

from jaxnmt.rules.spans import Sentence, Span, find_spans, spells_a_word, unescaped
from jaxnmt.rules.values import find_values
from jaxnmt.storage.files import normalize
from jaxnmt.tokenize.segmenter import Segmenter

LONGEST_LABEL = 80  # In characters. Only a menu item or a button has an accelerator.

# Between Thai or Khmer words a zero-width space is the space. Joiners are part of the spelling.
_INVISIBLE = regex.compile(r"[\xad\u2060\ufeff]|(?<!\p{Line_Break=SA})\u200b")
_MAY_BE_INVISIBLE = re.compile("[\xad\u2060\ufeff\u200b]")
_ESCAPE = re.compile(r"&(?:[A-Za-z]{2,8}|#\d{1,6}|#x[0-9A-Fa-f]{1,5});|\\'|\\u[0-9A-Fa-f]{4}")
# "&File", "E&xit" and "파일(&F)" have one, but "R&D", "rock&roll" and "file_name" have none.
_ACCELERATOR = regex.compile(
    r"""(?<=[^\s(]\ ?) \((?P<mark>[&_])(?P<key>[A-Z0-9])\)
      | (?: (?<![^\s("]) | (?<=\b\p{Lu}\p{Ll}{0,20}|\b\p{Ll}\p{Ll}?(?=&)) (?=.\p{Ll}) )
        (?P<mark>[&_]) (?=(?P<key>\p{L}))(?!\w{1,8};|innen\b|c\.)""",
    regex.VERBOSE,
)
_BARE_APOSTROPHE = re.compile(r"(?<!\\)'")
_LABEL_END = re.compile(r"(?:\.\.\.|[…:：])?$")
_NOT_A_CAPITAL = regex.compile(r"[\p{Ll}\p{Lo}]")
_WORD = regex.compile(r"(?<ending>(?<=\p{L})['’]|(?<=\d))?\p{L}[\p{L}\p{M}]*")


def plainly_spelled(text: str) -> str:
    """Returns the text with its words whole: no soft hyphens in them, and no escaped letters."""

    def letter(found: re.Match[str]) -> str:
        span = Span(*found.span(), "escape", found[0])
        return unescaped(span) if spells_a_word(text, span) else found[0]

    text = _ESCAPE.sub(letter, text) if "&" in text or "\\" in text else text
    if not _MAY_BE_INVISIBLE.search(text):
        return text
    return " ".join(_INVISIBLE.sub("", text).split())


def escapes_apostrophes(text: str) -> bool:
    """Returns whether a text writes its apostrophes as Android's strings do. Code does not tell."""
    if "\\'" not in text:
        return False
    return "\\'" in Sentence(text, [x for x in find_spans(text) if x.kind != "escape"]).plain()


def with_escaped_apostrophes(text: str) -> str:
    """Returns the text with a backslash before each bare apostrophe that is outside its syntax."""
    prose = Sentence(text, find_spans(text)).prose()
    return _BARE_APOSTROPHE.sub(lambda x: "\\'" if prose[x.start()] == "'" else "'", text)


def take_accelerator(label: str) -> tuple[str, str]:
    """Returns a label without its accelerator, and that as in `&x`, or nothing if it has none."""
    if len(label) > LONGEST_LABEL or not ("&" in label or "_" in label):
        return label, ""
    # "E_xit" looks like an identifier, and is none.
    spans = [x for x in find_spans(label) if not re.fullmatch("[A-Z][a-z]*_[a-z]+", x.text)]
    prose = Sentence(label, spans).prose()
    found = list(_ACCELERATOR.finditer(prose))
    if len(found) != 1 or prose.count("_") > (found[0]["mark"] == "_"):
        return label, ""
    (only,) = found
    if label[only.start() - 1 : only.start()].islower() and label.count(" ") > 3:
        return label, ""  # Inside a word of a whole sentence, it is more likely a part of that.
    rest = label[: only.start()] + label[only.end() :]
    return " ".join(rest.split()), only["mark"] + only["key"]


def put_accelerator(label: str, accelerator: str) -> str:
    """Returns a label with the accelerator on the same letter, or else on its first.

    A script that keys do not type gets the letter in brackets, as in 파일(&F).
    """
    mark, key = accelerator[0], accelerator[1]
    prose, same = Sentence(label, find_spans(label)).prose(), re.escape(key)
    # Inside a word in lower case, `_` would read as an identifier's.
    for pattern in (rf"\b(?i:{same})", rf"(?<=\b\p{{Lu}}\p{{Ll}}*){same}", r"\b[\p{Lu}\p{Ll}]"):
        if found := regex.search(pattern, prose):
            return label[: found.start()] + mark + label[found.start() :]
    return _LABEL_END.sub(lambda end: f"({mark}{key.upper()}){end[0]}", label, count=1)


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
