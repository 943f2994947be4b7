"""The steps that turn text into something to train on. They are cheap to make again."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxnmt.config.sections import Config
from jaxnmt.corpus.entries import AlignedFiles, Corpus
from jaxnmt.corpus.held_out import HeldOutLines, kept_forms
from jaxnmt.data import prepare
from jaxnmt.data.coverage import TextCoverage
from jaxnmt.data.dictionary import dictionary_stride, learn_dictionary
from jaxnmt.data.filters import Translated
from jaxnmt.data.inputs import Inputs, identity, tokenizers
from jaxnmt.data.prepare import DROPPED, Prepared, Statistics
from jaxnmt.data.selection import select_lines
from jaxnmt.data.shards import Shards
from jaxnmt.data.synthetic import prepare_synthetic
from jaxnmt.experiment.run_folder import RunStage
from jaxnmt.experiment.steps.base import External, Step, T
from jaxnmt.model_store import ModelFolder
from jaxnmt.runtime.hosts import Hosts
from jaxnmt.storage.files import as_address, read_stored_lines
from jaxnmt.storage.manifests import UNSET, Json, as_json, digest
from jaxnmt.tokenize.dictionary import DICTIONARY
from jaxnmt.translate.job import REASONS, SCORES, Job


class Text(NamedTuple):
    """A language's cleaned monolingual text. Release 0.1.0 measured no `coverage`."""

    path: Path
    statistics: Statistics
    coverage: TextCoverage | None


class Synthetic(NamedTuple):
    """Synthetic pairs, ready to train on."""

    shards: Shards
    statistics: Statistics


class WriteShards(Step[T]):
    """A step that writes shards to train on, which must hold no line of the test set."""

    def __init__(self, stage: RunStage, inputs: Inputs, needs: Iterable[object] = ()) -> None:
        super().__init__(stage, needs)
        self._inputs = inputs

    def leaks(self, test: Sequence[HeldOutLines]) -> set[str]:
        """Returns the loose forms of those lines, of each side, that the finished shards hold."""
        inputs, kept_out = self._inputs, self.stage.recipe()["data"]["test"]
        sizes = [inputs.held_out["dev"], kept_out]
        drawn = set(inputs.draw(sum(size for size in sizes if isinstance(size, int))))
        if isinstance(kept_out, int) and kept_out == inputs.held_out.get("test"):
            # Another release's cleaning may have drawn other pairs.
            paths = (
                self.stage.run.path / "prepared" / f"test.{x}" for x in inputs.config.languages
            )
            drawn.update(zip(*map(read_stored_lines, paths), strict=True))
        pairs = (record.sides for record in inputs.train if record.sides not in drawn)
        return kept_forms(pairs, self.stage.folder / DROPPED, test)

    def _test_kept_out(self, *, may_leak: bool = False) -> object:
        """Returns what the recipe holds of the test set.

        Shards that were trained on stay good for a new test set, as long as they hold none of it.
        """
        stage, test = self.stage, self._inputs.held_out.get("test")
        current = as_json(test.fingerprint()) if isinstance(test, Corpus) else test
        if stage.manifest() is None or not stage.run.has_costly_work():
            return current
        stored = stage.recipe()["data"]["test"]
        if stored == current or stage.corrupt_files() or (may_leak and not isinstance(test, int)):
            return stored
        return current if self._holds_new_test else stored

    @functools.cached_property
    def _holds_new_test(self) -> bool:
        sides = (self._inputs.held_out_lines("test", side) for side in (0, 1))
        return bool(self.leaks(list(map(HeldOutLines, sides))))


class PreparePairs(WriteShards[Prepared]):
    """Cleans, segments and shards the real pairs, and writes dev."""

    def recipe(self) -> Json:
        inputs, config = self._inputs, self._inputs.config
        stored, manifest = self.stage.recipe(), self.stage.manifest()
        merges, codes = config.segmentation.merges, config.segmentation.codes
        if manifest and merges == manifest["merges"]:  # What was chosen has been spelled out.
            merges = stored["segmentation"]["merges"]
        old = stored.get("data", {})
        data = {
            "train": identity(inputs.train, old.get("train")),
            "dev": identity(inputs.held_out["dev"], old.get("dev"), inputs.other_references("dev")),
            "test": self._test_kept_out(may_leak=not config.cleaning.held_out),
            "seed": config.data.seed,
        }
        min_words = config.cleaning.min_words or {}
        cleaning = {
            "min_words": [min_words.get(language, 0) for language in config.languages],
            "misaligned": config.cleaning.misaligned == "drop",
        }
        segmentation = {
            "merges": merges,
            "tokenizers": [each.name for each in tokenizers(config)],
            "whole_words": list(map(config.segmentation.whole_words_of, config.languages)),
            "codes": codes and digest(Path(codes)),
        }
        unset = config.unset_in("cleaning", "segmentation")
        return {
            "source": config.source,
            "target": config.target,
            "data": data,
            "cleaning": vars(config.cleaning) | cleaning,
            "segmentation": vars(config.segmentation) | segmentation,
            UNSET: [key for key in unset if key != "cleaning.misaligned"],
        }

    def make(self, hosts: Hosts) -> Json:
        return prepare.prepare_pairs(self._inputs, self.stage.folder)

    def load(self, manifest: Json) -> Prepared:
        return Prepared.open(self.stage.folder, manifest)


class WriteTestSet(Step[list[Statistics]]):
    """Writes the test set, if there is one. A new one is scored with no training."""

    def __init__(self, stage: RunStage, inputs: Inputs, pairs: PreparePairs) -> None:
        super().__init__(stage, [pairs])
        self._inputs, self._pairs = inputs, pairs

    def recipe(self) -> Json:
        test = self._inputs.held_out.get("test")
        return {
            "languages": self._inputs.config.languages,
            "data.test": test.fingerprint() if isinstance(test, Corpus) else test,
            "drawn from": self._pairs.result.shards.digest if isinstance(test, int) else None,
        }

    def make(self, hosts: Hosts) -> Json:
        if "test" not in self._inputs.held_out:
            return {"statistics": None}
        counted = prepare.write_held_out(self._inputs, "test", self._pairs.stage.folder)
        return {"statistics": dataclasses.asdict(counted)}

    def load(self, manifest: Json) -> list[Statistics] | None:
        if not manifest["statistics"]:
            return []
        is_there = self._pairs.result.references("test", self._inputs.config.target)
        return [Statistics(**manifest["statistics"])] if is_there else None


class ResegmentPairs(WriteShards[Prepared]):
    """Shards the real pairs again, in the units of the model that a direction starts from."""

    def __init__(
        self, stage: RunStage, inputs: Inputs, pairs: PreparePairs, start: ModelFolder
    ) -> None:
        super().__init__(stage, inputs, [pairs])
        self._pairs = pairs
        self._segmenters = {x: start.segmenter(x) for x in inputs.config.languages}

    def recipe(self) -> Json:
        units = [[x.tokenizer.name, x.digest] for x in self._segmenters.values()]
        return {
            "prepared": self._pairs.stage.recipe_digest(),
            "data": {
                "test": self._test_kept_out(may_leak=not self._inputs.config.cleaning.held_out)
            },
            "training": {"init_from": units},
        }

    def make(self, hosts: Hosts) -> Json:
        segmenters = list(self._segmenters.values())
        return prepare.recut_pairs(self._inputs, self._pairs.result, segmenters, self.stage.folder)

    def load(self, manifest: Json) -> Prepared:
        counted = Statistics(**manifest["statistics"])
        counted.name += f", for the starting model of {self.stage.folder.name}"
        return dataclasses.replace(
            self._pairs.result,
            shards=Shards.from_json(self.stage.folder, manifest["shards"]),
            segmenters=self._segmenters,
            digest=manifest["content"],
            statistics=[counted],
        )


class CleanMonolingual(Step[Text]):
    """Cleans one language's monolingual text. It can be added to a run that has trained."""

    def __init__(self, stage: RunStage, inputs: Inputs, pairs: PreparePairs) -> None:
        super().__init__(stage, [pairs])
        self._inputs, self._pairs, self._language = inputs, pairs, stage.folder.name
        self.corpus = inputs.monolingual[self._language]
        self._path = stage.folder / f"text.{self._language}"
        self._names = list(map(as_address, self.corpus.paths))

    def recipe(self) -> Json:
        stored = self.stage.recipe().get("data", {}).get("monolingual")
        data = {"monolingual": identity(self.corpus, stored)}
        return {"prepared": self._pairs.stage.recipe_digest(), "data": data}

    def make(self, hosts: Hosts) -> Json:
        counted, coverage = prepare.clean_monolingual(
            self._inputs, self._language, self._pairs.result, self._path
        )
        return {"statistics": vars(counted), "coverage": coverage.to_json(self._names)}

    def load(self, manifest: Json) -> Text:
        stored = manifest.get("coverage")
        coverage = TextCoverage.from_json(stored, self._names) if stored else None
        return Text(self._path, Statistics(**manifest["statistics"]), coverage)


class SelectLines(Step[Path]):
    """Chooses the lines to translate, if there are more than `backtranslation.max_lines`."""

    def __init__(
        self, stage: RunStage, config: Config, pairs: PreparePairs, text: CleanMonolingual
    ) -> None:
        super().__init__(stage, [pairs, text])
        self._config, self._pairs, self._text = config, pairs, text

    @property
    def limit(self) -> int | None:
        """How many lines are chosen, or None if all are."""
        most = self._config.backtranslation.lines_for(len(self._pairs.result.shards))
        return most if self._text.result.statistics.lines > most else None

    def recipe(self) -> Json:
        if not self.limit:
            return {"backtranslation.max_lines": None}
        choice = [self.limit, self._config.backtranslation.select, self._config.data.seed]
        return {
            "text": digest(self._text.result.path),
            "corpus": self._pairs.result.shards.digest,
            "backtranslation.max_lines": choice,
        }

    def make(self, hosts: Hosts) -> Json:
        path, counted, _ = self._text.result
        if self.limit:
            select_lines(self._config, self._pairs.result, path, counted.lines, self.load({}))
        return {}

    def load(self, manifest: Json) -> Path:
        path = self._text.result.path
        return self.stage.folder / path.name if self.limit else path


class Jobs(NamedTuple):
    """The job that translates a language's text in a round, and any that translates it back."""

    job: Step[Job] | External[Job]
    back: Step[Job] | None
    round: int


class ShardTranslated(WriteShards[T]):
    """A step that filters and shards the pairs of `jobs`, or else of `data.synthetic`.

    `language` is the side that people wrote.
    """

    def __init__(
        self,
        stage: RunStage,
        inputs: Inputs,
        pairs: PreparePairs | ResegmentPairs,
        language: str,
        jobs: Jobs | None,
    ) -> None:
        super().__init__(stage, inputs, [pairs, *(jobs or ())])
        self._pairs, self._jobs, self.language = pairs, jobs, language

    @property
    def _text(self) -> Translated:
        if not self._jobs:
            return Translated(self.language, self._inputs.synthetic[self.language])
        job, back = self._jobs.job.result, self._jobs.back
        files = AlignedFiles(tuple(map(job.synthetic, self._inputs.config.languages)))
        returned = back.result.synthetic(self.language) if back else None
        reasons = next(job.folder.glob(REASONS), None)
        return Translated(self.language, Corpus((files,)), job.folder / SCORES, returned, reasons)

    def recipe(self) -> Json:
        text, stored = self._text, self.stage.recipe().get("data", {})
        real = self._pairs if isinstance(self._pairs, PreparePairs) else self._pairs.needs[0]
        data = {"test": self._test_kept_out()}
        if not self._jobs:
            data["synthetic"] = identity(text.pairs, stored.get("synthetic"))
        return {
            "prepared": real.stage.recipe_digest(),
            "prepared data": self._pairs.result.digest,
            "data": data,
            **({"text": text.pairs.fingerprint()} if self._jobs else {}),
            "filters": vars(self._inputs.config.backtranslation.filters),
            "round trip": text.round_trip and digest(text.round_trip),
        }

    def leaks(self, test: Sequence[HeldOutLines]) -> set[str]:
        """As for the real pairs. A line that a model of this run wrote is no leak."""
        sides = zip(self._inputs.config.languages, test, strict=True)
        test = [
            x if not self._jobs or side == self.language else HeldOutLines(()) for side, x in sides
        ]
        pairs = (record.sides for record in self._text.pairs)
        return kept_forms(pairs, self.stage.folder / DROPPED, test)


class ShardSynthetic(ShardTranslated[Synthetic]):
    """Shards synthetic pairs in the units of the real ones."""

    def make(self, hosts: Hosts) -> Json:
        misalignments = [] if self._jobs else self._inputs.misalignments(self.language)
        shards, counted = prepare_synthetic(
            self._inputs.config, self._pairs.result, self._text, self.stage.folder, misalignments
        )
        return {"shards": shards.to_json(), "statistics": vars(counted)}

    def load(self, manifest: Json) -> Synthetic:
        counted = Statistics(**manifest["statistics"])
        if self._jobs and self._jobs.round > 1:
            counted.name += f", round {self._jobs.round}"
        return Synthetic(Shards.from_json(self.stage.folder, manifest["shards"]), counted)


class LearnDictionary(Step[Path | None]):
    """Learns one direction's dictionary. If the aligner crashes, it is tried at the next start."""

    def __init__(self, stage: RunStage, config: Config, pairs: Step[Prepared], target: str) -> None:
        super().__init__(stage, [pairs])
        self._pairs, self._target, self._is_needed = pairs, target, config.search.needs_dictionary

    def recipe(self) -> Json:
        return {"corpus": self._pairs.result.shards.digest}

    def make(self, hosts: Hosts) -> Json:
        shards = self._pairs.result.shards.towards(self._target)
        learn_dictionary(shards, self.stage.folder / DICTIONARY, self._is_needed)
        return {"stride": dictionary_stride(shards, self._is_needed)}

    def load(self, manifest: Json) -> Path | None:
        path = self.stage.folder / DICTIONARY
        stride = dictionary_stride(self._pairs.result.shards, self._is_needed)
        return path if path.exists() and manifest["stride"] <= stride else None
