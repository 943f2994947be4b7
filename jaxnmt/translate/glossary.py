"""Reading and checking a glossary, from a table or a mapping."""

import contextlib
import dataclasses
import os
from collections.abc import Mapping
from itertools import count, islice
from pathlib import Path

from jaxnmt.errors import UserError
from jaxnmt.formats.pairs import NoColumns
from jaxnmt.formats.registry import pair_file
from jaxnmt.rules.glossary import Glossary
from jaxnmt.storage.files import check_sentences, normalize
from jaxnmt.tokenize.languages import is_wrong_script

MAX_TERMS, MAX_TERM_CHARACTERS = 100_000, 200
_HEADERS = [("source", "target"), ("term", "translation")]

Terms = str | os.PathLike[str] | Mapping[str, str]


def read_glossary(terms: Terms, languages: tuple[str, str], encoding: str = "utf-8") -> Glossary:
    """Returns the glossary of a table of source and target terms, or of a mapping."""
    if isinstance(terms, Mapping):
        sources, targets = (map(normalize, check_sentences(x)) for x in (terms, terms.values()))
        name, rows = "The glossary", list(zip(count(1), sources, targets))
    else:
        name, rows = str(terms), _rows(Path(terms), languages, encoding)
    if len(rows) > MAX_TERMS:
        raise UserError(f"{name} has over {MAX_TERMS:,} terms. Keep those that this text needs.")
    found: dict[str, str] = {}
    for number, term, text in rows:
        if not all(0 < len(each) <= MAX_TERM_CHARACTERS for each in (term, text)):
            raise UserError(
                f"{name}, line {number}: give a term and its translation, each of at most "
                f"{MAX_TERM_CHARACTERS} characters."
            )
        if found.setdefault(term, text) != text:
            raise UserError(f"{name}, line {number}: {term} is already {found[term]}. Keep one.")
    source, target = languages
    if found and all(
        is_wrong_script(x, source) and not is_wrong_script(found[x], source) for x in found
    ):
        raise UserError(
            f"{name} has {target} first, and this model reads {source}. Swap the columns, or head "
            f"them {target} and {source}."
        )
    return Glossary(found)


def _rows(path: Path, languages: tuple[str, str], encoding: str) -> list[tuple[int, str, str]]:
    with contextlib.suppress(NoColumns):
        file = pair_file(path, languages, None, encoding)
        first = {cell.lower() for row in file.sample()[:1] for cell in row.values()}
        columns = next((x for x in _HEADERS if first.issuperset(x)), None)
        return list(islice(dataclasses.replace(file, columns=columns), MAX_TERMS + 1))
    raise UserError(
        f"{path} is no glossary. Give a term, a tab and its translation on each line, or a "
        f"table with columns headed {' and '.join(languages)}."
    )
