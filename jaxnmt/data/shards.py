"""Writing a corpus as shards of units, in two passes that each use every core.

The first pass tokenises and the second applies BPE; between them the merges can be learned.
"""

import dataclasses
import functools
import json
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

from jaxnmt import progress
from jaxnmt.data.cleaning import dropped_line
from jaxnmt.data.corpus import Record
from jaxnmt.files import blocks, write_lines
from jaxnmt.stages import digest
from jaxnmt.text.segmenter import StoredSegmenter
from jaxnmt.text.tokenizer import Tokenizer, unglue
from jaxnmt.workers import map_blocks

SHARD_LINES = 8192


@dataclasses.dataclass(frozen=True)
class Shards:
    """`lengths` counts the pairs of each two lengths in units, in the order of `languages`."""

    folder: Path
    languages: tuple[str, ...]
    sizes: tuple[int, ...]
    lengths: dict[tuple[int, ...], int]
    content: str

    def __len__(self) -> int:
        return sum(self.sizes)

    def path(self, index: int, language: str) -> Path:
        return _shard_path(self.folder, index, language)

    def towards(self, target: str) -> "Shards":
        """The same pairs, with `target` as the second language."""
        if target == self.languages[1]:
            return self
        lengths = {pair[::-1]: count for pair, count in self.lengths.items()}
        return dataclasses.replace(self, languages=self.languages[::-1], lengths=lengths)

    def to_json(self) -> dict[str, Any]:
        lengths = {f"{a} {b}": count for (a, b), count in sorted(self.lengths.items())}
        return {
            "languages": self.languages,
            "sizes": self.sizes,
            "lengths": lengths,
            "content": self.content,
        }

    @classmethod
    def from_json(cls, folder: Path, stored: dict[str, Any]) -> "Shards":
        lengths = {tuple(map(int, pair.split())): n for pair, n in stored["lengths"].items()}
        return cls(
            folder, tuple(stored["languages"]), tuple(stored["sizes"]), lengths, stored["content"]
        )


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
        self, segmenters: Sequence[StoredSegmenter], max_units: int, log: IO[bytes]
    ) -> tuple[Shards, Counter[str], dict[str, int]]:
        """Returns the shards, how many pairs each rule dropped, and each language's words."""
        work = functools.partial(_segment, self._folder, segmenters, max_units)
        sizes: list[int] = []
        lengths: Counter[tuple[int, ...]] = Counter()
        dropped: Counter[str] = Counter()
        words: Counter[str] = Counter()
        with progress.task("Applying BPE", len(self._blocks), "shards") as update:
            for kept, kept_words, rejected in map_blocks(work, enumerate(self._blocks)):
                words.update(kept_words)
                sizes.append(kept.total())
                lengths.update(kept)
                for rule, record in rejected:
                    dropped[rule] += 1
                    log.write(dropped_line(rule, record))
                update(len(sizes))
        languages = tuple(segmenter.tokenizer.language for segmenter in segmenters)
        paths = [
            _shard_path(self._folder, i, each) for i in range(len(sizes)) for each in languages
        ]
        shards = Shards(self._folder, languages, tuple(sizes), dict(lengths), digest(*paths))
        return shards, dropped, dict(words)

    def tidy(self) -> None:
        shutil.rmtree(self._folder / "tokens", ignore_errors=True)


def _shard_path(folder: Path, index: int, language: str) -> Path:
    return folder / "shards" / f"{index:05}.{language}"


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
    folder: Path, stored: Sequence[StoredSegmenter], max_units: int, job: tuple[int, Path]
) -> tuple[Counter[tuple[int, ...]], dict[str, int], list[tuple[str, Record]]]:
    index, path = job
    first, second = (each.load() for each in stored)
    kept, rejected = [], []
    lengths: Counter[tuple[int, ...]] = Counter()
    for name, number, a, b, *words in json.loads(path.read_bytes()):
        pair = first.split_tokens(a), second.split_tokens(b)
        length = pair[0].count(" ") + 1, pair[1].count(" ") + 1
        if all(pair) and max(length) <= max_units:
            kept.append((pair, words))
            lengths[length] += 1
        else:
            record = Record(Path(name), number, (unglue(a), unglue(b)))
            rejected.append(("max_units" if all(pair) else "empty", record))
    totals = {}
    for side, language in enumerate(each.tokenizer.language for each in stored):
        write_lines(_shard_path(folder, index, language), (pair[side] for pair, _ in kept))
        totals[language] = sum(words[side] for _, words in kept)
    return lengths, totals, rejected
