"""An exported Transformer in CTranslate2, beside jaxnmt: their speeds, and how often they agree.

    python -m benchmarks.export MODEL corpus/multi30k/test.de

Both go from units to units. CTranslate2 is shown at its best batch size and use of threads.
"""

import argparse
import functools
import os
import tempfile
from itertools import product
from pathlib import Path

from benchmarks import harness
from jaxnmt.batch import Sentences
from jaxnmt.cli.process import tune_for_jax
from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.files import read_lines
from jaxnmt.translate.translator import load_searcher, search_config

SEARCHES = (("greedy", 1, "float32"), ("beam 5", 5, "float32"), ("beam 5, int8", 5, "int8"))


def row(
    folder: ModelFolder, exported: str, units: list[list[str]], search: tuple[str, int, str]
) -> list[str]:
    import ctranslate2

    title, beam, precision = search
    source, target = (folder.segmenter(each).load().vocabulary for each in folder.languages)
    searcher = load_searcher([folder], search_config(folder, beam_size=beam, precision=precision))
    cores = len(os.sched_getaffinity(0))

    def ours() -> list[list[str]]:
        found = searcher(Sentences.from_lists([[source.ids[x] for x in line] for line in units]))
        return [[target.units[x] for x in ids] for ids in found.sentences.to_lists()]

    def theirs(copies: int, batch: int) -> list[list[str]]:
        threads = {"inter_threads": copies, "intra_threads": cores // copies}
        translator = ctranslate2.Translator(exported, compute_type=precision, **threads)
        found = translator.translate_batch(units, beam_size=beam, max_batch_size=batch)
        return [each.hypotheses[0] for each in found]

    ways = (functools.partial(theirs, *way) for way in product({1, cores}, (32, 128)))
    best = min(ways, key=lambda way: harness.median_seconds(way, 1))
    speeds = (f"{len(units) / harness.median_seconds(each):,.0f}" for each in (ours, best))
    same = sum(a == b for a, b in zip(ours(), best(), strict=True))
    return [title, *speeds, f"{same / len(units):.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("text", type=Path)
    options = parser.parse_args()
    tune_for_jax()
    from jaxnmt.convert.export import export_model

    folder = ModelFolder.open(options.model)
    segmenter = folder.segmenter(folder.settings.source).load()
    units = [segmenter.segment(line).split() for line in read_lines(options.text) if line]
    with tempfile.TemporaryDirectory() as exported:
        export_model(folder, Path(exported))
        headings = ["search", "jaxnmt, sentences/s", "CTranslate2", "same translations"]
        harness.print_table(headings, (row(folder, exported, units, x) for x in SEARCHES))


if __name__ == "__main__":
    main()
