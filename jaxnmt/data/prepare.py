"""The first stage: raw corpora to clean shards, merges and vocabularies."""

import dataclasses
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, count, takewhile
from pathlib import Path
from typing import IO, NamedTuple

from jaxnmt.config.sections import Config
from jaxnmt.corpus.cleaning import Cleaner
from jaxnmt.corpus.entries import Record
from jaxnmt.corpus.held_out import HeldOutLines, count_shared
from jaxnmt.data.coverage import CoverageCounter, TextCoverage
from jaxnmt.data.inputs import Inputs, tokenizers
from jaxnmt.data.shards import Shards, ShardWriter
from jaxnmt.errors import UserError
from jaxnmt.runtime import progress
from jaxnmt.storage.files import open_output, read_stored_lines, write_lines
from jaxnmt.storage.manifests import Json, digest
from jaxnmt.tokenize.bpe import Codes
from jaxnmt.tokenize.segmenter import StoredSegmenter, learn_segmenters, segmenter_files
from jaxnmt.tokenize.tokenizer import Tokenizer

DROPPED = "dropped.tsv"
FORMER_TEST = "former-test"  # Lines of earlier test sets, without which the models were trained.


@dataclasses.dataclass
class Statistics:
    """What was kept of one corpus. Words are counted between spaces: eojeol, in Korean."""

    name: str
    words: dict[str, int]
    lines: int = 0
    dropped: dict[str, int] = dataclasses.field(default_factory=dict)

    def count(self, sides: Sequence[str]) -> None:
        """Adds a line or a pair."""
        self.lines += 1
        for language, side in zip(self.words, sides, strict=True):
            self.words[language] += side.count(" ") + bool(side)

    def counting(self, records: Iterable[Record]) -> Iterator[Record]:
        """Yields the records, and counts each."""
        for record in records:
            self.count(record.sides)
            yield record

    def describe_words(self, language: str) -> str:
        """Returns a language's words, and in brackets their mean for a line."""
        words = self.words.get(language)
        return "" if words is None else f"{words:,} ({words / self.lines:.2f})"

    def describe_dropped(self) -> str:
        """Returns each rule's count, the largest first."""
        return _by_rule(self.dropped)


class References(NamedTuple):
    """A held-out side, the run's tokeniser of its language, and any further translations."""

    lines: list[str]
    tokenizer: Tokenizer
    others: list[list[str]]


@dataclasses.dataclass(frozen=True)
class Prepared:
    """The real corpus, ready to train on. `content` is a hash of the vocabularies and dev.

    The `segmenters` may be a starting model's. `tokenizers` are the run's, which decide scoring.
    """

    folder: Path
    shards: Shards
    segmenters: dict[str, StoredSegmenter]
    tokenizers: dict[str, Tokenizer]
    merges: int
    content: str
    statistics: list[Statistics]

    @classmethod
    def open(cls, config: Config, folder: Path, manifest: Json) -> "Prepared":
        """Returns what `prepare_pairs` left in a folder, given the results that it returned."""
        return cls(
            folder,
            Shards.from_json(folder, manifest["shards"]),
            {each.language: StoredSegmenter.at(folder, each) for each in tokenizers(config)},
            {each.language: each for each in tokenizers(config)},
            manifest["merges"],
            manifest["content"],
            [Statistics(**each) for each in manifest["statistics"]],
        )

    def held_out(self, name: str, language: str) -> list[str]:
        """Returns one side of `dev` or `test`."""
        return read_stored_lines(self.folder / f"{name}.{language}")

    def references(self, name: str, language: str) -> References:
        """Returns all that scoring needs of one side of `dev` or `test`."""
        first, *others = map(read_stored_lines, _reference_paths(self.folder, name, language))
        return References(first, self.tokenizers[language], others)

    def count_test_lines_in_dev(self) -> int:
        """Returns how many pairs of test have a side, or a near copy of one, in dev."""
        if not any(each.name == "test" for each in self.statistics):
            return 0
        dev, test = ([self.held_out(name, x) for x in self.segmenters] for name in ("dev", "test"))
        return count_shared(dev, test)


def default_merges(pairs: int) -> int:
    """Returns the merges for a corpus: 4,000 for 20,000 pairs, and growing with the root."""
    return int(min(max(round(28 * math.sqrt(pairs), -2), 200), 32_000))


def pairs_recipe(inputs: Inputs) -> Json:
    """Returns the settings and the hashes of input on which `prepare_pairs` depends."""
    config = inputs.config
    data = {
        name: each if isinstance(each, int) else each.fingerprint()
        for name, each in {"train": inputs.train, **inputs.held_out}.items()
    }
    codes = config.segmentation.codes
    return {
        "source": config.source,
        "target": config.target,
        "data": {"test": None, "seed": config.data.seed, **data},
        "cleaning": {
            **dataclasses.asdict(config.cleaning),
            "min_words": [(config.cleaning.min_words or {}).get(x, 0) for x in config.languages],
        },
        "segmentation": {
            **dataclasses.asdict(config.segmentation),
            "tokenizers": [each.name for each in tokenizers(config)],
            "whole_words": list(map(config.segmentation.whole_words_of, config.languages)),
            "codes": codes and digest(Path(codes)),
        },
    }


def prepare_pairs(inputs: Inputs, folder: Path, size: int) -> Json:
    """Cleans, segments and shards the `size` real pairs. Returns what `Prepared.open` takes."""
    config = inputs.config
    statistics = []
    for name, pairs in inputs.held_out_pairs[0].items():
        statistics.append(Statistics(name, dict.fromkeys(config.languages, 0)))
        for pair in pairs:
            statistics[-1].count(pair)
        others = inputs.other_references(name)
        for side, language in enumerate(config.languages):
            write_lines(folder / f"{name}.{language}", (pair[side] for pair in pairs))
            for number, lines in enumerate(others[side], 2):
                write_lines(folder / f"{name}.{number}.{language}", lines)

    def learn(counts: list[Counter[str]], pairs: int) -> list[StoredSegmenter]:
        merges = inputs.codes or config.segmentation.merges or default_merges(pairs)
        with progress.task("Learning the units", None):
            by_tokenizer = dict(zip(tokenizers(config), counts, strict=True))
            return learn_segmenters(folder, by_tokenizer, config.segmentation, merges)

    shards, train = _shard_pairs(inputs, folder, size, folder, tokenizers(config), learn)
    segmenters = [StoredSegmenter.at(folder, each) for each in tokenizers(config)]
    splitter = segmenters[0].load().splitter
    return {
        "shards": shards.to_json(),
        "merges": len(splitter.merges) if isinstance(splitter, Codes) else 0,
        "content": _content(folder, segmenters),
        "statistics": [dataclasses.asdict(each) for each in (train, *statistics)],
    }


def recut_pairs(
    inputs: Inputs, prepared: Prepared, segmenters: Sequence[StoredSegmenter], folder: Path
) -> Json:
    """Shards the real pairs again, in the units of a model. Returns what a manifest holds."""
    size, cutters = len(prepared.shards), [each.tokenizer for each in segmenters]
    shards, train = _shard_pairs(
        inputs, folder, size, prepared.folder, cutters, lambda *_: segmenters
    )
    return {
        "shards": shards.to_json(),
        "content": _content(prepared.folder, segmenters),
        "statistics": dataclasses.asdict(train),
    }


def _shard_pairs(
    inputs: Inputs,
    folder: Path,
    size: int,
    held_out: Path,
    cutters: Sequence[Tokenizer],
    units: Callable[[list[Counter[str]], int], Sequence[StoredSegmenter]],
) -> tuple[Shards, Statistics]:
    """`units` gives the segmenters, from each language's token counts and the number of pairs."""
    config, writer = inputs.config, ShardWriter(folder)
    train = Statistics("train", dict.fromkeys(config.languages, 0))
    with open_output(folder / DROPPED) as log:
        cleaner, records = _clean_pairs(inputs, held_out, log)
        counts = writer.tokenize(train.counting(records), cutters, size)
        check_not_empty(train.lines, cleaner.dropped, "data.train")
        shards, too_long, train.words = writer.segment(units(counts, train.lines), config, log)
    train.lines, train.dropped = len(shards), dict(cleaner.dropped + too_long)
    check_not_empty(len(shards), train.dropped, "data.train")
    writer.tidy()
    return shards, train


def _clean_pairs(
    inputs: Inputs, held_out: Path, log: IO[bytes]
) -> tuple[Cleaner, Iterator[Record]]:
    config, drawn = inputs.config, inputs.held_out_pairs[1]
    barred = held_out_lines(config, held_out) if config.cleaning.held_out else {}
    cleaner = Cleaner(config.cleaning, config.languages, barred, log)
    aligned = cleaner.keep_aligned(inputs.train, inputs.slips)
    return cleaner, cleaner.keep(record for record in aligned if record.sides not in drawn)


def _content(held_out: Path, segmenters: Iterable[StoredSegmenter]) -> str:
    vocabularies = (segmenter_files(x.folder, x.tokenizer.language)[1] for x in segmenters)
    return digest(*sorted(held_out.glob("dev.*")), *sorted(vocabularies))


def clean_monolingual(
    inputs: Inputs, language: str, prepared: Prepared, path: Path
) -> tuple[Statistics, TextCoverage]:
    """Writes a language's cleaned text to `path`. Returns its counts and its coverage of dev."""
    statistics = Statistics(f"monolingual {language}", {language: 0})
    side = inputs.config.languages.index(language)
    with open(os.devnull, "wb") as nowhere:
        real = (each.sides[side] for each in _clean_pairs(inputs, prepared.folder, nowhere)[1])
        coverage = CoverageCounter(language, prepared.held_out("dev", language), real)
    with open_output(path.with_name(DROPPED)) as log:
        held_out = held_out_lines(inputs.config, prepared.folder)
        cleaner = Cleaner(inputs.config.cleaning, [language], held_out, log)
        kept = statistics.counting(cleaner.keep(inputs.monolingual[language]))
        write_lines(path, (each.sides[0] for each in coverage.counting(kept)))
    statistics.dropped = dict(cleaner.dropped)
    check_not_empty(statistics.lines, statistics.dropped, "data.monolingual")
    return statistics, coverage.result()


def held_out_lines(config: Config, folder: Path) -> dict[str, HeldOutLines]:
    """Returns the lines of each language that must not be trained on, from a prepared folder."""
    # Both directions are trained, so either side is some system's source.
    return {
        language: HeldOutLines(
            stored_lines(folder, language, "dev", "test", FORMER_TEST),
            loose=config.cleaning.held_out_match == "loose",
        )
        for language in config.languages
    }


def stored_lines(folder: Path, language: str, *names: str) -> list[str]:
    """Returns one language's lines of those of these held-out sets that a prepared folder has."""
    paths = (path for name in names for path in _reference_paths(folder, name, language))
    return [line for path in paths for line in read_stored_lines(path)]


def _reference_paths(folder: Path, name: str, language: str) -> list[Path]:
    """`dev.en`, and then `dev.2.en` and so on, as far as they exist."""
    further = (folder / f"{name}.{number}.{language}" for number in count(2))
    return list(takewhile(Path.exists, chain([folder / f"{name}.{language}"], further)))


def _by_rule(dropped: dict[str, int]) -> str:
    return ", ".join(f"{rule} {n:,}" for rule, n in Counter(dropped).most_common())


def check_not_empty(kept: int, dropped: dict[str, int], key: str) -> None:
    """Refuses a corpus of which cleaning kept nothing."""
    if not kept:
        raise UserError(
            f"Cleaning left nothing of {key} (dropped: {_by_rule(dropped)}). Check that the "
            "languages are the right way round, or relax that rule under `cleaning`."
        )
