"""The steps that turn text into something to train on. They are cheap to make again."""

import dataclasses
import functools
import logging
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from jaxnmt.config.sections import Config
from jaxnmt.corpus.held_out import loose_form
from jaxnmt.data import prepare
from jaxnmt.data.coverage import TextCoverage
from jaxnmt.data.dictionary import dictionary_stride, learn_dictionary
from jaxnmt.data.inputs import Inputs
from jaxnmt.data.prepare import DROPPED, FORMER_TEST, Prepared, Statistics
from jaxnmt.data.selection import select_lines
from jaxnmt.data.shards import Shards
from jaxnmt.errors import UserError
from jaxnmt.experiment.run_folder import RunFolder
from jaxnmt.experiment.steps.base import Step
from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.files import as_address, read_raw_lines, read_stored_lines, write_lines
from jaxnmt.storage.manifests import Json, Stage, digest
from jaxnmt.tokenize.bpe import Codes
from jaxnmt.tokenize.dictionary import DICTIONARY

log = logging.getLogger(__name__)


class Text(NamedTuple):
    """A language's cleaned monolingual text. Earlier releases measured no `coverage`."""

    path: Path
    statistics: Statistics
    coverage: TextCoverage | None


class Preparing(Step[Prepared]):
    """Cleans, segments and shards the real pairs."""

    def __init__(self, folder: RunFolder, inputs: Inputs) -> None:
        super().__init__(folder.stage("prepared"))
        self._folder, self._inputs = folder, inputs
        self._size = functools.cache(inputs.check_pairs)
        self._recipe = functools.cache(lambda: prepare.pairs_recipe(inputs))

    def recipe(self) -> Json:
        return self._recipe()

    def changes(self) -> list[str]:
        merges, manifest = self._inputs.config.segmentation.merges, self.stage.manifest()
        is_spelled_out = manifest and merges == manifest["merges"]
        return [x for x in super().changes() if x != "segmentation.merges" or not is_spelled_out]

    def check(self) -> None:
        self._size()

    def make(self, folder: Path) -> Json:
        return prepare.prepare_pairs(self._inputs, folder, self._size())

    def rehearse(self, folder: Path) -> Json:
        """Leaves an earlier test set's lines out, if that keeps the trained models good."""
        if any((former := self._former_test()).values()):
            for language, lines in former.items():
                write_lines(folder / f"{FORMER_TEST}.{language}", lines)
            recipes = (stage.recipe() for stage in self._folder.begun_stages())
            in_use = [content for recipe in recipes for content in recipe.get("corpora", ())]
            in_use += [manifest["shards"]["content"]] if (manifest := self.stage.manifest()) else []
            if (results := self.make(folder))["shards"]["content"] in in_use:
                return results
            shutil.rmtree(folder)
        return self.make(folder)

    def _former_test(self) -> dict[str, list[str]]:
        """Each language's lines that are no longer test, but were left out of training for it."""
        stages, folder = (self.stage, *self._folder.begun_stages()), self.stage.folder
        files = filter(Path.exists, (stage.folder / DROPPED for stage in stages))
        rows = (row.split("\t") for file in files for row in read_raw_lines(file))
        dropped = {loose_form(side) for row in rows if row[0] == "held_out" for side in row[3:]}
        was_drawn = isinstance(self.stage.recipe().get("data", {}).get("test"), int)
        tested, former = self._inputs.held_out_pairs[0].get("test", []), {}
        for side, language in enumerate(self._inputs.config.languages):
            test = prepare.stored_lines(folder, language, "test")
            lines = {line for line in test if was_drawn or loose_form(line) in dropped}
            lines.update(prepare.stored_lines(folder, language, FORMER_TEST))
            former[language] = sorted(lines - {pair[side] for pair in tested})
        return former

    def begin(self) -> None:
        self._replace_former_test([])
        super().begin()

    def adopt(self, trial: Stage, publish: Callable[[], None]) -> None:
        # Clearing spares these files, since it deletes all else that could tell their lines.
        self._replace_former_test(list(trial.folder.glob(f"{FORMER_TEST}.*")))
        publish()
        super().adopt(trial, publish)

    def _replace_former_test(self, files: list[Path]) -> None:
        for file in files:
            write_lines(self.stage.folder / file.name, read_stored_lines(file))
            file.unlink()
        for language in () if files else self._folder.languages:
            (self.stage.folder / f"{FORMER_TEST}.{language}").unlink(missing_ok=True)

    def load(self, folder: Path, manifest: Json) -> Prepared:
        return Prepared.open(self._inputs.config, folder, manifest)


class Recutting(Step[Prepared]):
    """Shards the real pairs again, in the units of the model that a direction starts from."""

    def __init__(self, stage: Stage, inputs: Inputs, pairs: Preparing, start: ModelFolder) -> None:
        super().__init__(stage, [pairs])
        self._inputs, self._pairs, self._start = inputs, pairs, start
        self._segmenters = {x: start.segmenter(x) for x in inputs.config.languages}

    def recipe(self) -> Json:
        units = [[x.tokenizer.name, x.content] for x in self._segmenters.values()]
        kept = self._pairs.result.shards.content
        return self._pairs.recorded | {"corpus": kept, "training": {"init_from": units}}

    def check(self) -> None:
        is_bpe = all(isinstance(x.load().splitter, Codes) for x in self._segmenters.values())
        if self._inputs.config.segmentation.dropout and not is_bpe:
            raise UserError(f"{self._start.path} has no BPE merges. Unset segmentation.dropout.")

    def make(self, folder: Path) -> Json:
        segmenters = list(self._segmenters.values())
        return prepare.recut_pairs(self._inputs, self._pairs.result, segmenters, folder)

    def load(self, folder: Path, manifest: Json) -> Prepared:
        counted = Statistics(**manifest["statistics"])
        counted.name += f", in the starting units of {self.stage.folder.name}"
        return dataclasses.replace(
            self._pairs.result,
            shards=Shards.from_json(folder, manifest["shards"]),
            segmenters=self._segmenters,
            content=manifest["content"],
            statistics=[counted],
        )


class Cleaning(Step[Text]):
    """Cleans one language's monolingual text. It can be added to a run that has trained."""

    def __init__(self, stage: Stage, inputs: Inputs, pairs: Preparing) -> None:
        super().__init__(stage, [pairs])
        self._inputs, self._pairs, self._language = inputs, pairs, stage.folder.name
        self._corpus = inputs.monolingual[self._language]
        self._fingerprint = functools.cache(self._corpus.fingerprint)

    def recipe(self) -> Json:
        return self._pairs.recorded | {"text": self._fingerprint()}

    def changes(self) -> list[str]:
        return ["data.monolingual" if key == "text" else key for key in super().changes()]

    def check(self) -> None:
        self._corpus.check()

    def make(self, folder: Path) -> Json:
        path = folder / f"text.{self._language}"
        prepared = self._pairs.result
        counted, coverage = prepare.clean_monolingual(self._inputs, self._language, prepared, path)
        return {
            "statistics": dataclasses.asdict(counted),
            "coverage": coverage.to_json(self._names),
        }

    @property
    def _names(self) -> list[str]:
        return list(map(as_address, self._corpus.paths))

    def refresh(self) -> None:
        coverage = self.load(self.stage.folder, self.stage.manifest() or {}).coverage
        if warning := coverage and coverage.warning():
            log.warning("%s", warning)

    def load(self, folder: Path, manifest: Json) -> Text:
        stored = manifest.get("coverage")
        coverage = TextCoverage.from_json(stored, self._names) if stored else None
        return Text(
            folder / f"text.{self._language}", Statistics(**manifest["statistics"]), coverage
        )


class Selecting(Step[Path]):
    """Chooses the lines to translate, if there are more than `backtranslation.max_lines`."""

    def __init__(self, stage: Stage, config: Config, pairs: Preparing, text: Cleaning) -> None:
        super().__init__(stage, [pairs, text])
        self._config, self._pairs, self._text = config, pairs, text

    @property
    def _most(self) -> int:
        return self._config.backtranslation.lines_for(len(self._pairs.result.shards))

    def is_needless(self) -> bool:
        return self._text.result.statistics.lines <= self._most

    def recipe(self) -> Json:
        return {
            "text": digest(self._text.result.path),
            "corpus": self._pairs.result.shards.content,
            "choice": [self._most, self._config.backtranslation.select, self._config.data.seed],
        }

    def changes(self) -> list[str]:
        return ["backtranslation.max_lines" if x == "choice" else x for x in super().changes()]

    def make(self, folder: Path) -> Json:
        path, counted, _ = self._text.result
        select_lines(self._config, self._pairs.result, path, counted.lines, folder / path.name)
        return {"lines": counted.lines, "chosen": self._most}

    def load(self, folder: Path, manifest: Json) -> Path:
        path = self._text.result.path
        return path if self.is_needless() else folder / path.name


class Aligning(Step[list[Path]]):
    """Learns one direction's dictionary. The result is its file, or none if the aligner crashed."""

    def __init__(self, stage: Stage, config: Config, pairs: Step[Prepared], target: str) -> None:
        super().__init__(stage, [pairs])
        self._pairs, self._target, self._is_needed = pairs, target, config.search.needs_dictionary

    def recipe(self) -> Json:
        return {"corpus": self._pairs.result.shards.content}

    def is_done(self) -> bool:
        stride = dictionary_stride(self._pairs.result.shards, self._is_needed)
        manifest, is_learned = self.stage.manifest(), (self.stage.folder / DICTIONARY).exists()
        return manifest is not None and is_learned and manifest.get("stride", 1) <= stride

    def make(self, folder: Path) -> Json:
        shards = self._pairs.result.shards.towards(self._target)
        learn_dictionary(shards, folder / DICTIONARY, self._is_needed)
        return {"stride": dictionary_stride(shards, self._is_needed)}

    def load(self, folder: Path, manifest: Json) -> list[Path]:
        return list(folder.glob(DICTIONARY))
