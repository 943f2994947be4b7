"""Kiwi, a Korean morphological analyser that needs no Java."""

import functools
import importlib.util
from typing import Any

from jaxnmt.errors import UserError


def check_installed() -> None:
    if importlib.util.find_spec("kiwipiepy") is None:
        raise UserError("The kiwi tokeniser is not installed. Run `pip install kiwipiepy`.")


@functools.cache
def analyser() -> Any:
    check_installed()
    from kiwipiepy import Kiwi

    return Kiwi(num_workers=1, load_multi_dict=False)


def offsets(word: str) -> list[int]:
    """Where the morphemes of a word begin."""
    return [token.start for token in analyser().tokenize(word)]


def morphemes(line: str) -> list[str]:
    return " ".join(token.form for token in analyser().tokenize(line)).split()
