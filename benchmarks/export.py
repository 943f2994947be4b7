"""An exported Transformer in CTranslate2, beside jaxnmt: their speeds, and how often they agree.

    python -m benchmarks.export MODEL corpus/multi30k/test.de

Both go from units to units. CTranslate2 is shown at its best batch size and use of threads.
"""

import functools
import tempfile
from itertools import product
from pathlib import Path

from benchmarks import harness
from benchmarks.toolkits.ours import Units, unit_translator
from jaxnmt.cli.process import tune_for_jax
from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.files import read_lines

SEARCHES = (("greedy", 1, "float32"), ("beam 5", 5, "float32"), ("beam 5, int8", 5, "int8"))


def row(
    folder: ModelFolder, exported: str, units: Units, search: tuple[str, int, str]
) -> list[str]:
    import ctranslate2

    title, beam, precision = search
    ours = functools.partial(unit_translator(folder, beam_size=beam, precision=precision), units)
    cores = harness.cores()

    def theirs(copies: int, batch: int) -> Units:
        threads = {"inter_threads": copies, "intra_threads": cores // copies}
        translator = ctranslate2.Translator(exported, compute_type=precision, **threads)
        found = translator.translate_batch(units, beam_size=beam, max_batch_size=batch)
        return [each.hypotheses[0] for each in found]

    ways = (functools.partial(theirs, *way) for way in product({1, cores}, (32, 128)))
    best = min(ways, key=lambda way: harness.median_seconds(way, 1))
    speeds = (f"{len(units) / harness.median_seconds(each):,.0f}" for each in (ours, best))
    return [title, *speeds, f"{harness.share_equal(ours(), best()):.1%}"]


def main() -> None:
    parser = harness.parser(__doc__)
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
