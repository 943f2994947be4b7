"""Units and their ids."""

import functools
from collections.abc import Iterable, Mapping
from pathlib import Path

from jaxnmt.errors import UserError
from jaxnmt.storage.files import read_raw_lines, write_lines
from jaxnmt.tokenize.units import MARKER_UNITS, RESERVED, surface


class Vocabulary:
    """The reserved units, then the others from the most frequent down."""

    def __init__(self, units: Iterable[str]) -> None:
        self.units = tuple(units)
        self.ids = {unit: index for index, unit in enumerate(self.units)}

    def __len__(self) -> int:
        return len(self.units)

    def __contains__(self, unit: object) -> bool:
        return unit in self.ids

    @property
    def has_markers(self) -> bool:
        """Whether a model of these units is taught to carry markers from source to target."""
        return self.units[len(RESERVED) : len(RESERVED) + len(MARKER_UNITS)] == MARKER_UNITS

    @functools.cached_property
    def surfaces(self) -> list[bytes]:
        """What each unit adds to a line, by its id."""
        return [surface(unit) for unit in self.units]

    @classmethod
    def from_counts(cls, counts: Mapping[str, int], *, markers: bool = False) -> "Vocabulary":
        """Returns the vocabulary of the counted units, with the markers' units if asked."""
        fixed = (*RESERVED, *MARKER_UNITS) if markers else RESERVED
        learned = sorted(counts.keys() - set(fixed), key=lambda unit: (-counts[unit], unit))
        return cls([*fixed, *learned])

    @classmethod
    def read(cls, path: Path) -> "Vocabulary":
        """Returns the vocabulary in a file, and refuses one that is damaged."""
        vocabulary = cls(read_raw_lines(path, hint="Restore it."))
        if vocabulary.units[: len(RESERVED)] != RESERVED or len(vocabulary.ids) < len(vocabulary):
            raise UserError(f"{path} is damaged, or is no jaxnmt vocabulary. Restore it.")
        return vocabulary

    def write(self, path: Path) -> None:
        """Writes a unit on each line."""
        write_lines(path, self.units)
