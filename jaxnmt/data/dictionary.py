"""The stage that learns a bilingual dictionary of units from eflomal's word alignments."""

import importlib.util
import logging
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from jaxnmt.config.sections import MAX_CANDIDATES
from jaxnmt.data.shards import Shards
from jaxnmt.errors import UserError
from jaxnmt.runtime import progress
from jaxnmt.storage.files import read_raw_lines
from jaxnmt.tokenize.dictionary import Dictionary

log = logging.getLogger(__name__)

# eflomal holds every pair in memory. `--fast` only adds to a shortlist, and does with few.
MAX_PAIRS, MAX_PAIRS_FOR_FAST = 10_000_000, 100_000


def has_aligner() -> bool:
    """Returns whether eflomal is installed."""
    return importlib.util.find_spec("eflomal") is not None


def check_aligner() -> None:
    """Refuses to go on without eflomal."""
    if not has_aligner():
        raise UserError(
            "search.shortlist and search.unknown_words: dictionary need a word aligner. "
            "Run `pip install eflomal`, which needs a C compiler."
        )


def dictionary_stride(shards: Shards, is_needed: bool) -> int:
    """Returns N, where the dictionary is learned from every Nth pair."""
    return -(-len(shards) // (MAX_PAIRS if is_needed else MAX_PAIRS_FOR_FAST))


def learn_dictionary(shards: Shards, path: Path, is_needed: bool) -> None:
    """Writes each unit's likeliest translations. If not `is_needed`, a crash is only a warning.

    eflomal takes no seed, so two dictionaries of one corpus differ a little.
    """
    try:
        with progress.task("Aligning words", None):
            links = _count_links(shards, dictionary_stride(shards, is_needed))
    except subprocess.CalledProcessError as error:
        cause = (
            f"The word aligner eflomal failed with status {error.returncode}. It is compiled for "
            "the processor that installed it: if that was another, run "
            "`pip install --force-reinstall --no-deps --no-cache-dir eflomal` on this one."
        )
        if is_needed:
            raise UserError(cause) from None
        log.warning("%s Going on without a dictionary, which only speeds up --fast.", cause)
    else:
        best = {unit: [x for x, _ in n.most_common(MAX_CANDIDATES)] for unit, n in links.items()}
        Dictionary(best).write(path)


def _count_links(shards: Shards, stride: int) -> dict[str, Counter[str]]:
    import eflomal

    def lines(language: str) -> Iterator[str]:
        return islice(shards.lines(language), 0, None, stride)

    counts: dict[str, Counter[str]] = defaultdict(Counter)
    with tempfile.TemporaryDirectory(prefix="jaxnmt-") as scratch:
        forward, reverse = Path(scratch, "forward"), Path(scratch, "reverse")
        eflomal.Aligner(n_samplers=1).align(
            *map(lines, shards.languages), str(forward), str(reverse)
        )
        rows = zip(
            *map(lines, shards.languages), *map(read_raw_lines, (forward, reverse)), strict=True
        )
        for source, target, *both_ways in rows:
            sources, targets = source.split(), target.split()
            # A link that both directions found counts twice.
            for link in " ".join(both_ways).split():
                i, j = map(int, link.split("-"))
                counts[sources[i]][targets[j]] += 1
    return counts
