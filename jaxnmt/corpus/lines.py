"""Corpora with a file for each language, in which sentence n answers sentence n."""

import dataclasses
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from jaxnmt.formats.suffixes import format_of, texts_in
from jaxnmt.storage import files


@dataclasses.dataclass(frozen=True)
class AlignedFiles:
    """A file for each language: two for a parallel corpus, one for monolingual text.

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
