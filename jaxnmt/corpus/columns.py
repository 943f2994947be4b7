"""Telling from a table's text which of its columns hold the two languages."""

import logging
import re
from itertools import permutations

import numpy as np

from jaxnmt.formats.base import PairFile
from jaxnmt.formats.grid import Grid
from jaxnmt.tokenize.languages import language_fit

log = logging.getLogger(__name__)

Rows = list[dict[str, str]]
# Headings that say nothing of a column's language.
_HEADING = re.compile(
    r"(source|src|original|input|target|tgt|trg|translation|translated|reference|output)"
    r"([ _-]?(text|sentence))?|원문|번역문?",
    re.IGNORECASE,
)


def find_columns(file: PairFile) -> tuple[str, str] | None:
    """Returns the columns that an entry for this file has to name, in the order of its languages.

    Returns None if the file names them itself, or if its text does not show them.
    """
    if file.names_its_languages():
        return None
    rows = file.sample()
    keys = [key for key in dict.fromkeys(x for row in rows for x in row) if _is_text(rows, key)]
    fits = {key: [language_fit(_cells(rows, key), x) for x in file.languages] for key in keys}
    scores = {
        (first, second): fits[first][0] + fits[second][1]
        for first, second in permutations(keys, 2)
        if fits[first][0] and fits[second][1]
    }
    if not scores:
        return None
    # A column of credits or notes may be in a language too, but its lengths follow no other's.
    best = max(scores, key=lambda pair: (scores[pair], _length_correlation(rows, pair)))
    if scores.get((best[1], best[0])) == scores[best]:
        log.warning("The text of %s does not show which column is in which language.", file.path)
        return None
    if not isinstance(file, Grid):
        return best
    first, second = next(([x[k] for k in best] for x in rows if all(map(x.get, best))), ["", ""])
    if _HEADING.fullmatch(first) and _HEADING.fullmatch(second) and first != second:
        return first, second
    is_plain = best == ("1", "2") and not any(any(list(row.values())[2:]) for row in rows)
    return None if is_plain and all(map(rows[0].get, best)) else best


def _cells(rows: Rows, key: str) -> list[str]:
    return [cell for row in rows if (cell := row.get(key))]


def _is_text(rows: Rows, key: str) -> bool:
    """Numbers have no letters, and labels repeat."""
    distinct = {cell for cell in _cells(rows, key) if any(map(str.isalpha, cell))}
    return 4 * len(distinct) > len(rows) and (len(distinct) > 1 or len(rows) == 1)


def _length_correlation(rows: Rows, keys: tuple[str, str]) -> float:
    lengths = np.array([[len(row.get(key, "")) for row in rows] for key in keys])
    return float(np.corrcoef(lengths)[0, 1]) if lengths.std(axis=1).all() else 0.0
