"""Finding each language's files from a stem or a glob, and matching them by name."""

import fnmatch
import glob
import re
from collections.abc import Callable, Hashable
from pathlib import Path

from jaxnmt.errors import UserError
from jaxnmt.storage import files
from jaxnmt.tokenize.languages import is_same_language, matching_labels

SIDE_WORDS = ("src", "source", "trg", "tgt", "target", "ref")


def stem_of(path: Path) -> Path:
    """Returns the path without its extension and any compression: `a` for `a.ko.gz`."""
    compressed = path.suffix.lower() in files.COMPRESSION_SUFFIXES
    return (path.with_suffix("") if compressed else path).with_suffix("")


def sides_of_stem(stem: str, languages: tuple[str, str]) -> list[list[Path]]:
    """Returns each language's files `STEM.CODE` in order of name. The stem may be a glob.

    If none has the code as it is spelled, any other spelling of it will do.
    """
    return [_files_of_stem(stem, *each) for each in (languages, languages[::-1])]


def _files_of_stem(stem: str, language: str, other: str) -> list[Path]:
    found: dict[Path, Path] = {}
    regional = [language[:2] + case(language[2:]) for case in (str.upper, str.title)]  # pt_BR.
    for code in (language, language.upper(), *regional):
        for suffix in ("", *files.COMPRESSION_SUFFIXES):
            for path in files.expand(f"{stem}.{code}{suffix}"):
                found.setdefault(stem_of(path), path)
    found = found or _other_spellings(stem, language, other)
    return [found[each] for each in sorted(found)]


def _other_spellings(stem: str, language: str, other: str) -> dict[Path, Path]:
    by_stem: dict[Path, dict[str, Path]] = {}
    for path in files.expand(f"{glob.escape(stem)}.*") or files.expand(f"{stem}.*"):
        pattern = Path(stem).name + path.name.removeprefix(stem_of(path).name)
        if stem_of(path) == Path(stem) or fnmatch.fnmatchcase(path.name, pattern):
            by_stem.setdefault(stem_of(path), {}).setdefault(files.plain_suffix(path)[1:], path)
    found = {}
    for base, paths in by_stem.items():
        codes = matching_labels(language, (x for x in paths if is_same_language(language, x)))
        if len(codes := [x for x in codes if x not in matching_labels(other, paths)]) > 1:
            raise UserError(
                f"{paths[codes[0]]} and {paths[codes[1]]} are both {language}. Name one, as in "
                f"{{{language}: FILE, {other}: FILE}}."
            )
        if codes:
            found[base] = paths[codes[0]]
    return found


def pair_by_stem(first: list[Path], second: list[Path]) -> list[tuple[Path, Path]]:
    """Returns the files that share a stem, and refuses one that has no other side."""
    return _pair_by_key(first, second, lambda _, path: stem_of(path))


def pair_by_name(
    patterns: tuple[str, str], sides: list[list[Path]], languages: tuple[str, str]
) -> list[tuple[Path, Path]]:
    """Returns the files of two globs whose wildcards match the same, but for the languages' names.

    Two paths that are no globs are a pair, whatever their names.
    """
    first, second = sides
    if len(first) == len(second) == 1 and not all(map(_is_glob, patterns, sides)):
        return [(first[0], second[0])]
    return _pair_by_key(
        first, second, lambda side, path: _matched_words(patterns[side], path, languages)
    )


def _is_glob(pattern: str, paths: list[Path]) -> bool:
    return bool(re.search(r"[*?[]", pattern)) and paths != [Path(pattern)]


def _matched_words(pattern: str, path: Path, languages: tuple[str, str]) -> tuple[str, ...]:
    start, *rest = re.split(r"[*?]|\[.*?\]", str(Path(pattern)))
    matched = str(path).removeprefix(start).removesuffix(rest[-1] if rest else "")
    ignored = (*SIDE_WORDS, *(suffix[1:] for suffix in files.COMPRESSION_SUFFIXES))
    return tuple(
        word.lstrip("0")
        for part in re.split(r"[./]", matched.casefold())
        if not _names_language(part, languages)  # As a whole, for pt_BR.
        for word in re.findall(r"bz2|\d+|[^\W\d_]+", part)
        if word not in ignored and not _names_language(word, languages)
    )


def _names_language(word: str, languages: tuple[str, str]) -> bool:
    is_bare = not re.search(r"\d", word)  # en_1 is a code too, but its 1 tells files apart.
    return is_bare and any(matching_labels(language, [word]) for language in languages)


def _pair_by_key(
    first: list[Path], second: list[Path], key: Callable[[int, Path], Hashable]
) -> list[tuple[Path, Path]]:
    """Returns the pairs of files with equal keys. `key` takes the side, 0 or 1, and a path."""
    waiting: dict[Hashable, list[Path]] = {}
    for path in second:
        waiting.setdefault(key(1, path), []).append(path)
    pairs, alone = [], []
    for path in first:
        if partners := waiting.get(key(0, path)):
            pairs.append((path, partners.pop(0)))
        else:
            alone.append(path)
    if alone := alone[:2] + [path for rest in waiting.values() for path in rest][:2]:
        raise UserError(
            f"{' and '.join(map(str, alone))} {'has' if len(alone) == 1 else 'have'} no other side "
            "of the same name. Add what is missing, narrow the glob, or list each pair of files."
        )
    return pairs
