"""Tries the alignment check on clean corpora in many orders, and on copies that are misaligned.

python -m benchmarks.alignment corpus/train.ko,corpus/train.en other.de,other.en
"""

import random
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path

from benchmarks import harness
from jaxnmt.corpus.alignment import Misalignment, find_misalignments
from jaxnmt.demo.grammar import sentence_pairs
from jaxnmt.storage.files import read_aligned

Pairs = list[tuple[str, str]]
SORT_KEYS: list[Callable[[tuple[str, str]], object]] = [
    lambda pair: len(pair[0]),
    lambda pair: len(pair[1]),
    lambda pair: len(pair[0].split()),
    lambda pair: len(pair[1].split()),
    lambda pair: len(pair[0]) + len(pair[1]),
    lambda pair: (len(pair[0]) + len(pair[1]), len(pair[0])),
    lambda pair: (len(pair[0].split()), len(pair[1].split())),
    lambda pair: (len(pair[1]), len(pair[0])),
    lambda pair: max(len(side.split()) for side in pair),
    lambda pair: len(pair[0]) / (len(pair[1]) + 1),
    lambda pair: pair[0],
    lambda pair: pair[1],
]
SHIFTS = (1, -1, 2, -5, 20, 100, 251)
PLACES, AROUND = 8, 1500


def misalignments(pairs: Pairs) -> list[Misalignment]:
    return list(find_misalignments((number, *pair) for number, pair in enumerate(pairs, 1)))


def clean_orders(pairs: Pairs) -> Iterator[Pairs]:
    """As given, without duplicates, twice over, shuffled, and sorted in each way."""
    yield from (pairs, list(dict.fromkeys(pairs)), pairs * 2)
    yield random.Random(0).sample(pairs, len(pairs))
    yield from (sorted(pairs, key=key) for key in SORT_KEYS)  # type: ignore[arg-type]


def misaligned(pairs: Pairs, place: int, shift: int) -> Pairs:
    """One side loses `shift` lines at `place`."""
    sides = [list(side) for side in zip(*pairs, strict=True)]
    del sides[shift > 0][place : place + abs(shift)]
    return list(zip(*sides, strict=False))


def measure(name: str, pairs: Pairs) -> list[str]:
    refused = [bool(misalignments(order)) for order in clean_orders(pairs)]
    errors, left, rng = [], 0, random.Random(1)
    for shift in SHIFTS * PLACES:
        place = rng.randrange(len(pairs) - 500 - abs(shift))
        start = max(place - AROUND, 0)
        crossed = misaligned(pairs[start : place + AROUND], place - start, shift)
        if found := misalignments(crossed):
            errors.append(abs(start + found[0].near - place))
            rows = range(place - start, len(crossed))
            left += sum(not any(x.start <= row < x.stop for x in found) for row in rows)
    return [
        name,
        f"{len(pairs):,}",
        f"{sum(refused)} of {len(refused)}",
        f"{len(errors)} of {len(SHIFTS) * PLACES}",
        str(sum(error <= 300 for error in errors)),
        str(max(errors, default=0)),
        f"{left:,}",
    ]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("corpora", nargs="*", metavar="FILE,FILE")
    corpora = {"demo": list(islice(sentence_pairs(1), 8000))}
    for name in parser.parse_args().corpora:
        first, second = map(Path, name.split(","))
        pairs = zip(*read_aligned([first, second]), strict=True)
        corpora[f"{first.parent.name}/{first.name}, {second.name}"] = list(pairs)
    corpora["all, one after another"] = list(chain.from_iterable(corpora.values()))
    headings = [
        "corpus",
        "pairs",
        "clean orders refused",
        "misalignments found",
        "within 300 lines",
    ]
    headings += ["largest error", "crossed pairs that `drop` keeps"]
    harness.print_table(headings, (measure(name, pairs) for name, pairs in corpora.items()))


if __name__ == "__main__":
    main()
