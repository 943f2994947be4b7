"""The Moses tokeniser, through sacremoses."""

import functools
import re
from typing import Any

# sacremoses' expressions take quadratic time on a very long word, so it gets one in pieces.
_LONG_WORD = re.compile(r"(\S{500})(?=\S)")


@functools.cache
def _tokenizer(language: str) -> Any:
    from sacremoses import MosesTokenizer

    return MosesTokenizer(language)


@functools.cache
def _detokenizer(language: str) -> Any:
    from sacremoses import MosesDetokenizer

    return MosesDetokenizer(language)


@functools.cache
def _normalizer() -> Any:
    from sacremoses import MosesPunctNormalizer

    return MosesPunctNormalizer()


def normalize(line: str) -> str:
    """Returns a line with Moses' plain quotes, dashes and spacing."""
    return _normalizer().normalize(line)


def tokenize(line: str, language: str) -> list[str]:
    """Returns Moses' tokens of a line, with nothing escaped."""
    return _tokenizer(language).tokenize(_LONG_WORD.sub(r"\1 ", line), escape=False)


def detokenize(line: str, language: str) -> str:
    """Returns a line of tokens as ordinary text, by Moses' rules for spaces."""
    return _detokenizer(language).detokenize(line.split(), unescape=False)


def offsets(word: str, language: str) -> list[int]:
    """Returns the offsets at which Moses cuts one word."""
    if word.isalnum():
        return []
    found, start = [], 0
    # The spaces give Moses' rules for quotes the context that they have inside a sentence.
    for token in tokenize(f"0 {word} A", language)[1:-1]:
        if (position := word.find(token, start)) >= 0:  # Moses deletes control characters.
            start = position + len(token)
            found += [position, start]
    return found
