"""A Transformer beside its export in CTranslate2: sentences a second, and BLEU.

    python -m benchmarks.ctranslate MODEL corpus/multi30k/test.en corpus/multi30k/test.de

Both go from text to text on all cores, after warming up, with the same tokeniser and no text rules.
CTranslate2 has the fastest of several batch sizes and uses of its threads. The two take turns, and
each speed is a median.
"""

import contextlib
import functools
import multiprocessing
import statistics
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import jaxnmt
from benchmarks import harness
from jaxnmt.cli.process import tune_for_jax
from jaxnmt.config.sections import TEXT_RULES
from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.files import read_aligned

Translate = Callable[[list[str]], list[str]]
Run = tuple[list[str], float]  # The translations, and the seconds that they took.

BATCH_SIZES = (16, 32, 64, 128)
HEADINGS = ("search", "lines", "jaxnmt", "CTranslate2", "ratio", "BLEU", "same", "its best")


class Search(NamedTuple):
    title: str
    beam: int
    precision: str
    one_by_one: bool = False


SEARCHES = (
    Search("greedy, float32", 1, "float32"),
    Search("beam 5, float32", 5, "float32"),
    Search("greedy, int8", 1, "int8"),
    Search("beam 5, int8", 5, "int8"),
    Search("one sentence at a time, beam 5, float32", 5, "float32", one_by_one=True),
)


class Way(NamedTuple):
    """CTranslate2's settings. The cores are shared among its workers."""

    workers: int
    batch_size: int


def timed(translate: Translate, search: Search, lines: list[str]) -> Run:
    parts = [[line] for line in lines] if search.one_by_one else [lines]
    return harness.timed(lambda: [text for part in parts for text in translate(part)])


@contextlib.contextmanager
def theirs(
    model: Path, exported: str, search: Search, lines: list[str], way: Way
) -> Iterator[Callable[[], Run]]:
    """Yields a call that times CTranslate2. It has its own process, as copies slow each other."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield lambda: process.submit(_time_theirs, model, exported, search, lines, way).result()


def _time_theirs(model: Path, exported: str, search: Search, lines: list[str], way: Way) -> Run:
    return timed(_load_theirs(model, exported, search, way), search, lines)


@functools.cache
def _load_theirs(model: Path, exported: str, search: Search, way: Way) -> Translate:
    import ctranslate2

    folder = ModelFolder.open(model)
    threads = {"inter_threads": way.workers, "intra_threads": harness.cores() // way.workers}
    translator = ctranslate2.Translator(exported, compute_type=search.precision, **threads)
    penalty = folder.settings.search.length_penalty
    options = {
        "beam_size": search.beam,
        "max_batch_size": way.batch_size,
        "length_penalty": penalty,
    }
    split, join = _tokenizers(folder, exported)

    def translate(lines: list[str]) -> list[str]:
        found = translator.translate_batch(list(map(split, lines)), **options)
        return [join(each.hypotheses[0]) for each in found]

    translate(["Warm up."])
    return translate


def _tokenizers(folder: ModelFolder, exported: str) -> tuple[Callable, Callable]:
    """Returns the functions from a line to the export's tokens, and back."""
    if folder.settings.shape.is_imported:
        import tokenizers

        pieces = tokenizers.Tokenizer.from_file(f"{exported}/tokenizer.json").compile()
        return (
            lambda line: list(map(pieces.id_to_token, pieces.encode(line).ids)),
            lambda tokens: pieces.decode(list(map(pieces.token_to_id, tokens))),
        )
    source, target = (folder.segmenter(each).load() for each in folder.languages)
    return lambda line: source.segment(line).split(), lambda units: target.undo(" ".join(units))


def row(
    folder: ModelFolder,
    exported: str,
    search: Search,
    lines: list[str],
    references: list[str],
    rounds: int,
) -> list[str]:
    """Returns one search's row of the table."""
    cores = harness.cores()
    if search.one_by_one:
        ways = [Way(workers, 1) for workers in {1, cores}]
    else:
        ways = [Way(1, BATCH_SIZES[2]), *(Way(cores, size) for size in BATCH_SIZES)]
    settings = {"beam_size": search.beam, "precision": search.precision}
    translator = jaxnmt.Translator.load(folder.path, **settings, **dict.fromkeys(TEXT_RULES, False))
    ours = functools.partial(timed, translator.translate, search, lines)
    ours()
    with contextlib.ExitStack() as stack:
        peers = {
            x: stack.enter_context(theirs(folder.path, exported, search, lines, x)) for x in ways
        }
        best = min(ways, key=lambda way: peers[way]()[1])
        our_runs, their_runs = [], []
        for _ in range(rounds):
            our_runs.append(ours())
            their_runs.append(peers[best]())
    found = our_runs[0][0], their_runs[0][0]
    speeds = [len(lines) / statistics.median(x for _, x in runs) for runs in (our_runs, their_runs)]
    scores = (jaxnmt.evaluate(x, references, folder.settings.target)["bleu"] for x in found)
    return [
        search.title,
        f"{len(lines):,}",
        *(f"{speed:,.1f}" for speed in speeds),
        f"{speeds[0] / speeds[1]:.2f}",
        ", ".join(f"{score:.1f}" for score in scores),
        f"{harness.share_equal(*found):.1%}",
        "workers: {}, batch size: {}".format(*best),
    ]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("text", type=Path, nargs=2, help="the source and its reference")
    parser.add_argument(
        "--lines", type=int, nargs=3, default=(1000, 1000, 50), help="for greedy, beam, one by one"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", metavar="TEXT", help="searches whose title holds it")
    options = parser.parse_args()
    tune_for_jax()
    from jaxnmt.convert.export import export_model

    folder, texts = ModelFolder.open(options.model), read_aligned(options.text)

    def measured(exported: str, search: Search) -> list[str]:
        count = options.lines[2 if search.one_by_one else search.beam > 1]
        lines, references = (text[:count] for text in texts)
        return row(folder, exported, search, lines, references, options.rounds)

    with tempfile.TemporaryDirectory() as exported:
        export_model(folder, Path(exported))
        chosen = (search for search in SEARCHES if options.only in search.title)
        harness.print_table(HEADINGS, (measured(exported, search) for search in chosen))


if __name__ == "__main__":
    main()
