"""Kills `jaxnmt run` at random moments, and checks that it ends as an unbroken run does.

    python scripts/kill_run.py --work DIR [--kills 50]

A clock would spend most kills on start-up. So the stages take turns, and each moment is a short,
random time after a random one of that stage's files has appeared, scratch files included.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

KILLS_PER_RUN, LONGEST_DELAY = 10, 0.02
SETTINGS = [
    "directions=[]",
    "segmentation.tokenizers.ko=none",
    "model.hidden_size=16",
    "training.batch_size=16",
    "training.steps=60",
    "training.validate_every=30",
    "training.checkpoint_every=20",
    "search.beam_size=1",
    "backtranslation.max_lines=500",
]


def watch(folder: Path) -> Iterator[tuple[subprocess.Popen, set[str]]]:
    """Runs the demo, and keeps yielding the names in its folder, less their random parts."""
    command = [sys.executable, "-m", "jaxnmt", "run", "--out", str(folder), *SETTINGS]
    with (
        folder.with_suffix(".log").open("ab") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
    ):
        while process.poll() is None:
            paths = (f"{at}/{name}" for at, _, names in os.walk(folder) for name in names)
            names = (path.removeprefix(f"{folder}/") for path in paths)
            yield process, {re.sub(r"[0-9a-f]{8,}", "*", name) for name in names}
            time.sleep(LONGEST_DELAY)
    if process.returncode > 0:
        raise SystemExit(f"The run failed. See {log.name}.")


def kill_after(folder: Path, names: list[str], delay: float) -> str | None:
    """Returns the first of the files to appear, or None if the run ended before the kill."""
    last_seen, before = None, None
    for process, found in watch(folder):
        before = found if before is None else before
        if new := (found - before).intersection(names):
            time.sleep(delay)
            process.kill()
            last_seen = min(new, key=names.index) if process.wait() < 0 else None
    return last_seen


def stage_of(name: str) -> str:
    return name.partition("/")[0] if "/" in name else "the run folder"


def outcome(folder: Path) -> dict[str, bytes]:
    patterns = ("**/weights.safetensors", "translations/*/output.*", "results.json")
    paths = (path for pattern in patterns for path in folder.glob(pattern))
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--work", type=Path, required=True, help="a new folder")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    options.work.mkdir(parents=True)
    rng, whole = random.Random(options.seed), options.work / "unbroken"
    order = list(dict.fromkeys(name for _, found in watch(whole) for name in sorted(found)))
    stages, expected, kills = sorted(set(map(stage_of, order))), outcome(whole), Counter[str]()
    turns = cycle(rng.sample(stages, len(stages)))

    def moment_in(stage: str) -> int:
        return rng.choice([place for place, name in enumerate(order) if stage_of(name) == stage])

    while (left := options.kills - kills.total()) > 0:
        folder = options.work / f"killed-{kills.total()}"
        for moment in sorted(map(moment_in, islice(turns, min(left, KILLS_PER_RUN)))):
            if name := kill_after(folder, order[moment:], rng.uniform(0, LONGEST_DELAY)):
                kills[stage_of(name)] += 1
        list(watch(folder))
        found = outcome(folder)
        if differing := sorted(x for x in expected | found if expected.get(x) != found.get(x)):
            raise SystemExit(f"{folder} differs from {whole} in {', '.join(differing)}.")
        print(f"After {kills.total()} kills, {len(expected)} files are the same.", flush=True)
    print("Kills by stage:", ", ".join(f"{name} {count}" for name, count in kills.most_common()))


if __name__ == "__main__":
    main()
