"""The stage that learns a bilingual dictionary of units from eflomal's word alignments."""

import importlib.util
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from jaxnmt import progress
from jaxnmt.config import MAX_CANDIDATES
from jaxnmt.data.shards import Shards
from jaxnmt.errors import UserError
from jaxnmt.files import read_raw_lines
from jaxnmt.stages import Stage
from jaxnmt.text.dictionary import DICTIONARY, Dictionary

MAX_ALIGNED_PAIRS = 10_000_000  # eflomal holds them all in memory.


def has_aligner() -> bool:
    return importlib.util.find_spec("eflomal") is not None


def check_aligner() -> None:
    if not has_aligner():
        raise UserError(
            "search.shortlist and search.unknown_words: dictionary need a word aligner. "
            "Run `pip install eflomal`, which needs a C compiler."
        )


def learn_dictionary(shards: Shards, folder: Path) -> Path:
    """eflomal samples from a seed of its own, so two dictionaries of one corpus differ a little."""
    stage = Stage(folder, "dictionary", {"corpus": shards.content})
    if not stage.begin(start_over=True):
        with progress.task("Aligning words", None):
            links = _count_links(shards)
        best = {
            unit: [x for x, _ in own.most_common(MAX_CANDIDATES)] for unit, own in links.items()
        }
        Dictionary(best).write(folder / DICTIONARY)
        stage.finish()
    return folder / DICTIONARY


def _count_links(shards: Shards) -> dict[str, Counter[str]]:
    import eflomal

    def lines(language: str) -> Iterator[str]:
        return islice(shards.lines(language), MAX_ALIGNED_PAIRS)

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
