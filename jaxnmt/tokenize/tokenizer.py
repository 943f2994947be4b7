"""Cutting a line into tokens, either reversibly or as the papers do."""

import dataclasses
import functools
import unicodedata
from itertools import pairwise

from jaxnmt.config.sections import SegmentationConfig, TokenizerName
from jaxnmt.tokenize import korean, moses
from jaxnmt.tokenize.languages import base_language

# On the side of a token that had no space. It is whitespace, so no normalised text holds it.
GLUE = "\x1f"
CACHED_WORDS = 2**17
# Longer words are cut here first, which bounds both the analysers' time and the caches' size.
MAX_TOKEN_CHARACTERS = 100


@dataclasses.dataclass(frozen=True)
class Tokenizer:
    """One language's tokeniser.

    Moses has its rules for French whether that is spelled `fr` or `fra`, except in a stored model
    without `standard_codes`. Two tokenisers are equal if they cut text alike.
    """

    language: str
    name: TokenizerName
    reversible: bool = True
    standard_codes: bool = dataclasses.field(default=True, compare=False)
    moses_language: str = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        code = base_language(self.language, standard=self.standard_codes)
        object.__setattr__(self, "moses_language", code if self.name == "moses" else "")

    @classmethod
    def of(cls, language: str, config: SegmentationConfig) -> "Tokenizer":
        """Returns the tokeniser that a config names, or else Komoran for Korean and Moses."""
        default: TokenizerName = "komoran" if base_language(language) == "ko" else "moses"
        name = (config.tokenizers or {}).get(language, default)
        return cls(language, name, config.reversible)

    @property
    def gives_morphemes(self) -> bool:
        """Whether undoing leaves respelled morphemes rather than ordinary text."""
        return not self.reversible and self.name in ("komoran", "kiwi")

    def check_available(self) -> None:
        """Refuses at once if the tool is missing, without starting it."""
        if self.name in ("komoran", "kiwi"):
            korean.check_available(self.name)

    def start(self) -> None:
        """Does now the slow loading that the first line would cause."""
        self.tokenize("가나, ab.")

    def tokenize(self, line: str) -> str:
        """Returns a normalised line as tokens between single spaces."""
        if not line:
            return ""
        if self.reversible or self.name == "none":
            tokens = line.split(" ")
        elif self.name == "moses":
            tokens = moses.tokenize(line, self.moses_language)
        else:
            tokens = korean.morphemes(line, self.name)
        cut = _word_cutter(self.name if self.reversible else "none", self.moses_language)
        return " ".join(
            [cut(t) if len(t) <= MAX_TOKEN_CHARACTERS else _cut_long(t) for t in tokens]
        )

    def detokenize(self, line: str) -> str:
        """Returns ordinary text, given a line whose glued tokens have been joined."""
        if self.name == "moses" and not self.reversible:
            return moses.detokenize(line, self.moses_language)
        return line


def unglue(tokens: str) -> str:
    """Returns the tokens with those that had no space between them joined again."""
    return tokens.replace(f"{GLUE} ", "").replace(f" {GLUE}", "")


def _cut_long(word: str) -> str:
    starts = range(0, len(word), MAX_TOKEN_CHARACTERS)
    return f"{GLUE} ".join(word[start : start + MAX_TOKEN_CHARACTERS] for start in starts)


@functools.cache
def _word_cutter(name: TokenizerName, language: str) -> "functools._lru_cache_wrapper[str]":
    """Words are analysed one at a time, so each has one segmentation and is analysed once."""

    @functools.lru_cache(CACHED_WORDS)
    def cut(word: str) -> str:
        if name == "none" or len(word) == 1:
            return word
        if name == "moses":
            return cut_at(word, moses.offsets(word, language))
        return cut_at(word, korean.offsets(word, name))

    return cut


def cut_at(word: str, offsets: list[int]) -> str:
    """Returns a word's tokens. The particle or punctuation has the glue, so a stem has one form."""
    inside = {i for i in offsets if 0 < i < len(word) and not _is_mark(word[i])}
    pieces = [word[start:end] for start, end in pairwise([0, *sorted(inside), len(word)])]
    tokens = pieces[0]
    for before, after in pairwise(pieces):
        opens = after[0].isalnum() and not any(map(str.isalnum, before))
        tokens += f"{GLUE} {after}" if opens else f" {GLUE}{after}"
    return tokens


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")
