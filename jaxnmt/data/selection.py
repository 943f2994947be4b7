"""The stage that chooses which monolingual lines are worth translating."""

import logging
import math
from collections import Counter
from collections.abc import Iterable
from itertools import compress, islice, pairwise
from pathlib import Path

import numpy as np

from jaxnmt.batch import BOS, EOS
from jaxnmt.config.sections import Config
from jaxnmt.data.prepare import Prepared
from jaxnmt.runtime import progress
from jaxnmt.storage.files import read_raw_lines, write_lines
from jaxnmt.tokenize.segmenter import BLOCK_LINES, segment_lines

log = logging.getLogger(__name__)

MODEL_LINES = 100_000  # The most that either language model learns from.
PRIOR_UNITS = 20  # A context must be seen this often before its bigrams weigh as much as unigrams.


def select_lines(config: Config, prepared: Prepared, text: Path, lines: int, path: Path) -> None:
    """Writes `backtranslation.max_lines` of a text's `lines` to `path`, in their original order."""
    settings, language = config.backtranslation, text.suffix[1:]
    most, rng = settings.lines_for(len(prepared.shards)), np.random.default_rng(config.data.seed)
    log.info("Translating %s of the %s lines of %s text.", f"{most:,}", f"{lines:,}", language)
    costs = _differences(prepared, text, lines, rng) if settings.select else rng.random(lines)
    chosen = np.zeros(lines, bool)
    chosen[costs.argsort(kind="stable")[:most]] = True
    write_lines(path, compress(read_raw_lines(text), chosen))


class Bigrams:
    """A language model over ids, whose bigrams are smoothed towards its unigrams."""

    def __init__(self, sentences: Iterable[list[int]], vocabulary: int) -> None:
        self._pairs = Counter(pair for ids in sentences for pair in pairwise([BOS, *ids, EOS]))
        self._contexts, units = [0] * vocabulary, np.ones(vocabulary)
        for (before, unit), count in self._pairs.items():
            self._contexts[before] += count
            units[unit] += count
        self._priors = (PRIOR_UNITS * units / units.sum()).tolist()

    def cross_entropy(self, ids: list[int]) -> float:
        """Returns a sentence's mean negative log-probability for a unit, in nats."""
        return -sum(
            math.log((self._pairs[a, b] + self._priors[b]) / (self._contexts[a] + PRIOR_UNITS))
            for a, b in pairwise([BOS, *ids, EOS])
        ) / (len(ids) + 1)


def _differences(
    prepared: Prepared, text: Path, lines: int, rng: np.random.Generator
) -> np.ndarray:
    """Moore and Lewis (2010): cross-entropy under the real corpus, less that under the pool."""
    stored = prepared.segmenters[language := text.suffix[1:]]
    segmenter, size = stored.load(), min(len(prepared.shards), MODEL_LINES)
    stride, units = len(prepared.shards) // size, len(segmenter.vocabulary)
    real = islice(prepared.shards.lines(language), 0, size * stride, stride)
    near = Bigrams(map(segmenter.ids, real), units)
    # Even and odd lines are each scored by a model of the others, so that none has seen itself.
    drawn, halves = rng.random(lines) < 2 * size / lines, []
    for parity in (1, 0):
        sample = compress(read_raw_lines(text), drawn & (np.arange(lines) % 2 == parity))
        halves.append(Bigrams(map(segmenter.ids, segment_lines(stored, sample)), units))
    differences = np.empty(lines, np.float32)
    with progress.task(f"Choosing {language} text", lines) as update:
        for row, line in enumerate(segment_lines(stored, read_raw_lines(text))):
            ids = segmenter.ids(line)
            differences[row] = near.cross_entropy(ids) - halves[row % 2].cross_entropy(ids)
            if row % BLOCK_LINES == 0:
                update(row)
    return differences
