"""An imported model's SentencePiece model, and how its pieces are spelled as units.

SentencePiece marks the space before a word, and our units mark its absence. So `▁low` is the unit
`low`, `er` is `￭er`, and a lone `▁` is the byte `<0x20>`. No unit has a space after it.
"""

import base64
import functools
import importlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jaxnmt.storage.files import normalize, write_lines
from jaxnmt.tokenize import moses, units

WORD_START = "▁"

_RESERVED = frozenset(units.RESERVED)
# Units lie between spaces, on the lines of text files.
_UNSAFE = re.compile(rf"[\s{units.ATTACHES}\x00-\x1f\ufeff]")


class SentencePieces:
    """Cuts text with a serialised SentencePiece model. Raises ValueError if it is not one.

    With the `setting` `moses`, the text first gets Moses' plain quotes and dashes.
    """

    name = "sentencepiece"

    def __init__(self, model: bytes, setting: str = "") -> None:
        import sentencepiece

        if setting not in ("", "moses"):
            raise ValueError(f"{setting} is no setting")
        self._setting = setting
        self._model, self._processor = model, sentencepiece.SentencePieceProcessor()
        try:
            self._processor.load_from_serialized_proto(model)
        except (RuntimeError, OSError) as error:
            raise ValueError("it is no SentencePiece model") from error

    @classmethod
    def from_rows(cls, rows: Iterable[str], setting: str) -> "SentencePieces":
        """Returns the model that `write` stored in these lines."""
        return cls(base64.b64decode("".join(rows), validate=True), setting)

    @property
    def pieces(self) -> list[str]:
        """Every piece, by its id."""
        return self._processor.id_to_piece(list(range(len(self._processor))))

    @property
    def proto(self) -> Any:
        """The model as SentencePiece's protocol buffer."""
        return proto_schema().ModelProto.FromString(self._model)

    def with_plain_punctuation(self) -> "SentencePieces":
        """Returns the same model for text whose punctuation Moses normalises."""
        return SentencePieces(self._model, "moses")

    def split(self, token: str) -> list[str]:
        """Returns the pieces of any text, as the model normalises it.

        An unknown piece keeps its text, and is cut up if that could be taken for a byte's name.
        """
        pieces = self._processor.encode_as_pieces(
            moses.normalize(token) if self._setting else token
        )
        if "<0x" in token and not self._processor.is_byte(self._processor.piece_to_id(units.SPACE)):
            return [part for x in pieces for part in (x if x in units.BYTE_OF_UNIT else [x])]
        return pieces

    def unmerge(self, piece: str, *, final: bool) -> list[str]:
        """Returns the piece's characters."""
        return list(piece)

    def write(self, path: Path) -> None:
        """Writes the method's name, and then the model in Base64."""
        header = f"#method: {self.name} {self._setting}".rstrip()
        write_lines(path, [header, *base64.encodebytes(self._model).decode().split()])


def proto_schema() -> Any:
    """Returns the module of SentencePiece's protocol buffers, which has no types."""
    return importlib.import_module("sentencepiece.sentencepiece_model_pb2")


def unit_of(piece: str) -> str | None:
    """Returns the unit that spells a piece, or None if it could be taken for something else."""
    if piece == WORD_START:
        return units.SPACE
    if piece in units.BYTE_OF_UNIT:  # The model has byte pieces.
        return piece
    unit = piece[1:] if piece.startswith(WORD_START) else units.ATTACHES + piece
    return None if _UNSAFE.search(piece) or unit in _RESERVED else unit


def piece_of(unit: str) -> str:
    """Returns the piece that `unit_of` spells as this unit."""
    if unit in units.BYTE_OF_UNIT:
        return WORD_START if unit == units.SPACE else unit
    return unit[1:] if unit.startswith(units.ATTACHES) else WORD_START + unit


def piece_in_bytes(piece: str) -> str:
    """Returns a piece as the units of its bytes, between spaces."""
    return " ".join(units.spell_in_bytes(piece.replace(WORD_START, " ")))


def join_units(spelled: Iterable[str]) -> str:
    """Returns the normalised line that units spell. Bytes that are no character are left out."""
    return normalize(b"".join(map(_surface, spelled)).decode(errors="ignore"))


@functools.lru_cache(2**17)
def _surface(unit: str) -> bytes:
    if unit in _RESERVED:
        return units.BYTE_OF_UNIT.get(unit, b"")
    text = unit[1:] if unit.startswith(units.ATTACHES) else f" {unit}"
    return text.replace(WORD_START, " ").encode()
