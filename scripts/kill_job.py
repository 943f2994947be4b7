"""Back-translates millions of lines in shards that are killed, and checks the corpus.

    python scripts/kill_job.py --work DIR [--lines 450000 4500000]

The lines are distinct, the model is tiny and the search greedy. Each shard is killed twice, soon
after a random one of its chunks has appeared, and is then left to finish.
"""

import argparse
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import islice, product, zip_longest
from pathlib import Path

from benchmarks import harness
from jaxnmt.storage.files import read_raw_lines, read_stored_lines, write_lines
from jaxnmt.translate.translator import BLOCK_LINES

MODEL = harness.ROOT / "tests" / "stored" / "format-1" / "model"
JAXNMT = [sys.executable, "-m", "jaxnmt"]
SHARDS, KILLS, WORDS, SAMPLE_EVERY = 4, 2, 4, 97


def made_up(count: int) -> Iterator[str]:
    words = [x for x in read_stored_lines(MODEL / "vocabulary.en") if x.isalpha() and x.isascii()]
    return map(" ".join, islice(product(words[:60], repeat=WORDS), count))


def killed(command: list[str], chunk: Path, delay: float) -> bool:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not chunk.exists():
            time.sleep(0.05)
        time.sleep(delay)
        process.kill()
    return process.returncode < 0


def row(work: Path, count: int, rng: random.Random) -> list[str]:
    text, job, kills, peak = work / "text.en", work / "job", 0, 0.0
    write_lines(text, made_up(count))
    for shard in range(SHARDS):
        options = ["-i", text, "--out", job, "--beam", 1, "--shard", f"{shard}/{SHARDS}"]
        command = [*JAXNMT, "backtranslate", *map(str, [MODEL, *options])]
        own = range(shard, count // BLOCK_LINES, SHARDS)
        for index in sorted(rng.sample(own[: len(own) // 2], KILLS)):
            kills += killed(command, job / "chunks" / f"{index:06}.tsv", rng.random())
        peak = max(peak, harness.run(command).megabytes)

    kept = zip_longest(read_raw_lines(text), read_raw_lines(job / "synthetic.en"))
    misplaced = sum(given != found for given, found in kept)
    translated = sum(map(bool, read_raw_lines(job / "synthetic.ko")))
    write_lines(work / "sample.en", islice(made_up(count), 0, None, SAMPLE_EVERY))
    options = ["-i", work / "sample.en", "-o", work / "sample.ko", "--beam", 1]
    harness.run([*JAXNMT, "translate", MODEL, *options])
    again = read_stored_lines(work / "sample.ko")
    found = islice(read_raw_lines(job / "synthetic.ko"), 0, None, SAMPLE_EVERY)
    same = sum(a == b for a, b in zip(again, found, strict=True))
    figures = (f"{x:,.0f}" for x in (count, kills, translated, misplaced, peak))
    return [*figures, f"{same:,} of {len(again):,}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--work", type=Path, required=True, help="a new folder")
    parser.add_argument("--lines", type=int, nargs="+", default=[450_000, 4_500_000])
    options, rng = parser.parse_args(), random.Random(1)
    options.work.mkdir(parents=True)
    headings = [
        "lines",
        "kills",
        "translated",
        "misplaced",
        "peak MB",
        "same in a sample",
    ]
    harness.print_table(headings, (row(options.work / str(n), n, rng) for n in options.lines))


if __name__ == "__main__":
    main()
