"""Guessing what a user's files hold: each one's language and role, and a table's two columns.

This knows the folders that mtdata, OPUS, the Tatoeba Challenge and WMT write.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxnmt.corpus.pairing import stem_of
from jaxnmt.errors import UserError
from jaxnmt.formats.pairs import PairFile
from jaxnmt.formats.registry import PAIR_SUFFIXES, holds_one_side
from jaxnmt.formats.tables import Grid
from jaxnmt.storage import files
from jaxnmt.tokenize import languages

log = logging.getLogger(__name__)

# A file whose name holds one of these words has that role, or else one whose folder is named so.
ROLES = {
    "monolingual": {"mono", "monolingual"},
    "dev": {"dev", "val", "valid", "validation", "newsdev", "devset", "tune", "tuning"},
    "test": {"test", "newstest", "tst", "devtest", "testset", "eval", "evaluation"},
    "train": {"train", "training"},
}
SAMPLE_LINES = 100
_MTDATA_ROLES = {"train-parts": "train", "mono-train-parts": "monolingual"}
_SIDE_OF_SUFFIX = {".src": 0, ".source": 0, ".trg": 1, ".tgt": 1, ".target": 1}
_NOT_LANGUAGES = ("txt", "md", "zip", "tar", "tgz", "sgm", "pdf", "log", "yml", "bib", "pot")
# What publishers put beside a corpus: its lines' origins, scores and counts.
_COMPANION = re.compile(
    r"(.*\.(domain|ids|scores|meta|meta\.jsonl|stats\.json)|mtdata\.signature\.txt|references\.bib)"
    r"(\.(gz|xz|zst|bz2))?",
    re.IGNORECASE,
)
# Headings that say nothing of a column's language.
_HEADING = re.compile(
    r"(source|src|original|input|target|tgt|trg|translation|translated|reference|output)"
    r"([ _-]?(text|sentence))?|원문|번역문?",
    re.IGNORECASE,
)

Rows = list[dict[str, str]]


class File(NamedTuple):
    """A file that `init` found. Unless `is_named`, it lay in a folder and may be no corpus file.

    `code` is its language, if it holds one side. Its other side has the same `stem`.
    """

    path: Path
    is_named: bool
    code: str | None
    stem: Path

    @property
    def role(self) -> str:
        """A key of `ROLES`."""
        folder = self.path.parent.name.lower()
        clues = set(re.findall("[a-z]+", self.stem.name.lower())), {folder}
        named = (role for words in clues for role, names in ROLES.items() if words & names)
        return _MTDATA_ROLES.get(folder) or next(named, "train")

    @property
    def side(self) -> int | None:
        """0 if its name says that it is a source, 1 for a target, and None otherwise."""
        if match := re.search(r"-(src|ref)\.[^.]+\.sgm", self.path.name):
            return int(match[1] == "ref")
        return _SIDE_OF_SUFFIX.get(files.plain_suffix(self.path))

    @property
    def ends_with_its_code(self) -> bool:
        """Whether a config finds the file by its stem alone."""
        return files.plain_suffix(self.path)[1:] == self.code


def find_files(patterns: Sequence[Path], wanted: Sequence[str | None], encoding: str) -> list[File]:
    """Returns the files of these paths, globs and folders, each once.

    `wanted` is the source and the target, where the user has named them.
    """
    found: dict[Path, File] = {}
    for path in (path for each in patterns for path in files.find_files(each)):
        if not (path.is_dir() or path.is_file()):
            raise UserError(f"{files.display_name(path)} cannot be read again. Save it as a file.")
        for each in _files_in(path) if path.is_dir() else [path]:
            if not _is_companion(each):
                file = _identify(each, each == path, wanted, encoding)
                found[each.resolve()] = _with_right_code(file, wanted, encoding)
    return list(found.values())


def _files_in(folder: Path) -> list[Path]:
    """Returns a folder's files. mtdata links to `tests`, and its --merge joins `train-parts`."""
    inside = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    if not (folder / "train-parts").is_dir():
        return inside
    is_merged = any(stem_of(path).name == "train" for path in inside)
    read = ["mono-train-parts"] if is_merged else list(_MTDATA_ROLES)
    parts = [path for name in read for path in sorted((folder / name).glob("[!.]*"))]
    known = (*_MTDATA_ROLES, "tests", "mono-tests")
    return [path for path in inside if path.name not in known] + parts


def _is_companion(path: Path) -> bool:
    """Returns whether the file is metadata. `.id` is Indonesian, except beside Tatoeba's `.src`."""
    is_id = files.plain_suffix(path) == ".id" and _sibling(path, "src")
    return bool(is_id or _COMPANION.fullmatch(path.name))


def _sibling(path: Path, extension: str) -> Path | None:
    names = (f"{stem_of(path)}.{extension}{x}" for x in ("", *files.COMPRESSION_SUFFIXES))
    return next(filter(Path.is_file, map(Path, names)), None)


def _identify(path: Path, is_named: bool, wanted: Sequence[str | None], encoding: str) -> File:
    suffix, stem = files.plain_suffix(path), stem_of(path)
    code: str | None = suffix[1:]
    if not path.is_file():
        code = None
    elif suffix in _SIDE_OF_SUFFIX:
        code = _sides_codes(path, wanted, encoding)[_SIDE_OF_SUFFIX[suffix]]
    elif languages.is_code(stem.suffix[1:]) and holds_one_side(path):
        code, name = stem.suffix[1:].lower(), stem.with_suffix("").name  # NAME-ref.en.sgm
        stem = stem.with_name(re.sub(r"-(src|ref)$", "", name) + suffix)
    elif suffix in PAIR_SUFFIXES:
        code = None
    is_code = code and languages.is_code(code) and code not in _NOT_LANGUAGES
    return File(path, is_named, code if is_code else None, stem)


def _sides_codes(path: Path, wanted: Sequence[str | None], encoding: str) -> Sequence[str | None]:
    """Returns the languages of `.src` and `.trg`, from `.id`, the folder's name or the user."""
    if labels := _sibling(path, "id"):
        rows = Counter(tuple(line.split()[-2:]) for line in _first_lines(labels, encoding))
        codes = rows.most_common(1)[0][0] if rows else ()
        if len(codes) == 2 and all(map(languages.is_code, codes)):
            return list(map(languages.base_language, codes))
    if match := re.fullmatch(r"([a-z]{2,3})-([a-z]{2,3})", path.resolve().parent.name):
        named = list(map(languages.base_language, match.groups()))
        if all(not x or languages.language_of(x, named) for x in wanted):
            return named
    return wanted


def _with_right_code(file: File, wanted: Sequence[str | None], encoding: str) -> File:
    """Corrects a country's code, as `.kr` for Korean, unless the user has asked for that code."""
    if not file.code or file.code in wanted:
        return file
    if meant := languages.meant_language(file.code, _first_lines(file.path, encoding)):
        told = languages.describe_mistaken_code(file.code, meant)
        log.warning("%s: %s The config calls it %s.", file.path, told, meant)
        return file._replace(code=meant)
    return file


def _first_lines(path: Path, encoding: str) -> Iterator[str]:
    return islice(filter(None, files.read_lines(path, encoding)), SAMPLE_LINES)


def find_columns(file: PairFile) -> tuple[str, str] | None:
    """Returns the columns that an entry for this file has to name, in the order of its languages.

    Returns None if the file names them itself, or if its text does not show them.
    """
    if file.names_its_languages():
        return None
    rows = file.sample()
    keys = [key for key in dict.fromkeys(x for row in rows for x in row) if _is_text(rows, key)]
    fits = {
        key: [languages.language_fit(_cells(rows, key), x) for x in file.languages] for key in keys
    }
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
    """Returns whether a column holds text: numbers have no letters, and labels repeat."""
    distinct = {cell for cell in _cells(rows, key) if any(map(str.isalpha, cell))}
    return 4 * len(distinct) > len(rows) and (len(distinct) > 1 or len(rows) == 1)


def _length_correlation(rows: Rows, keys: tuple[str, str]) -> float:
    lengths = np.array([[len(row.get(key, "")) for row in rows] for key in keys])
    return float(np.corrcoef(lengths)[0, 1]) if lengths.std(axis=1).all() else 0.0
