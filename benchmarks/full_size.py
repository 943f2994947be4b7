"""The memory that Sennrich et al.'s largest model needs: WDict, with 300,000 and 500,000 words.

    python -m benchmarks.full_size --work DIR    # It writes about 25 GB there.

The real commands train it for a few steps on made-up words, resume it, and translate with it.
"""

import random
from pathlib import Path

from benchmarks import harness
from jaxnmt.storage.files import blocks, read_stored_lines, write_lines

CONFIG = harness.ROOT / "configs" / "sennrich2016-en-de.yaml"
WORDS = {"en": 300_000, "de": 500_000}
PAIRS, LENGTH = 25_000, 20


def write_corpus(folder: Path) -> None:
    for language, size in WORDS.items():
        words = [f"{language}{n % size}" for n in range(PAIRS * LENGTH)]
        random.Random(1).shuffle(words)
        lines = [" ".join(each) for each in blocks(words, LENGTH)]
        write_lines(folder / f"train.{language}", lines)
        write_lines(folder / f"dev.{language}", (" ".join(x.split()[:4]) for x in lines[:4]))


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--work", type=Path, required=True)
    work = parser.parse_args().work
    write_corpus(work)
    settings = [
        "data.test=",
        "segmentation.method=words",
        "segmentation.vocabulary_threshold=1",
        "segmentation.tokenizers={en: none, de: none}",
        "search.unknown_words=dictionary",
        "training.keep_last=0",
    ]
    model = work / "run" / "models" / "baseline.en-de"
    data = [f"data.{name}={work / name}" for name in ("train", "dev")]
    train = [*harness.JAXNMT, "train", CONFIG, "--out", work / "run", *data, *settings]
    commands = {
        "3 steps, with validation and saving": [*train, "training.steps=3"],
        "resuming for 1 more": [*train, "training.steps=4"],
        "translating with beam 12": [*harness.JAXNMT, "translate", model, "-i", work / "dev.en"],
    }
    rows = ([name, f"{harness.run(x).megabytes:,.0f}"] for name, x in commands.items())
    harness.print_table(["work", "peak MB"], rows)
    print(*(f"{len(read_stored_lines(model / f'vocabulary.{x}')):,} {x} units" for x in WORDS))


if __name__ == "__main__":
    main()
