"""The work round the model: preparing, the feed, and back-translation from raw text to raw text.

    python -m benchmarks.text corpus/koen/train --model DIR/models/baseline.en-ko --work DIR2

Large corpora are made from the small one. Each pair gets a made-up name, drawn so that the lines
are distinct and the vocabulary keeps growing.
"""

import random
import shutil
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from benchmarks import harness
from benchmarks.toolkits.task import prepare
from jaxnmt.batch import PAD, Sentences
from jaxnmt.cli.process import tune_for_jax
from jaxnmt.config.sections import load_config
from jaxnmt.data.mixture import Mixture, Part, choose_shapes
from jaxnmt.storage.files import read_aligned, read_stored_lines, write_lines
from jaxnmt.translate.translator import Translator

MERGES = 8000
SYLLABLES = {
    chr(0xAC00 + 588 * first + 28 * vowel): consonant + sound
    for first, consonant in zip((0, 2, 3, 5, 6, 7, 9, 12, 17, 18), "gndrmbsjph", strict=True)
    for vowel, sound in zip((0, 5, 8, 13, 20), "aeoui", strict=True)
}


def grown(pairs: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    rng, seen = random.Random(1), set()
    while True:
        name = random.Random(int(10 ** rng.uniform(0, 7))).choices(list(SYLLABLES), k=4)
        korean, english = rng.choice(pairs)
        english = f"{''.join(SYLLABLES[x] for x in name).title()}, {english}"
        if english not in seen:
            seen.add(english)
            yield f"{''.join(name)}, {korean}", english


def write_corpus(source: Path, folder: Path, size: int) -> Path:
    """Returns a config for the new corpus."""
    sides = read_aligned([Path(f"{source}.ko"), Path(f"{source}.en")])
    pairs = list(islice(grown(list(zip(*sides, strict=True))), size + 100))
    for side, language in enumerate(("ko", "en")):
        write_lines(folder / f"train.{language}", (pair[side] for pair in pairs[100:]))
        write_lines(folder / f"dev.{language}", (pair[side] for pair in pairs[:100]))
    data = f"data: {{train: {folder / 'train'}, dev: {folder / 'dev'}}}"
    lines = ["source: ko", "target: en", data, f"segmentation: {{merges: {MERGES}}}"]
    write_lines(folder / "config.yaml", lines)
    return folder / "config.yaml"


def fresh(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    return folder


def row(work: str, lines: int, run: harness.Run) -> list[str]:
    return [work, f"{lines:,}", f"{run.seconds:.1f}", f"{run.megabytes:,.0f}"]


def preparing(configs: dict[int, Path]) -> Iterator[list[str]]:
    """The smallest corpus is prepared three times each way, in turn, and the medians are shown."""

    def ours(config: Path) -> harness.Run:
        return harness.run(
            [*harness.JAXNMT, "prepare", config, "--out", fresh(config.with_name("run"))]
        )

    (size, config), *larger = sorted(configs.items())
    plain = [
        sys.executable,
        "-m",
        "benchmarks.toolkits.plain_prepare",
        config.with_name("train"),
        MERGES,
    ]
    rounds = [(harness.run(plain), ours(config)) for _ in range(3)]
    for side, work in enumerate(("konlpy, sacremoses and subword-nmt", "`prepare`")):
        yield row(work, size, sorted((x[side] for x in rounds), key=lambda run: run.seconds)[1])
    for size, config in larger:
        yield row("`prepare`", size, ours(config))


def feeding(path: Path) -> Iterator[list[str]]:
    from jaxnmt.data.feed import ShardReader

    prepared = prepare(load_config(path), path.with_name("run"))
    read = ShardReader([each.load().vocabulary for each in prepared.segmenters.values()])
    mixture = Mixture([Part(prepared.shards)], 128, seed=1)
    shapes, steps = choose_shapes(mixture.lengths(), 12), 8000
    batches = islice(mixture.batches(read, shapes), steps)
    tokens, seconds = harness.timed(lambda: sum(int((x.target != PAD).sum()) for x in batches))
    work = f"the feed: {tokens / seconds:,.0f} target tokens/s"
    yield [work, f"{128 * steps:,}", f"{seconds:.1f}", ""]


def backtranslating(configs: dict[int, Path], model: Path, beam: int) -> Iterator[list[str]]:
    translator = Translator.load(model, beam_size=beam)
    name = f"train.{translator.settings.source.tokenizer.language}"
    size, config = min(configs.items())
    lines = read_stored_lines(config.with_name(name))
    sources = Sentences.from_lists(list(map(translator.settings.source.load().encode, lines)))
    translator.searcher(sources[:20_000])
    seconds = harness.seconds(lambda: translator.searcher(sources))
    yield [f"the search alone, beam {beam}", f"{size:,}", f"{seconds:.1f}", ""]
    for size, config in configs.items():
        files = ["-i", config.with_name(name), "--out", fresh(config.with_name("job"))]
        run = harness.run([*harness.JAXNMT, "backtranslate", model, *files, "--beam", beam])
        yield row(f"`backtranslate`, beam {beam}", size, run)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("corpus", type=Path, help="a stem, with .ko and .en")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--model", type=Path, help="to back-translate with")
    parser.add_argument("--beam", type=int, default=5)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    parts = ["prepare", "feed", "backtranslate"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    tune_for_jax()
    configs = {n: write_corpus(options.corpus, options.work / str(n), n) for n in options.sizes}
    rows = {
        "prepare": preparing(configs),
        "feed": feeding(configs[min(configs)]),
        "backtranslate": backtranslating(configs, options.model, options.beam)
        if options.model
        else [],
    }
    headings = ["work", "lines", "seconds", "peak MB"]
    harness.print_table(headings, (row for part in options.only for row in rows[part]))


if __name__ == "__main__":
    main()
