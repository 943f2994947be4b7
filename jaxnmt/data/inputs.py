"""Everything that a config names, found and read through before any long work starts."""

import contextlib
import dataclasses
import functools
import hashlib
import heapq
import json
import logging
import os
import tempfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from jaxnmt.config.sections import Config, Entry, model_names
from jaxnmt.corpus.alignment import Misalignment, check_corpus
from jaxnmt.corpus.cleaning import Cleaner
from jaxnmt.corpus.downloads import localize
from jaxnmt.corpus.entries import Corpus, Record, monolingual_corpora, parallel_corpus
from jaxnmt.errors import UserError
from jaxnmt.storage.manifests import as_json
from jaxnmt.tokenize.bpe import Codes
from jaxnmt.tokenize.languages import (
    describe_mistaken_code,
    is_wrong_script,
    language_of,
    meant_language,
)
from jaxnmt.tokenize.splitters import Hyphenation
from jaxnmt.tokenize.tokenizer import Tokenizer

log = logging.getLogger(__name__)

Pair = tuple[str, ...]
_SAMPLE_PAIRS = 100


@dataclasses.dataclass(frozen=True)
class Inputs:
    """A held-out set is a corpus, or the number of pairs to draw from `train`.

    `synthetic` are pairs made elsewhere, by the language of the side that people wrote.
    """

    config: Config
    train: Corpus
    held_out: dict[str, Corpus | int]
    monolingual: dict[str, Corpus]
    synthetic: dict[str, Corpus]
    codes: Codes | None
    _checked: dict[str, tuple[int, list[Misalignment]]] = dataclasses.field(default_factory=dict)

    @property
    def paths(self) -> list[Path]:
        """Every file, model and job that the config names."""
        texts = *self.monolingual.values(), *self.synthetic.values()
        corpora = self.train, *self.held_out.values(), *texts
        config, settings = self.config, self.config.backtranslation
        models = *model_names(config.training.init_from), *model_names(settings.models)
        named = config.segmentation.codes, *models
        files = [path for each in corpora if isinstance(each, Corpus) for path in each.paths]
        return files + [Path(x) for x in (*named, *settings.baselines, *settings.jobs) if x]

    def check(self) -> int:
        """Reads the real pairs and `synthetic` through. Returns the aligned size of `train`."""
        for language in self.synthetic:
            self.misalignments(language)
        return self._checked_size

    @functools.cached_property
    def _checked_size(self) -> int:
        dropped = sum(each.stop - each.start for each in self.misalignments("train"))
        self._warn_of_country_codes()
        for name, corpus in self.held_out.items():
            if isinstance(corpus, Corpus):
                self._check_alignment(name, corpus)
                self.check_sides(name, (record.sides for record in corpus))
                self.other_references(name)
        return self._checked["train"][0] - dropped

    def misalignments(self, corpus: str) -> list[Misalignment]:
        """Returns the stretches to drop from `train`, or from a language's synthetic pairs."""
        if corpus not in self._checked:
            name = "synthetic" if corpus in self.synthetic else "train"
            pairs = self.synthetic.get(corpus, self.train)
            if pairs.reference_paths:
                raise UserError(
                    f"data.{name} has a list of references. Give each as a corpus of its own."
                )
            self._checked[corpus] = self._check_alignment(name, pairs)
        return self._checked[corpus][1]

    def _check_alignment(self, name: str, corpus: Corpus) -> tuple[int, list[Misalignment]]:
        """Returns a corpus's size and misalignments, or refuses them, as the config says."""
        if (policy := self.config.cleaning.misaligned) == "keep":
            return corpus.check(), []
        size, found = check_corpus(corpus)
        for stretch, told in found.items():
            if policy == "refuse":
                raise UserError(
                    f"{told} Realign them, or set cleaning.misaligned (--misaligned for init) to "
                    "drop, which trains on the aligned parts, or to keep."
                )
            fate = (
                f"stay, since {name} is never filtered" if name in self.held_out else "are dropped"
            )
            log.warning("%s %s pairs %s.", told, f"{stretch.stop - stretch.start:,}", fate)
        return size, list(found)

    def _warn_of_country_codes(self) -> None:
        for side, code in enumerate(self.config.languages):
            lines = (record.sides[side] for record in islice(self.train, _SAMPLE_PAIRS))
            if meant := meant_language(code, lines):
                told = describe_mistaken_code(code, meant)
                log.warning("%s As %s, it is not tokenised or scored as it should be.", told, code)

    def check_sides(self, name: str, pairs: Iterable[Pair]) -> None:
        """Refuses a dev or test set whose sides are swapped, since cleaning never sees it."""
        if not self.config.cleaning.wrong_script:
            return
        for language, lines in zip(self.config.languages, zip(*pairs, strict=True), strict=True):
            if 2 * sum(is_wrong_script(x, language) for x in lines) > len(lines):
                raise UserError(
                    f"Most {language} lines of data.{name} are in another script. Put its sides "
                    "the right way round, or set cleaning.wrong_script=false."
                )

    def other_references(self, name: str) -> list[list[list[str]]]:
        """Returns the further references of `dev` or `test`, for the source and for the target."""
        corpus = self.held_out[name]
        return [corpus.other_references(x) if isinstance(corpus, Corpus) else [] for x in (0, 1)]

    @functools.cached_property
    def held_out_pairs(self) -> tuple[dict[str, list[Pair]], set[Pair]]:
        """Dev and test, and those of their pairs that were drawn from `train`."""
        wanted = sum(size for size in self.held_out.values() if isinstance(size, int))
        drawn = self.draw(wanted)
        rest = iter(drawn)
        pairs = {
            name: [next(rest) for _ in range(each)]
            if isinstance(each, int)
            else [record.sides for record in each]
            for name, each in self.held_out.items()
        }
        return pairs, set(drawn)

    def held_out_lines(self, name: str, side: int) -> list[str]:
        """Returns one side of `dev` or `test` with its further references, if there is the set."""
        if name not in self.held_out:
            return []
        first = [pair[side] for pair in self.held_out_pairs[0][name]]
        return first + [line for lines in self.other_references(name)[side] for line in lines]

    def draw(self, count: int) -> list[Pair]:
        """Returns a uniform draw of clean, distinct pairs, whatever the corpus's order."""
        if not count:
            return []

        def lot(record: Record) -> bytes:
            return hashlib.md5(
                "\t".join([str(self.config.data.seed), *record.sides]).encode()
            ).digest()

        rules = dataclasses.replace(self.config.cleaning, duplicates=True)
        with open(os.devnull, "wb") as nowhere:
            cleaner = Cleaner(rules, self.config.languages, {}, nowhere)
            clean = cleaner.keep(cleaner.keep_aligned(self.train, self.misalignments("train")))
            drawn = heapq.nsmallest(count + 1, clean, key=lot)
        if len(drawn) <= count:
            raise UserError(
                f"data.dev and data.test ask for {count:,} pairs, but data.train has only "
                f"{len(drawn):,} clean ones. Ask for fewer, or check that its sides are the "
                "right way round."
            )
        return [record.sides for record in drawn[:count]]


def identity(corpus: Corpus | int, stored: object, references: object = ()) -> object:
    """Returns what a recipe holds of a corpus: hashes of its files, and of text and `references`.

    The `stored` value is kept if either is the same. So unchanged files are not parsed, and text
    that is saved in another encoding or format is no change. A set that is drawn is its size.
    """
    if isinstance(corpus, int):
        return corpus
    old_files, old_text = stored if isinstance(stored, list) else (None, None)
    files = as_json(corpus.fingerprint())
    if files == old_files:
        return stored
    text = hashlib.sha256()
    for record in corpus:
        text.update("\t".join([*record.sides, "\n"]).encode())
    text.update(json.dumps(references).encode())
    return stored if text.hexdigest() == old_text else [files, text.hexdigest()]


def tokenizers(config: Config) -> list[Tokenizer]:
    """Returns the source's tokeniser and the target's."""
    return [Tokenizer.of(each, config.segmentation) for each in config.languages]


def _synthetic_entries(config: Config) -> dict[str, tuple[Entry, ...]]:
    found: dict[str, tuple[Entry, ...]] = {}
    for code, entries in (config.data.synthetic or {}).items():
        if not (language := language_of(code, config.languages)):
            raise UserError(f"data.synthetic names {code}. Use {' or '.join(config.languages)}.")
        found[language] = found.get(language, ()) + entries
    return {language: entries for language, entries in found.items() if entries}


@contextlib.contextmanager
def open_inputs(config: Config, *, tokenizes: bool = True) -> Iterator[Inputs]:
    """Finds or downloads the config's corpora. Piped ones are copied, until the block ends."""
    for tokenizer in tokenizers(config) if tokenizes else ():
        tokenizer.check_available()
        if config.segmentation.method == "hyphenation":
            Hyphenation.of(tokenizer.language)
    data, languages, codes = config.data, config.languages, config.segmentation.codes
    with tempfile.TemporaryDirectory(prefix="jaxnmt-") as spool:

        def pairs(entries: tuple[Entry, ...]) -> Corpus:
            return parallel_corpus(localize(entries), languages, data.encoding, Path(spool))

        def held_out(entries: tuple[Entry, ...]) -> Corpus | int:
            match entries:
                case (str(size),) if size.isdecimal() and int(size[:12]) > 0:
                    return int(size[:12])
            return pairs(entries)

        named = {"dev": data.dev, "test": data.test}
        yield Inputs(
            config,
            pairs(data.train),
            {name: held_out(entries) for name, entries in named.items() if entries},
            monolingual_corpora(localize(data.monolingual), languages, data.encoding, Path(spool)),
            {language: pairs(x) for language, x in _synthetic_entries(config).items()},
            Codes.read(Path(codes)) if codes else None,
        )
