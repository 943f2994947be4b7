"""Corpora as streams of records, and the reading of a config's entries into them."""

import dataclasses
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from jaxnmt.config.sections import Entry, Names
from jaxnmt.corpus.pairing import pair_by_name, pair_by_stem, sides_of_stem
from jaxnmt.errors import UserError
from jaxnmt.formats.pairs import PairFile
from jaxnmt.formats.registry import PAIR_SUFFIXES, format_of, pair_file, texts_in
from jaxnmt.formats.tables import TABLE_SUFFIXES
from jaxnmt.storage import files
from jaxnmt.storage.manifests import digest
from jaxnmt.tokenize.languages import language_of, matching_labels, names_both


@dataclasses.dataclass(frozen=True)
class AlignedFiles:
    """A file for each language: two for a parallel corpus, one for monolingual text.

    Line n of one translates line n of the other, and iterating yields n and the lines.
    `other_paths` are each side's further references. With `outputs`, the last file is a machine's.
    """

    paths: tuple[Path, ...]
    encoding: str = "utf-8"
    languages: tuple[str, ...] = ()
    other_paths: tuple[tuple[Path, ...], ...] = ((), ())
    outputs: bool = False

    def __iter__(self) -> Iterator[tuple]:
        rows = zip_longest(*(self._texts(path, side)[0] for side, path in enumerate(self.paths)))
        for number, sides in enumerate(rows, 1):
            if None in sides:
                longer = number + sum(1 for _ in rows)
                first, second = (number - 1 if side is None else longer for side in sides)
                files.check_aligned(self.paths[0], first, self.paths[1], second)
            yield number, *sides

    def other_references(self, side: int) -> list[list[str]]:
        """Returns the further translations of one side, each with a line for every pair."""
        paths = self.paths[side], *self.other_paths[side]
        if len(paths) == 1 and not format_of(paths[0]):
            return []
        (first, lines), *others = [(x, text) for x in paths for text in self._texts(x, side)]
        size = sum(1 for _ in lines) if others else 0
        texts = [list(text) for _, text in others]
        for (path, _), text in zip(others, texts, strict=True):
            files.check_aligned(first, size, path, len(text))
        return texts

    def _texts(self, path: Path, side: int) -> list[Iterator[str]]:
        language = self.languages[side] if self.languages else None
        return texts_in(path, self.encoding, language, outputs=self.outputs and side == 1)


Part = AlignedFiles | PairFile


class Record(NamedTuple):
    """A sentence pair or a monolingual line, and where it stands."""

    path: Path
    number: int
    sides: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Corpus:
    """The files of one set, such as train or dev, which are read one after another."""

    parts: tuple[Part, ...]

    def __iter__(self) -> Iterator[Record]:
        for part in self.parts:
            path = part.paths[0]
            for row in part:
                yield Record(path, row[0], row[1:])

    @property
    def paths(self) -> list[Path]:
        """Every file that is read, further references last."""
        return [path for part in self.parts for path in part.paths] + self.reference_paths

    @property
    def reference_paths(self) -> list[Path]:
        """The files that are given as further references."""
        return [path for part in self.parts for side in _other_paths(part) for path in side]

    def check(self) -> int:
        """Reads everything, so that a fault shows before long work starts. Returns the size."""
        return sum(1 for _ in self.checked_rows())

    def checked_rows(self) -> Iterator[tuple[int, tuple]]:
        """Yields each row with its part's index, and at the end refuses a corpus with no text."""
        has_text = False
        for index, part in enumerate(self.parts):
            for row in part:
                has_text = has_text or all(row[1:])
                yield index, row
        if not has_text:
            names = ", ".join(map(str, self.paths[:4]))
            raise UserError(f"The corpus in {names} is empty. Give files with a sentence a line.")

    def other_references(self, side: int) -> list[list[str]]:
        """Returns the further translations of one side. A pair that lacks one has a blank line."""
        found = [part.other_references(side) for part in self.parts]
        texts: list[list[str]] = [[] for _ in range(max(map(len, found)))]
        for part, references in zip(self.parts, found, strict=True) if texts else ():
            blank = ["" for _ in part]
            for index, text in enumerate(texts):
                text += references[index] if index < len(references) else blank
        return texts

    def fingerprint(self) -> list:
        """Returns a hash of the files' content and how they are read, without their paths."""
        readings = [[part.encoding, getattr(part, "columns", None)] for part in self.parts]
        references = [list(map(len, _other_paths(part))) for part in self.parts]
        return [digest(*self.paths), readings, *([references] if self.reference_paths else [])]


def _other_paths(part: Part) -> tuple[tuple[Path, ...], ...]:
    return part.other_paths if isinstance(part, AlignedFiles) else ()


def parallel_corpus(
    entries: Iterable[Entry], languages: tuple[str, str], encoding: str, spool: Path
) -> Corpus:
    """Returns the corpus that a config's entries name. Piped input is copied into `spool`."""
    parts: list[Part] = []
    for entry in entries:
        if isinstance(entry, str):
            parts += _named_parts(entry, languages, encoding, spool)
            continue
        named = _by_language(entry, languages)
        if "table" not in entry:
            parts += _file_parts(named, languages, encoding, spool)
            continue
        table, (first, second) = entry["table"], named
        if not (isinstance(table, str) and isinstance(first, str) and isinstance(second, str)):
            raise UserError("A table's entry takes one file or glob, and one column a language.")
        if first.casefold() == second.casefold():
            raise UserError(f"Both languages name column {first}. Name two columns.")
        paths = rereadable(table, spool)
        parts += [pair_file(path, languages, (first, second), encoding) for path in paths]
    return Corpus(tuple(parts))


def names_table(name: str) -> bool:
    """Returns whether the name is never a stem: a TSV, a CSV, or standard input."""
    return name == "-" or files.plain_suffix(Path(name)) in TABLE_SUFFIXES


def _named_parts(name: str, languages: tuple[str, str], encoding: str, spool: Path) -> list[Part]:
    """Returns the parts of a stem, or else of a file with both languages. Either may be a glob."""
    suffix = files.plain_suffix(Path(name))
    if not names_table(name):
        sides = sides_of_stem(name, languages)
        if all(sides):
            return [AlignedFiles(pair, encoding, languages) for pair in pair_by_stem(*sides)]
        is_one_side = not names_both(suffix[1:], languages) and language_of(suffix[1:], languages)
        found = files.expand(name)
        are_files = found and all(path.suffix and not path.is_dir() for path in found)
        if any(sides) or is_one_side or not are_files:
            missing = languages[bool(sides[0])]
            if suffix in PAIR_SUFFIXES and not any(sides):
                raise UserError(f"{name} does not exist. Check the path and the working folder.")
            raise UserError(
                f"{name}.{missing} does not exist. A corpus is named by its stem, the path without "
                f".{missing}, starting from the working folder."
            )
    return [pair_file(path, languages, None, encoding) for path in rereadable(name, spool)]


def _by_language(entry: Mapping[str, Names], languages: tuple[str, str]) -> list[Names]:
    labels = entry.keys() - {"table"}
    keys = [matching_labels(language, labels) for language in languages]
    if sorted(keys[0] + keys[1]) != sorted(labels) or any(len(found) != 1 for found in keys):
        source, target = languages
        raise UserError(
            f"A corpus has the keys {', '.join(entry)}. Write {{{source}: FILE, {target}: "
            f"FILE}} or {{table: FILE, {source}: COLUMN, {target}: COLUMN}}."
        )
    return [entry[key] for (key,) in keys]


def _file_parts(
    named: list[Names], languages: tuple[str, str], encoding: str, spool: Path
) -> list[Part]:
    """Returns the parts where each language names a file, a glob, or a list of references."""
    sides = [(each,) if isinstance(each, str) else each for each in named]
    if not all(sides):
        raise UserError("A corpus has an empty list of files. Give one for each language.")
    found = [[rereadable(pattern, spool) for pattern in side] for side in sides]
    if any(len(side) > 1 for side in sides):
        if any(len(paths) > 1 for side in found for paths in side):
            raise UserError("Several references cannot be given with a glob. Name each file.")
        others = tuple(tuple(path for (path,) in side[1:]) for side in found)
        return [AlignedFiles(tuple(side[0][0] for side in found), encoding, languages, others)]
    pairs = pair_by_name((sides[0][0], sides[1][0]), [side[0] for side in found], languages)
    return [AlignedFiles(pair, encoding, languages) for pair in pairs]


def monolingual_corpora(
    entries: Iterable[Entry], languages: tuple[str, str], encoding: str, spool: Path
) -> dict[str, Corpus]:
    """Returns the text of each language that has any. A file's extension is its language."""
    found: dict[str, list[AlignedFiles]] = {}
    for entry in entries:
        for named, patterns in entry.items() if isinstance(entry, dict) else [("", entry)]:
            for pattern in [patterns] if isinstance(patterns, str) else patterns:
                for path in rereadable(pattern, spool):
                    code = named or files.plain_suffix(path)[1:]
                    if not (language := language_of(code, languages)):
                        raise UserError(
                            f"The language of {path} is neither {' nor '.join(languages)}. End its "
                            f"name with one, or write {{{languages[1]}: {pattern}}}."
                        )
                    part = AlignedFiles((path,), encoding, (language,))
                    found.setdefault(language, []).append(part)
    return {language: Corpus(tuple(parts)) for language, parts in found.items()}


def rereadable(pattern: str | Path, spool: Path) -> list[Path]:
    """Returns the files of a pattern. Standard input and pipes are first copied into `spool`."""
    paths = files.find_files(pattern)
    for index, path in enumerate(paths):
        if path == files.STANDARD_STREAM or path.is_fifo():
            paths[index] = spool / f"copy-of-piped-input-{len(list(spool.iterdir()))}{path.suffix}"
            stream = sys.stdin.buffer if path == files.STANDARD_STREAM else path.open("rb")
            with stream, paths[index].open("wb") as copy:
                shutil.copyfileobj(stream, copy)
    return paths
