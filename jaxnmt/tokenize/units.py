"""Subword units: how they are spelled to join back into the line exactly, and their vocabulary.

`low@@` has no space after it and `￭는` none before it. A lone `￭` removes a space, and `<0xE2>`
is one byte of UTF-8. Text that looks like any of these is spelled in characters or bytes.
"""

import functools
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from jaxnmt.errors import UserError
from jaxnmt.storage.files import normalize, read_raw_lines, write_lines

CONTINUES = "@@"
ATTACHES = "￭"
UNKNOWN = "<unk>"  # Only a word model has use for it, and writes it as UNK.
SPECIALS = ("<pad>", UNKNOWN, "<s>", "</s>", "<synthetic>")  # In the order of `jaxnmt.batch`.
BYTES = tuple(f"<0x{value:02X}>" for value in range(256))
BYTE_OF_UNIT = {unit: bytes([value]) for value, unit in enumerate(BYTES)}
SPACE = BYTES[ord(" ")]
RESERVED = (*SPECIALS, ATTACHES, *BYTES)
# What a model reads in place of a span. Tokenisers take these for words, and people hardly use
# them. One that a user did write is a span itself, and so stays text.
MARKERS = "⓵⓶⓷⓸"
# They follow the reserved units in the vocabulary of a model that is taught to carry spans.
MARKER_UNITS = tuple(a + x + b for x in MARKERS for a in ("", ATTACHES) for b in ("", CONTINUES))

_RESERVED = frozenset(RESERVED)
# Control characters upset other tools, and a BOM is dropped at the start of a file.
_UNSAFE = re.compile(rf"[{ATTACHES}\x00-\x1f\ufeff]|{CONTINUES}$")
_FIXED = BYTE_OF_UNIT | dict.fromkeys(SPECIALS, b"") | {UNKNOWN: b"UNK "}
_NO_SPACE = b"\xff"  # It never occurs in UTF-8.
_JOINT = re.compile(b" *" + _NO_SPACE)


def spell(piece: str, attaches: bool, continues: bool) -> str | None:
    """Returns the unit for a piece of text, or None if it could be taken for something else."""
    if _UNSAFE.search(piece) or piece in _RESERVED:
        return None
    return ATTACHES * attaches + piece + CONTINUES * continues


def spell_in_bytes(piece: str) -> list[str]:
    """Returns a unit for each byte of the piece's UTF-8."""
    return [BYTES[value] for value in piece.encode()]


@functools.lru_cache(2**17)
def _surface(unit: str) -> bytes:
    """Returns the bytes that a unit adds to a line."""
    if unit in _FIXED:
        return _FIXED[unit]
    text = unit.removeprefix(ATTACHES)
    before = _NO_SPACE if text != unit else b""
    if text.endswith(CONTINUES) or not text:
        return before + text.removesuffix(CONTINUES).encode()
    return before + text.encode() + b" "


def written_bytes(unit: str) -> int:
    """Returns how many bytes a unit adds to a line, spaces aside."""
    return len(_surface(unit).strip(_NO_SPACE + b" "))


def join(units: Iterable[str]) -> str:
    """Returns the normalised line that the units spell."""
    # A model can write bytes that are no character; they are left out.
    return normalize(_JOINT.sub(b"", b"".join(map(_surface, units))).decode(errors="ignore"))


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
