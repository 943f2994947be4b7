"""The segmenter, which turns a line into units and ids and back: using, storing and learning it."""

import dataclasses
import functools
import math
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, product, repeat
from pathlib import Path

from jaxnmt.batch import UNK
from jaxnmt.config.sections import SegmentationConfig
from jaxnmt.runtime.workers import map_blocks
from jaxnmt.storage.files import blocks
from jaxnmt.storage.manifests import digest
from jaxnmt.tokenize import units
from jaxnmt.tokenize.bpe import Codes
from jaxnmt.tokenize.languages import to_cyrillic, to_latin
from jaxnmt.tokenize.pieces import SentencePieces, join_units, piece_in_bytes, unit_of
from jaxnmt.tokenize.splitters import (
    Compounds,
    Hyphenation,
    Morphs,
    Ngrams,
    Splitter,
    Words,
    read_splitter,
)
from jaxnmt.tokenize.tokenizer import CACHED_WORDS, GLUE, Tokenizer, unglue
from jaxnmt.tokenize.units import Vocabulary

BLOCK_LINES = 8192  # What a worker process segments at a time.
# Learning's time and memory follow the number of distinct words. The rarest change few merges.
MAX_LEARNING_WORDS = 200_000
_BYTES = frozenset(units.BYTES) - {units.SPACE}

Counts = Mapping[Tokenizer, Counter[str]]


class Segmenter:
    """Cuts one language's lines into units and ids, and joins them again.

    Without a vocabulary, every unit counts as known, so that one can be learned from their counts.
    A word model's words all stay whole as well, and those that it lacks have the id UNK.
    """

    def __init__(
        self, tokenizer: Tokenizer, splitter: Splitter, vocabulary: Vocabulary | None
    ) -> None:
        self.tokenizer, self.splitter = tokenizer, splitter
        self.has_unknown = type(splitter) is Words
        self.vocabulary = vocabulary or Vocabulary(units.RESERVED)
        self._is_open = vocabulary is None or self.has_unknown
        self._split_token = functools.lru_cache(CACHED_WORDS)(self._split)
        self._spells_word = functools.lru_cache(CACHED_WORDS)(self._can_spell)

    def segment(self, line: str) -> str:
        """Returns a normalised line as units between spaces."""
        return self.split_tokens(self.tokenizer.tokenize(line))

    def split_tokens(self, tokens: str) -> str:
        """Returns a tokenised line as units between spaces."""
        return " ".join(map(self._split_token, tokens.split(" "))) if tokens else ""

    def sample(self, tokens: str, dropout: float, rng: random.Random) -> str:
        """Returns what `split_tokens` does, but with BPE-dropout."""
        assert isinstance(self.splitter, Codes)
        cut = functools.partial(self.splitter.sample, dropout=dropout, rng=rng)
        return " ".join(self._units(token, cut(token.strip(GLUE))) for token in tokens.split(" "))

    def undo(self, line: str) -> str:
        """Returns the text that a line of units spells."""
        return self.tokenizer.detokenize(units.join(line.split()))

    def encode(self, line: str) -> list[int]:
        """Returns the ids of a normalised line's units."""
        return self.ids(self.segment(line))

    def ids(self, segmented: str) -> list[int]:
        """Returns the ids of a line of units, with UNK for any that the vocabulary lacks."""
        return list(map(self.vocabulary.ids.get, segmented.split(), repeat(UNK)))

    def decode(self, ids: Iterable[int]) -> str:
        """Returns the text that the ids spell."""
        return self.undo(" ".join(self.vocabulary.units[x] for x in ids))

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
        """Returns how often each unit occurs, given how often each token does."""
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
        """Yields known units for adjacent pieces, undoing merges as far as it takes."""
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
        """Returns another form of a character that is unknown with these marks, or its bytes."""
        before = [units.ATTACHES] * attaches
        for form in (continues, not continues):
            if unit := self._known(character, False, form):
                repair = [] if form == continues else [units.SPACE if form else units.ATTACHES]
                return [*before, unit, *repair]
        return [*before, *units.spell_in_bytes(character), *[units.SPACE] * (not continues)]

    def _known(self, piece: str, attaches: bool, continues: bool) -> str | None:
        unit = units.spell(piece, attaches, continues)
        return unit if self._is_open or unit in self.vocabulary else None


class PieceSegmenter(Segmenter):
    """An imported model's segmenter. A piece that its vocabulary lacks is spelled in bytes."""

    def split_tokens(self, tokens: str) -> str:
        """Returns a tokenised line as units between spaces. SentencePiece is given all of it."""
        return self._split(unglue(tokens))

    def undo(self, line: str) -> str:
        """Returns the text that a line of units spells."""
        return join_units(line.split())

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
    digest: str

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


@functools.lru_cache(64)  # A server has two for each of its models.
def _load(stored: StoredSegmenter) -> Segmenter:
    codes, vocabulary = segmenter_files(stored.folder, stored.tokenizer.language)
    splitter = read_splitter(codes)
    kind = PieceSegmenter if isinstance(splitter, SentencePieces) else Segmenter
    return kind(stored.tokenizer, splitter, Vocabulary.read(vocabulary))


def segment_lines(
    stored: StoredSegmenter, lines: Iterable[str], *, undo: bool = False
) -> Iterator[str]:
    """Returns each line cut into units, or with `undo` joined into text again, on every core."""
    work = functools.partial(_segment_block, stored, undo)
    return chain.from_iterable(map_blocks(work, blocks(lines, BLOCK_LINES)))


def _segment_block(stored: StoredSegmenter, undo: bool, lines: list[str]) -> list[str]:
    segmenter = stored.load()
    return list(map(segmenter.undo if undo else segmenter.segment, lines))


def learn_segmenters(
    folder: Path, counts: Counts, config: SegmentationConfig, merges: int | Codes
) -> list[StoredSegmenter]:
    """Learns and writes each language's splitter and vocabulary, and returns them.

    `merges` is how many BPE learns, or codes to use as they are.
    """
    if config.method == "bpe":
        splitters: Mapping[Tokenizer, Splitter] = _learn_codes(counts, config, merges)
    else:
        splitters = {each: _learn_splitter(each.language, counts[each], config) for each in counts}
    kept = {each: _kept_units(each, splitters[each], counts[each], config) for each in counts}
    if config.shared_vocabulary:
        kept = dict.fromkeys(counts, sum(kept.values(), Counter[str]()))
    # Spans cannot be found in text that the tokeniser has changed, nor markers spelled in words.
    markers = config.markers and config.reversible and config.method != "words"
    for tokenizer in counts:
        codes_path, vocabulary_path = segmenter_files(folder, tokenizer.language)
        splitters[tokenizer].write(codes_path)
        Vocabulary.from_counts(kept[tokenizer], markers=markers).write(vocabulary_path)
    return [StoredSegmenter.at(folder, tokenizer) for tokenizer in counts]


def _learn_codes(
    counts: Counts, config: SegmentationConfig, merges: int | Codes
) -> dict[Tokenizer, Codes]:
    if isinstance(merges, Codes):
        return dict.fromkeys(counts, merges)
    if not config.joint:
        return {each: Codes.learn(_words([counts[each]]), merges) for each in counts}
    if not config.transliterate:
        return dict.fromkeys(counts, Codes.learn(_words(counts.values()), merges))
    latin: Counter[str] = Counter()
    for word, count in _words(counts.values()).items():
        latin[to_latin(word)] += count
    # Russian text holds Latin words too, so each merge is applied in both forms.
    forms = (
        form
        for left, right in Codes.learn(latin, merges).merges
        for form in ((left, right), (to_cyrillic(left), to_cyrillic(right)))
    )
    return dict.fromkeys(counts, Codes(tuple(dict.fromkeys(forms))))


def _learn_splitter(language: str, tokens: Counter[str], config: SegmentationConfig) -> Splitter:
    match config.method:
        case "characters" | "ngrams":
            whole = _words([tokens], config.whole_words_of(language) or 0)
            return Ngrams(str(config.ngram if config.method == "ngrams" else 1), whole)
        case "compounds":
            return Compounds.learn(_words([tokens], None))
        case "morfessor":
            return Morphs.learn(_words([tokens]))
        case "hyphenation":
            return Hyphenation.of(language)
    return Words()


def _words(
    token_counts: Iterable[Counter[str]], most: int | None = MAX_LEARNING_WORDS
) -> dict[str, int]:
    words: Counter[str] = Counter()
    for tokens in token_counts:
        for token, count in tokens.items():
            words[token.strip(GLUE)] += count
    return dict(words.most_common(most))


def _kept_units(
    tokenizer: Tokenizer, splitter: Splitter, tokens: Counter[str], config: SegmentationConfig
) -> Counter[str]:
    segmenter = Segmenter(tokenizer, splitter, None)
    counts = segmenter.count_units(tokens)
    # A word model learns to write the unknown word from those that are left out.
    threshold = config.vocabulary_threshold or (2 if config.method == "words" else 1)
    frequent = Counter({unit: count for unit, count in counts.items() if count >= threshold})
    if config.method == "words":
        return Counter(dict(frequent.most_common(config.whole_words_of(tokenizer.language))))
    if threshold > 1:
        # As in subword-nmt, a rare unit is cut again, down to characters of any frequency.
        marked = product({*"".join(tokens)}, (False, True), (False, True))
        allowed = frequent + Counter(filter(None, (units.spell(*each) for each in marked)))
        segmenter = Segmenter(tokenizer, splitter, Vocabulary.from_counts(allowed))
        counts = segmenter.count_units(tokens)
    if config.dropout:  # It stops at pieces that whole merging never leaves.
        rng = random.Random(1)
        for token, rate in product(tokens, (config.dropout, 0.5, 1.0)):
            counts.update(segmenter.sample(token, rate, rng).split())
    return counts
