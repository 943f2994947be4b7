"""One language's whole way from a line to units and ids, and back."""

import dataclasses
import functools
import math
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat
from pathlib import Path

from jaxnmt.batch import UNK
from jaxnmt.storage.manifests import digest
from jaxnmt.tokenize import units
from jaxnmt.tokenize.bpe import Codes
from jaxnmt.tokenize.pieces import SentencePieces, join_units, piece_in_bytes, unit_of
from jaxnmt.tokenize.splitters import Splitter, Words, read_splitter
from jaxnmt.tokenize.tokenizer import CACHED_WORDS, GLUE, Tokenizer, unglue
from jaxnmt.tokenize.vocabulary import Vocabulary

_BYTES = frozenset(units.BYTES) - {units.SPACE}


class Segmenter:
    """Without a vocabulary, every unit counts as known: that is how one is first counted.

    A word model's words all stay whole as well, and those that it lacks have the id UNK.
    """

    def __init__(
        self, tokenizer: Tokenizer, splitter: Splitter, vocabulary: Vocabulary | None
    ) -> None:
        self.tokenizer, self.splitter = tokenizer, splitter
        self.has_unknown = type(splitter) is Words
        self.vocabulary = vocabulary or Vocabulary(units.RESERVED)
        self._open = vocabulary is None or self.has_unknown
        self._split_token = functools.lru_cache(CACHED_WORDS)(self._split)
        self._spells_word = functools.lru_cache(CACHED_WORDS)(self._can_spell)

    def segment(self, line: str) -> str:
        """A normalised line as units between spaces."""
        return self.split_tokens(self.tokenizer.tokenize(line))

    def split_tokens(self, tokens: str) -> str:
        """Returns a tokenised line as units between spaces."""
        return " ".join(map(self._split_token, tokens.split(" "))) if tokens else ""

    def sample(self, tokens: str, dropout: float, rng: random.Random) -> str:
        """`split_tokens` with BPE-dropout."""
        assert isinstance(self.splitter, Codes)
        cut = functools.partial(self.splitter.sample, dropout=dropout, rng=rng)
        return " ".join(self._units(token, cut(token.strip(GLUE))) for token in tokens.split(" "))

    def undo(self, line: str) -> str:
        """Returns the text that a line of units spells."""
        return self.tokenizer.detokenize(units.join(map(units.surface, line.split())))

    def encode(self, line: str) -> list[int]:
        """Returns the ids of a normalised line's units."""
        return self.ids(self.segment(line))

    def ids(self, segmented: str) -> list[int]:
        """Returns the ids of a line of units, with UNK for any that the vocabulary lacks."""
        return list(map(self.vocabulary.ids.get, segmented.split(), repeat(UNK)))

    def decode(self, ids: Iterable[int]) -> str:
        """Returns the text that the ids spell."""
        return self.tokenizer.detokenize(units.join(map(self.vocabulary.surfaces.__getitem__, ids)))

    def surprisal(self, line: str) -> float:
        """Returns how far a line is from the training text: roughly its cost to a unigram model.

        Units are in order of frequency, so Zipf's law gives the cost of each from its id. A byte
        or an unknown word costs more than the rarest unit.
        """
        unseen = 2 * len(self.vocabulary)
        return sum(math.log(x if x >= len(units.RESERVED) else unseen) for x in self.encode(line))

    def can_spell(self, text: str) -> bool:
        """Returns whether a text needs no bytes, and loses no character, on its way to a model."""
        return self.has_unknown or all(map(self._spells_word, text.split()))

    def _can_spell(self, word: str) -> bool:
        spelled = self.segment(word)
        is_kept = self.undo(spelled) == word or not self.tokenizer.reversible
        return is_kept and _BYTES.isdisjoint(spelled.split())

    def count_units(self, token_counts: Mapping[str, int]) -> Counter[str]:
        """Returns how often each unit occurs in tokens that occur so often."""
        counts: Counter[str] = Counter()
        for token, count in token_counts.items():
            for unit in self._split(token).split():
                counts[unit] += count
        return counts

    def _split(self, token: str) -> str:
        return self._units(token, self.splitter.split(token.strip(GLUE)))

    def _units(self, token: str, pieces: list[str]) -> str:
        return " ".join(self._spell(pieces, token[0] == GLUE, token[-1] == GLUE, final=True))

    def _spell(
        self, pieces: list[str], attaches: bool, continues: bool, final: bool
    ) -> Iterator[str]:
        """Known units for adjacent pieces, undoing merges as far as it takes."""
        for index, piece in enumerate(pieces):
            last = index == len(pieces) - 1
            before, after = attaches and index == 0, continues or not last
            if unit := self._known(piece, before, after):
                yield unit
            elif len(piece) > 1:
                smaller = self.splitter.unmerge(piece, final=final and last)
                yield from self._spell(smaller, before, after, final and last)
            else:
                yield from self._spell_character(piece, before, after)

    def _spell_character(self, character: str, attaches: bool, continues: bool) -> list[str]:
        """A character that is unknown with these marks: another form of it, or else its bytes."""
        before = [units.ATTACHES] * attaches
        for form in (continues, not continues):
            if unit := self._known(character, False, form):
                repair = [] if form == continues else [units.SPACE if form else units.ATTACHES]
                return [*before, unit, *repair]
        return [*before, *units.spell_in_bytes(character), *[units.SPACE] * (not continues)]

    def _known(self, piece: str, attaches: bool, continues: bool) -> str | None:
        unit = units.spell(piece, attaches, continues)
        return unit if self._open or unit in self.vocabulary else None


class PieceSegmenter(Segmenter):
    """An imported model's. A piece that its vocabulary lacks is spelled in bytes."""

    def split_tokens(self, tokens: str) -> str:
        """Returns a tokenised line as units between spaces. SentencePiece is given all of it."""
        return self._split(unglue(tokens))

    def undo(self, line: str) -> str:
        """Returns the text that a line of units spells."""
        return join_units(line.split())

    def decode(self, ids: Iterable[int]) -> str:
        """Returns the text that the ids spell."""
        return join_units(map(self.vocabulary.units.__getitem__, ids))

    def _split(self, token: str) -> str:
        return " ".join(
            unit if (unit := unit_of(piece)) and unit in self.vocabulary else piece_in_bytes(piece)
            for piece in self.splitter.split(token)
        )


@dataclasses.dataclass(frozen=True)
class StoredSegmenter:
    """A segmenter's files. It is small enough to send to workers, which each load it once."""

    folder: Path
    tokenizer: Tokenizer
    content: str

    @classmethod
    def at(cls, folder: Path, tokenizer: Tokenizer) -> "StoredSegmenter":
        """Returns the segmenter whose files are in a folder, with a hash of their content."""
        return cls(folder, tokenizer, digest(*segmenter_files(folder, tokenizer.language)))

    def load(self) -> Segmenter:
        """Returns the segmenter, which each process reads only once."""
        return _load(self)


def segmenter_files(folder: Path, language: str) -> tuple[Path, Path]:
    """Returns the paths of a language's codes and vocabulary."""
    return folder / f"codes.{language}", folder / f"vocabulary.{language}"


@functools.lru_cache(4)
def _load(stored: StoredSegmenter) -> Segmenter:
    codes, vocabulary = segmenter_files(stored.folder, stored.tokenizer.language)
    splitter = read_splitter(codes)
    kind = PieceSegmenter if isinstance(splitter, SentencePieces) else Segmenter
    return kind(stored.tokenizer, splitter, Vocabulary.read(vocabulary))
