"""Each source unit's likeliest translations."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from jaxnmt.batch import PAD
from jaxnmt.errors import UserError
from jaxnmt.storage.files import read_raw_lines, write_lines
from jaxnmt.tokenize.units import Vocabulary

DICTIONARY = "dictionary.txt"


@dataclasses.dataclass(frozen=True)
class Dictionary:
    """Each source unit's translations, likeliest first.

    A word model's dictionary also has the words that its vocabularies leave out.
    """

    entries: Mapping[str, Sequence[str]]

    @staticmethod
    def read(path: Path) -> "Dictionary":
        """Reads a dictionary file, or reuses a recent reading if the file has not changed."""
        if not path.is_file():
            raise UserError(
                f"{path} is missing. Run `pip install eflomal`, and then the same `jaxnmt train` "
                "again, which adds a dictionary and trains no further. An imported model gets one "
                "when it is fine-tuned."
            )
        return _read(path.resolve(), path.stat().st_mtime_ns)

    def write(self, path: Path) -> None:
        """Writes a line for each source unit: the unit, and then its translations."""
        write_lines(path, (" ".join([unit, *self.entries[unit]]) for unit in sorted(self.entries)))

    def table(self, source: Vocabulary, target: Vocabulary, candidates: int) -> np.ndarray:
        """Returns each source id's translations as `[source ids, candidates]`, padded with PAD."""
        table = np.full((len(source), candidates), PAD, np.int32)
        for row, unit in zip(table, source.units, strict=True):
            known = [target.ids[x] for x in self.entries.get(unit, ()) if x in target][:candidates]
            row[: len(known)] = known
        return table


@functools.lru_cache(2)
def _read(path: Path, modified: int) -> Dictionary:
    rows = (line.split() for line in read_raw_lines(path, hint="Save it as UTF-8."))
    return Dictionary({row[0]: row[1:] for row in rows if row[1:]})
