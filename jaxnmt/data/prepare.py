"""The first stage: raw corpora to clean shards, merges and vocabularies."""

import dataclasses
import functools
import math
import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, count, takewhile
from pathlib import Path
from typing import IO

from jaxnmt.corpus.cleaning import Cleaner
from jaxnmt.corpus.entries import Record
from jaxnmt.corpus.held_out import HeldOutLines
from jaxnmt.data.coverage import CoverageCounter, TextCoverage
from jaxnmt.data.inputs import Inputs, tokenizers
from jaxnmt.data.shards import Shards, ShardWriter
from jaxnmt.errors import UserError
from jaxnmt.runtime import progress
from jaxnmt.storage.files import open_output, read_stored_lines, write_lines
from jaxnmt.storage.manifests import Json, digest
from jaxnmt.tokenize.bpe import Codes
from jaxnmt.tokenize.segmenter import StoredSegmenter, learn_segmenters, segmenter_files
from jaxnmt.tokenize.tokenizer import GLUE, Tokenizer

DROPPED = "dropped.tsv"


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


@dataclasses.dataclass(frozen=True)
class Prepared:
    """The real corpus, ready to train on. `digest` is a hash of the vocabularies and dev.

    The `segmenters` may be a starting model's. `tokenizers` are the run's, which decide scoring.
    """

    folder: Path
    shards: Shards
    segmenters: dict[str, StoredSegmenter]
    tokenizers: dict[str, Tokenizer]
    merges: int
    digest: str
    statistics: list[Statistics]

    @classmethod
    def open(cls, folder: Path, manifest: Json) -> "Prepared":
        """Returns what `prepare_pairs` left in a folder, given the results that it returned."""
        by_language = {each["language"]: Tokenizer(**each) for each in manifest["tokenizers"]}
        return cls(
            folder,
            Shards.from_json(folder, manifest["shards"]),
            {language: StoredSegmenter.at(folder, each) for language, each in by_language.items()},
            by_language,
            manifest["merges"],
            manifest["content"],
            [Statistics(**each) for each in manifest["statistics"]],
        )

    def held_out(self, name: str, language: str) -> list[str]:
        """Returns one side of `dev` or `test`."""
        return read_stored_lines(self.folder / f"{name}.{language}")

    def references(self, name: str, language: str) -> list[list[str]]:
        """Returns one side of `dev` or `test`, and then its further references."""
        return list(map(read_stored_lines, _reference_paths(self.folder, name, language)))

    def barred(self, *names: str) -> dict[str, HeldOutLines]:
        """Returns each language's lines of these held-out sets, or else of both."""
        found = {}
        for language in self.tokenizers:
            texts = (
                x for name in names or ("dev", "test") for x in self.references(name, language)
            )
            found[language] = HeldOutLines(chain.from_iterable(texts))
        return found


def default_merges(pairs: int, words: int) -> int:
    """Returns the merges for so many pairs, and so many distinct words in their two sides.

    A language with many forms of each word gets more, or most of its words would be in pieces.
    """
    return int(min(max(round(max(28 * math.sqrt(pairs), words / 4), -2), 200), 32_000))


def learn_units(
    inputs: Inputs, folder: Path, counts: Sequence[Counter[str]], pairs: int
) -> list[StoredSegmenter]:
    """Learns the config's segmentation from each language's token counts, and stores it."""
    config, words = inputs.config, {token.strip(GLUE) for each in counts for token in each}
    merges = inputs.codes or config.segmentation.merges or default_merges(pairs, len(words))
    with progress.task("Learning the units", None):
        by_tokenizer = dict(zip(tokenizers(config), counts, strict=True))
        return learn_segmenters(folder, by_tokenizer, config.segmentation, merges)


def write_held_out(inputs: Inputs, name: str, folder: Path) -> Statistics:
    """Writes `dev` or `test`, and any further references, as they are. Returns their counts."""
    languages, pairs = inputs.config.languages, inputs.held_out_pairs[0][name]
    statistics = Statistics(name, dict.fromkeys(languages, 0))
    for pair in pairs:
        statistics.count(pair)
    for side, others in enumerate(inputs.other_references(name)):
        write_lines(folder / f"{name}.{languages[side]}", (pair[side] for pair in pairs))
        for number, lines in enumerate(others, 2):
            write_lines(folder / f"{name}.{number}.{languages[side]}", lines)
    return statistics


def prepare_pairs(inputs: Inputs, folder: Path) -> Json:
    """Cleans, segments and shards the real pairs. Returns what `Prepared.open` takes."""
    config, size = inputs.config, inputs.check()
    dev = write_held_out(inputs, "dev", folder)
    # Both directions are trained, so either side is some system's source.
    barred = {
        language: HeldOutLines(x for y in inputs.held_out for x in inputs.held_out_lines(y, side))
        for side, language in enumerate(config.languages)
    }
    learn = functools.partial(learn_units, inputs, folder)
    shards, train = _shard_pairs(inputs, folder, size, barred, tokenizers(config), learn)
    segmenters = [StoredSegmenter.at(folder, each) for each in tokenizers(config)]
    splitter = segmenters[0].load().splitter
    stored = ("language", "name", "reversible", "standard_codes")
    return {
        "shards": shards.to_json(),
        "tokenizers": [{key: getattr(x, key) for key in stored} for x in tokenizers(config)],
        "merges": len(splitter.merges) if isinstance(splitter, Codes) else 0,
        "content": content_digest(folder, segmenters),
        "statistics": [dataclasses.asdict(each) for each in (train, dev)],
    }


def recut_pairs(
    inputs: Inputs, prepared: Prepared, segmenters: Sequence[StoredSegmenter], folder: Path
) -> Json:
    """Shards the real pairs again, in the units of a model. Returns what a manifest holds."""
    shards, train = prepared.shards, prepared.statistics[0]
    cutters = [each.tokenizer for each in segmenters]
    theirs = [(x.tokenizer, x.digest) for x in segmenters]
    if theirs == [(x.tokenizer, x.digest) for x in prepared.segmenters.values()]:
        shutil.copytree(prepared.folder / "shards", folder / "shards", dirs_exist_ok=True)
        shutil.copyfile(prepared.folder / DROPPED, folder / DROPPED)
    else:
        shards, train = _shard_pairs(
            inputs, folder, len(shards), prepared.barred(), cutters, lambda *_: segmenters
        )
    return {
        "shards": shards.to_json(),
        "content": content_digest(prepared.folder, segmenters),
        "statistics": dataclasses.asdict(train),
    }


def _shard_pairs(
    inputs: Inputs,
    folder: Path,
    size: int,
    barred: Mapping[str, HeldOutLines],
    cutters: Sequence[Tokenizer],
    units: Callable[[list[Counter[str]], int], Sequence[StoredSegmenter]],
) -> tuple[Shards, Statistics]:
    """`units` gives the segmenters, from each language's token counts and the number of pairs."""
    config, writer = inputs.config, ShardWriter(folder)
    train = Statistics("train", dict.fromkeys(config.languages, 0))
    with open_output(folder / DROPPED) as log:
        cleaner, records = _clean_pairs(inputs, barred, log)
        counts = writer.tokenize(train.counting(records), cutters, size)
        check_not_empty(train.lines, cleaner.dropped, "data.train")
        shards, too_long, train.words = writer.segment(units(counts, train.lines), config, log)
    train.lines, train.dropped = len(shards), dict(cleaner.dropped + too_long)
    check_not_empty(len(shards), train.dropped, "data.train")
    writer.tidy()
    return shards, train


def _clean_pairs(
    inputs: Inputs, barred: Mapping[str, HeldOutLines], log: IO[bytes]
) -> tuple[Cleaner, Iterator[Record]]:
    config, drawn = inputs.config, inputs.held_out_pairs[1]
    held_out = barred if config.cleaning.held_out else {}
    cleaner = Cleaner(config.cleaning, config.languages, held_out, log)
    aligned = cleaner.keep_aligned(inputs.train, inputs.misalignments("train"))
    return cleaner, cleaner.keep(record for record in aligned if record.sides not in drawn)


def real_pairs(inputs: Inputs, prepared: Prepared) -> Iterator[Record]:
    """Yields the real pairs that cleaning keeps."""
    with open(os.devnull, "wb") as nowhere:
        yield from _clean_pairs(inputs, prepared.barred(), nowhere)[1]


def content_digest(held_out: Path, segmenters: Iterable[StoredSegmenter]) -> str:
    """Returns a hash of the dev set in a folder, and of the vocabularies."""
    vocabularies = (segmenter_files(x.folder, x.tokenizer.language)[1] for x in segmenters)
    return digest(*sorted(held_out.glob("dev.*")), *sorted(vocabularies))


def clean_monolingual(
    inputs: Inputs, language: str, prepared: Prepared, path: Path
) -> tuple[Statistics, TextCoverage]:
    """Writes a language's cleaned text to `path`. Returns its counts and its coverage of dev."""
    statistics = Statistics(f"monolingual {language}", {language: 0})
    side, barred = inputs.config.languages.index(language), prepared.barred()
    real = (pair.sides[side] for pair in real_pairs(inputs, prepared))
    coverage = CoverageCounter(language, prepared.held_out("dev", language), real)
    with open_output(path.with_name(DROPPED)) as log:
        cleaner = Cleaner(inputs.config.cleaning, [language], barred, log)
        kept = statistics.counting(cleaner.keep(inputs.monolingual[language]))
        write_lines(path, (each.sides[0] for each in coverage.counting(kept)))
    statistics.dropped = dict(cleaner.dropped)
    check_not_empty(statistics.lines, statistics.dropped, "data.monolingual")
    return statistics, coverage.result()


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
