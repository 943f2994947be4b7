"""Kiwi, a Korean morphological analyser that needs no Java."""

import functools
import importlib.util
from typing import Any

from jaxnmt.errors import UserError


def check_installed() -> None:
    """Raises a UserError that says how to install Kiwi, if it is missing."""
    if importlib.util.find_spec("kiwipiepy") is None:
        raise UserError("The kiwi tokeniser is not installed. Run `pip install kiwipiepy`.")


@functools.cache
def analyser() -> Any:
    """Returns this process's Kiwi, which is loaded on first use."""
    check_installed()
    from kiwipiepy import Kiwi

    return Kiwi(num_workers=1, load_multi_dict=False)


def offsets(word: str) -> list[int]:
    """Returns the character offsets at which a word's morphemes begin."""
    return [token.start for token in analyser().tokenize(word)]


def morphemes(line: str) -> list[str]:
    """Returns a line's morphemes, as Kiwi spells them."""
    return " ".join(token.form for token in analyser().tokenize(line)).split()
