"""A stream of lines through a stored segmenter, on every core."""

import functools
from collections.abc import Iterable, Iterator
from itertools import chain

from jaxnmt.data.shards import SHARD_LINES
from jaxnmt.runtime.workers import map_blocks
from jaxnmt.storage.files import blocks
from jaxnmt.tokenize.segmenter import StoredSegmenter


def segment_lines(
    stored: StoredSegmenter, lines: Iterable[str], *, undo: bool = False
) -> Iterator[str]:
    """Returns each line cut into units, or with `undo` joined into text again."""
    work = functools.partial(_apply, stored, undo)
    return chain.from_iterable(map_blocks(work, blocks(lines, SHARD_LINES)))


def _apply(stored: StoredSegmenter, undo: bool, lines: list[str]) -> list[str]:
    segmenter = stored.load()
    return list(map(segmenter.undo if undo else segmenter.segment, lines))
