"""Writing a corpus as shards of units, in two passes that each use every core.

The first pass tokenises and the second cuts into units; between them the merges can be learned.
"""

import dataclasses
import functools
import json
import random
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import IO, Any

from jaxnmt.config.sections import Config
from jaxnmt.corpus.cleaning import dropped_line
from jaxnmt.corpus.entries import Record
from jaxnmt.rules.teaching import with_markers
from jaxnmt.runtime import progress
from jaxnmt.runtime.workers import map_blocks
from jaxnmt.storage.files import blocks, read_stored_lines, write_lines
from jaxnmt.storage.manifests import digest
from jaxnmt.tokenize.segmenter import StoredSegmenter
from jaxnmt.tokenize.tokenizer import Tokenizer, unglue

SHARD_LINES = 8192
DROPOUT_SAMPLES = 16  # With BPE-dropout, each shard is also stored cut in so many random ways.


@dataclasses.dataclass(frozen=True)
class Shards:
    """A segmented parallel corpus on disk, with `sizes` pairs in each shard.

    `lengths` counts the pairs of each two lengths in units, in the order of `languages`.
    With BPE-dropout, the epochs go round each shard's `samples`, which `lengths` then counts.
    """

    folder: Path
    languages: tuple[str, ...]
    sizes: tuple[int, ...]
    lengths: dict[tuple[int, ...], int]
    digest: str
    samples: int = 0

    def __len__(self) -> int:
        return sum(self.sizes)

    def path(self, index: int, language: str, epoch: int | None = None) -> Path:
        """Returns a shard's file for an epoch, or without one its plain segmentation."""
        sample = epoch % self.samples if self.samples and epoch is not None else None
        return _shard_path(self.folder, index, language, sample)

    def lines(self, language: str) -> Iterator[str]:
        """Yields one language's lines of units, in order."""
        for index in range(len(self.sizes)):
            yield from read_stored_lines(self.path(index, language))

    def towards(self, target: str) -> "Shards":
        """Returns the same pairs, with `target` as the second language."""
        if target == self.languages[1]:
            return self
        lengths = {pair[::-1]: count for pair, count in self.lengths.items()}
        return dataclasses.replace(self, languages=self.languages[::-1], lengths=lengths)

    def to_json(self) -> dict[str, Any]:
        """Returns what a manifest holds of the shards."""
        lengths = {f"{a} {b}": count for (a, b), count in sorted(self.lengths.items())}
        return {
            "languages": self.languages,
            "sizes": self.sizes,
            "lengths": lengths,
            "content": self.digest,
            "samples": self.samples,
        }

    @classmethod
    def from_json(cls, folder: Path, stored: dict[str, Any]) -> "Shards":
        """Returns the shards that a folder's manifest describes."""
        lengths = {tuple(map(int, pair.split())): n for pair, n in stored["lengths"].items()}
        languages, sizes = tuple(stored["languages"]), tuple(stored["sizes"])
        return cls(folder, languages, sizes, lengths, stored["content"], stored["samples"])


class ShardWriter:
    """Fills `folder/shards`. After a kill, blocks that were tokenised are not tokenised again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._blocks: list[Path] = []

    def tokenize(
        self, records: Iterable[Record], tokenizers: Sequence[Tokenizer], total: int
    ) -> list[Counter[str]]:
        """Returns the token counts of each language."""
        counts: list[Counter[str]] = [Counter() for _ in tokenizers]
        rows = ((str(record.path), record.number, *record.sides) for record in records)
        jobs = (
            (self._folder / "tokens" / f"{index:05}.json", block)
            for index, block in enumerate(blocks(rows, SHARD_LINES))
        )
        with progress.task("Tokenising", total) as update:
            for path, found in map_blocks(functools.partial(_tokenize, tokenizers), jobs):
                self._blocks.append(path)
                for count, more in zip(counts, found, strict=True):
                    count.update(more)
                update(min(total, len(self._blocks) * SHARD_LINES))
        return counts

    def segment(
        self, segmenters: Sequence[StoredSegmenter], config: Config, log: IO[bytes]
    ) -> tuple[Shards, Counter[str], dict[str, int]]:
        """Returns the shards, how many pairs each rule dropped, and each language's words."""
        max_units, dropout = config.cleaning.max_units, config.segmentation.dropout
        samples = DROPOUT_SAMPLES if dropout else 0
        work = functools.partial(_segment, self._folder, segmenters, max_units, dropout)
        sizes: list[int] = []
        lengths: Counter[tuple[int, ...]] = Counter()
        dropped: Counter[str] = Counter()
        words: Counter[str] = Counter()
        with progress.task("Cutting into units", len(self._blocks), "shards") as update:
            for kept, kept_words, rejected in map_blocks(work, enumerate(self._blocks)):
                words.update(kept_words)
                sizes.append(kept.total() // (samples or 1))
                lengths.update(kept)
                for rule, record in rejected:
                    dropped[rule] += 1
                    log.write(dropped_line(rule, record))
                update(len(sizes))
        languages = tuple(segmenter.tokenizer.language for segmenter in segmenters)
        paths = [
            _shard_path(self._folder, *place)
            for place in product(range(len(sizes)), languages, [None, *range(samples)])
        ]
        content = digest(*paths)
        shards = Shards(self._folder, languages, tuple(sizes), dict(lengths), content, samples)
        return shards, dropped, dict(words)

    def tidy(self) -> None:
        """Deletes the tokenised blocks, which only a resumed first pass needs."""
        shutil.rmtree(self._folder / "tokens", ignore_errors=True)


def _shard_path(folder: Path, index: int, language: str, sample: int | None) -> Path:
    return folder / "shards" / f"{index:05}{'' if sample is None else f'-{sample}'}.{language}"


def _tokenize(
    tokenizers: Sequence[Tokenizer], job: tuple[Path, list[tuple]]
) -> tuple[Path, list[Counter[str]]]:
    path, rows = job
    if path.exists():
        tokenized = json.loads(path.read_bytes())
    else:
        first, second = tokenizers
        tokenized = [
            (name, n, first.tokenize(a), second.tokenize(b), len(a.split()), len(b.split()))
            for name, n, a, b in rows
        ]
        write_lines(path, [json.dumps(tokenized)])
    sides = (" ".join(row[column] for row in tokenized if row[column]) for column in (2, 3))
    return path, [Counter(side.split(" ") if side else ()) for side in sides]


def _segment(
    folder: Path,
    stored: Sequence[StoredSegmenter],
    max_units: int,
    dropout: float,
    job: tuple[int, Path],
) -> tuple[Counter[tuple[int, ...]], dict[str, int], list[tuple[str, Record]]]:
    index, path = job
    first, second = (each.load() for each in stored)
    languages = [each.tokenizer.language for each in stored]
    tokens, kept, rejected, totals = [], [], [], dict.fromkeys(languages, 0)
    for name, number, a, b, *words in json.loads(path.read_bytes()):
        pair = first.split_tokens(a), second.split_tokens(b)
        if all(pair) and max(_lengths(pair)) <= max_units:
            tokens.append((a, b))
            kept.append(pair)
            for language, count in zip(languages, words, strict=True):
                totals[language] += count
        else:
            record = Record(Path(name), number, (unglue(a), unglue(b)))
            rejected.append(("max_units" if all(pair) else "empty", record))
    if first.vocabulary.has_markers:
        marked = with_markers(tokens, [first.tokenizer, second.tokenizer], seed=index)
        for row, (a, b) in enumerate(marked):
            if (a, b) != tokens[row]:
                pair = first.split_tokens(a), second.split_tokens(b)
                if max(_lengths(pair)) <= max_units:
                    tokens[row], kept[row] = (a, b), pair

    def write(pairs: list[tuple[str, str]], sample: int | None) -> Counter[tuple[int, ...]]:
        for side, language in enumerate(languages):
            write_lines(_shard_path(folder, index, language, sample), (x[side] for x in pairs))
        return Counter(map(_lengths, pairs))

    def write_sample(sample: int) -> Counter[tuple[int, ...]]:
        rng = random.Random(index * DROPOUT_SAMPLES + sample)
        drawn = ((first.sample(a, dropout, rng), second.sample(b, dropout, rng)) for a, b in tokens)
        both = zip(drawn, kept, strict=True)
        return write([x if max(_lengths(x)) <= max_units else plain for x, plain in both], sample)

    lengths = write(kept, None)
    if dropout:
        lengths = sum(map(write_sample, range(DROPOUT_SAMPLES)), Counter())
    return lengths, totals, rejected


def _lengths(pair: tuple[str, str]) -> tuple[int, ...]:
    return pair[0].count(" ") + 1, pair[1].count(" ") + 1
