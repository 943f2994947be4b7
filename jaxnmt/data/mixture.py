"""Corpora mixed at a fixed ratio into an endless, seekable stream of batches.

Each corpus is a separate endless stream, reshuffled every epoch. A block takes its share from
each, and is bucketed and shuffled from the seed and its number. So a position is two numbers,
and going to it reads one block. Batches come in a few fixed shapes that need little padding.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, count
from pathlib import Path

import numpy as np

from jaxnmt.batch import PAD, TAG, UNK, Batch, Sentences
from jaxnmt.data.shards import Shards
from jaxnmt.errors import UserError
from jaxnmt.storage.files import blocks

BLOCK_PAIRS = 65_536
SHARDS_PER_READ = 512  # A tf.data pipeline is slow to start, so each one spans many short epochs.
MAX_NOISE_MOVE = 3
# A decoder position costs about half as much again as an encoder position.
_COST = np.array([2, 3])
_EXACT_UP_TO = 24

Shape = tuple[int, int]  # Source and target positions, EOS included.
Pairs = tuple[Sentences, Sentences]
Reader = Callable[[Sequence[Sequence[Path]]], Iterator[Pairs]]


@dataclasses.dataclass(frozen=True)
class Part:
    """One corpus of a mixture. Its sources may be `tagged` as synthetic, and get `noise`."""

    shards: Shards
    weight: int = 1
    tagged: bool = False
    noise: float = 0.0


@dataclasses.dataclass
class Position:
    """A place in the stream: a block, and how many of its batches have been used."""

    block: int = 0
    batches: int = 0


@dataclasses.dataclass(frozen=True)
class Mixture:
    """Weighted corpora, with the real one first. `batch_tokens`, if set, sizes the batches."""

    parts: Sequence[Part]
    batch_size: int
    seed: int
    batch_tokens: int = 0

    @property
    def epoch_pairs(self) -> int:
        """The number of pairs that go by while the real corpus is seen once."""
        real = self.parts[0]
        return len(real.shards) * sum(part.weight for part in self.parts) // real.weight

    def lengths(self) -> dict[Shape, float]:
        """Returns how often a pair needs each number of source and target positions."""
        found: dict[Shape, float] = defaultdict(float)
        for part in self.parts:
            share = part.weight / len(part.shards)
            for (source, target), pairs in part.shards.lengths.items():
                found[source + 1 + part.tagged, target + 1] += pairs * share
        return dict(found)

    def pairs_per_batch(self, shapes: Sequence[Shape]) -> float:
        """Returns the batch size in pairs, or its mean if batches are sized in tokens."""
        if not self.batch_tokens:
            return self.batch_size
        lengths = self.lengths()
        fitting = _costs(np.array(shapes), np.array(list(lengths))).argmin(0)
        rows = np.array([self._rows(shape) for shape in shapes])
        return float(1 / np.average(1 / rows[fitting], weights=list(lengths.values())))

    def position_at(self, step: int) -> Position:
        """Returns the stream's position after `step` batches.

        Blocks vary in their number of token-sized batches, so for those only step 0 is known.
        """
        return Position(*divmod(step, self._block_pairs // self.batch_size)) if step else Position()

    def batches(
        self, read: Reader, shapes: Sequence[Shape], position: Position | None = None
    ) -> Iterator[Batch]:
        """Yields padded batches without end from `position`, which it advances in place."""
        at, size = position or Position(), self._block_pairs
        starts = zip(self.parts, self._split(at.block * size), strict=True)
        streams = [_Stream(x, read, (self.seed, i), start) for i, (x, start) in enumerate(starts)]
        while True:
            ends = self._split((at.block + 1) * size)
            pieces = chain.from_iterable(map(_Stream.read_to, streams, ends))
            source, target = (Sentences.concatenate(side) for side in zip(*pieces, strict=True))
            needed = np.stack([source.lengths, target.lengths], 1) + 1
            rng = np.random.default_rng([self.seed, at.block])
            tokens = self.batch_tokens
            form = form_token_batches if tokens else form_batches
            for rows, shape in form(needed, shapes, tokens or self.batch_size, rng)[at.batches :]:
                height = self._rows(shape)
                at.batches += 1
                yield Batch(source[rows].pad(height, shape[0]), target[rows].pad(height, shape[1]))
            at.block, at.batches = at.block + 1, 0

    def empty_batch(self, shape: Shape) -> Batch:
        """Returns nothing but padding, as large as this shape's batches."""
        return Batch(*(np.full((self._rows(shape), length), PAD, np.int32) for length in shape))

    def _rows(self, shape: Shape) -> int:
        return _rows_within(self.batch_tokens, shape) if self.batch_tokens else self.batch_size

    @property
    def _block_pairs(self) -> int:
        pairs = min(self.epoch_pairs, BLOCK_PAIRS)
        return pairs if self.batch_tokens else max(1, pairs // self.batch_size) * self.batch_size

    def _split(self, pairs: int) -> list[int]:
        """Returns each part's share of the first so many pairs. Rounding errors never add up."""
        weights = np.cumsum([0, *(part.weight for part in self.parts)])
        return np.diff(pairs * weights // weights[-1]).tolist()


class _Stream:
    """One part's endless, shuffled pairs, from pair number `position` on."""

    def __init__(self, part: Part, read: Reader, seed: tuple[int, int], position: int) -> None:
        self._position = position
        self._shards = _shuffled_shards(part, read, seed, position)
        self._rest = next(self._shards)

    def read_to(self, end: int) -> Iterator[Pairs]:
        while (wanted := end - self._position) > 0:
            source, target = self._rest
            yield source[:wanted], target[:wanted]
            self._position += min(wanted, len(source))
            more = wanted < len(source)
            self._rest = (source[wanted:], target[wanted:]) if more else next(self._shards)


def _shuffled_shards(
    part: Part, read: Reader, seed: tuple[int, int], start: int
) -> Iterator[Pairs]:
    shards = part.shards
    for visits in blocks(_visits(shards, seed, start), SHARDS_PER_READ):
        paths = [[shards.path(i, x, epoch) for x in shards.languages] for epoch, i, _ in visits]
        for (epoch, index, skip), (source, target) in zip(visits, read(paths), strict=True):
            if not len(source) == len(target) == shards.sizes[index]:
                raise UserError(f"Shard {index} is damaged. Delete {shards.folder} to remake it.")
            rng = np.random.default_rng([*seed, epoch, index + 1])
            rows = rng.permutation(len(source))[skip:]
            source = noised(source, part.noise, rng) if part.noise else source
            yield (source.prefixed(TAG) if part.tagged else source)[rows], target[rows]


def _visits(shards: Shards, seed: tuple[int, int], start: int) -> Iterator[tuple[int, int, int]]:
    """Yields the epoch, the shard and its number of pairs to skip, from pair `start` on."""
    first, skip = divmod(start, len(shards))
    for epoch in count(first):
        for index in np.random.default_rng([*seed, epoch]).permutation(len(shards.sizes)).tolist():
            if skip < shards.sizes[index]:
                yield epoch, index, skip
            skip = max(0, skip - shards.sizes[index])


def noised(sentences: Sentences, rate: float, rng: np.random.Generator) -> Sentences:
    """Returns the sentences with Edunov et al. (2018)'s noise, which each epoch draws anew.

    It drops units and blanks units, each at this rate, and moves none by over three places.
    """
    rows = sentences.pad(len(sentences), sentences.lengths.max(initial=0) + 1)
    places = np.arange(rows.shape[1])
    is_kept = (places < sentences.lengths[:, None]) & (rng.random(rows.shape) >= rate)
    is_kept[~is_kept.any(1), 0] = True
    rows = np.where(rng.random(rows.shape) < rate, UNK, rows)
    order = np.where(
        is_kept, places + rng.uniform(0, MAX_NOISE_MOVE + 1, rows.shape), np.inf
    ).argsort(1)
    return Sentences.from_rows(np.take_along_axis(rows, order, 1), is_kept.sum(1))


def choose_shapes(lengths: Mapping[Shape, float], count: int) -> list[Shape]:
    """Returns at most `count` batch shapes that need little padding, cheapest first.

    `lengths` says how often a pair needs each number of source and target positions.
    """
    coarse: dict[Shape, float] = defaultdict(float)
    for (source, target), weight in lengths.items():
        coarse[_round_up(source), _round_up(target)] += weight
    cells = np.array(sorted(coarse))
    weights = np.array([coarse[source, target] for source, target in cells], float)
    largest = cells.max(0)
    candidates = np.concatenate([largest[None], cells])
    costs = np.minimum(_costs(candidates, cells), largest @ _COST)

    def best_beside(chosen: list[int]) -> int:
        return int((np.minimum(costs, costs[[0, *chosen]].min(0)) @ weights).argmin())

    chosen: list[int] = []
    for _ in range(count - 1):
        chosen.append(best_beside(chosen))
    for _ in range(4 * len(chosen)):  # The early choices were made without knowing the later.
        chosen = [*chosen[1:], best_beside(chosen[1:])]
    shapes = {(int(source), int(target)) for source, target in candidates[[0, *chosen]]}
    return sorted(shapes, key=lambda shape: (_COST @ shape, shape))


def form_batches(
    needed: np.ndarray, shapes: Sequence[Shape], batch_size: int, rng: np.random.Generator
) -> list[tuple[np.ndarray, Shape]]:
    """Groups `[pairs, 2]` lengths into full, shuffled batches. Returns their rows and shapes."""
    table = np.array(shapes)
    order = rng.permutation(len(needed))
    order = order[np.argsort(_costs(table, needed[order]).argmin(0), kind="stable")]
    rows = rng.permutation(order.reshape(-1, batch_size))
    fitting = _costs(table, needed[rows].max(1)).argmin(0)
    return [(batch, shapes[index]) for batch, index in zip(rows, fitting, strict=True)]


def form_token_batches(
    needed: np.ndarray, shapes: Sequence[Shape], tokens: int, rng: np.random.Generator
) -> list[tuple[np.ndarray, Shape]]:
    """Groups lengths into shuffled batches of up to `tokens`. Returns their rows and shapes.

    A shape's pairs are spread evenly over the fewest batches that hold them.
    """
    fitting, batches = _costs(np.array(shapes), needed).argmin(0), []
    for index in np.unique(fitting):
        shape, rows = shapes[index], rng.permutation(np.flatnonzero(fitting == index))
        count = -(-len(rows) // _rows_within(tokens, shape))
        batches += [(each, shape) for each in np.array_split(rows, count)]
    return [batches[index] for index in rng.permutation(len(batches))]


def _rows_within(tokens: int, shape: Shape) -> int:
    """Returns how many pairs of this shape fit in so many tokens a side, and at least 1."""
    return max(1, tokens // max(shape))


def _costs(shapes: np.ndarray, needed: np.ndarray) -> np.ndarray:
    """Returns what each shape costs for each pair, or infinity where the pair does not fit."""
    fits = (shapes[:, None] >= needed[None]).all(-1)
    return np.where(fits, (shapes @ _COST)[:, None], np.inf)


def _round_up(length: int) -> int:
    step = 1 if length <= _EXACT_UP_TO else 2 ** (length.bit_length() - 4)
    return -(-length // step) * step
