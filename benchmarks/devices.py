"""How a back-translation job spreads over simulated accelerators, and how full their slots are.

    python -m benchmarks.devices [--devices 8 1] [--model MODEL --text FILE]

Unless others are given, the model is a tiny one, and the text is generated for it.
A device's share is the steps that its slots took, against an even share of all steps.
The devices share the machine's cores, so the job's time says nothing and is not shown.
"""

import logging
import logging.handlers
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np

import jaxnmt
from benchmarks import harness
from jaxnmt.cli.process import tune_for_jax
from jaxnmt.demo.grammar import sentence_pairs
from jaxnmt.storage.files import write_lines
from jaxnmt.storage.manifests import digest

HEADINGS = ("devices", "lines", "queues", "least share", "most share", "slots full", "output")
LINES = 220_000
SENTENCES_ON_A_LINE = {1: 0.82, 2: 0.15, 4: 0.03}  # So that they fill queues of several lengths.


def generated_lines() -> list[str]:
    """Returns English lines from the demo's grammar, most of them short, as in a real corpus."""
    sentences = [english for _, english in islice(sentence_pairs(seed=1), 5000)]
    rng, (sizes, shares) = np.random.default_rng(1), zip(*SENTENCES_ON_A_LINE.items(), strict=True)
    drawn = (rng.integers(len(sentences), size=n) for n in rng.choice(sizes, LINES, p=shares))
    return [" ".join(sentences[index] for index in line) for line in drawn]


def row(model: Path, text: Path, devices: int) -> list[str]:
    """Does the job on so many devices. The output is given as a hash of its text and scores."""
    os.environ |= {
        "JAX_PLATFORMS": "cpu",
        "JAX_NUM_CPU_DEVICES": str(devices),
        "JAXNMT_SIMULATE": "accelerator",
    }
    tune_for_jax()
    log = logging.getLogger("jaxnmt.search")
    handler = logging.handlers.BufferingHandler(sys.maxsize)
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    with tempfile.TemporaryDirectory() as job:
        jaxnmt.backtranslate(model, text, job, split_sentences=False)  # Long lines stay long.
        output = digest(*sorted(Path(job).glob("chunks/*.tsv")))[:12]
    device, sentences, busy, steps = np.array([record.args[0] for record in handler.buffer]).T
    shares = np.bincount(device, steps, devices) / steps.sum() * devices
    counts = (f"{each:,}" for each in (devices, sentences.sum(), len(steps)))
    fractions = (f"{each:.0%}" for each in (shares.min(), shares.max(), busy.sum() / steps.sum()))
    return [*counts, *fractions, output]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--model", type=Path, default=harness.TINY_MODEL)
    parser.add_argument("--text", type=Path)
    parser.add_argument("--devices", type=int, nargs="+", default=[8, 1])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not (text := options.text):
            write_lines(text := Path(scratch) / "text.en", generated_lines())

        def in_fresh_process(devices: int) -> list[str]:  # JAX counts its devices only once.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                return process.submit(row, options.model, text, devices).result()

        harness.print_table(HEADINGS, map(in_fresh_process, options.devices))


if __name__ == "__main__":
    main()
