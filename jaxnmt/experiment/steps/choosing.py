"""The steps that name the model to use in a direction, and try it without the text rules."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from jaxnmt.config.sections import SearchConfig
from jaxnmt.errors import UserError
from jaxnmt.experiment.run_folder import RunFolder, holds_files
from jaxnmt.experiment.steps.base import Step
from jaxnmt.experiment.steps.data import Preparing
from jaxnmt.experiment.steps.training import System, model_of
from jaxnmt.experiment.steps.translating import Testing, search_for
from jaxnmt.metrics.scores import bleu_of, scorer_for
from jaxnmt.model_store import ModelFolder
from jaxnmt.runtime import progress
from jaxnmt.storage.files import write_lines
from jaxnmt.storage.manifests import RECIPE, Json, Stage, digest
from jaxnmt.tokenize.dictionary import DICTIONARY
from jaxnmt.translate.translator import Translator


class Choice(NamedTuple):
    """The chosen system's name, its copy, and each system's dev BLEU."""

    system: str
    path: Path
    dev_bleu: dict[str, float]


class Choosing(Step[Choice]):
    """Copies the system whose translation of dev, in `trials`, is best. Ties go to the first."""

    def __init__(
        self,
        folder: RunFolder,
        name: str,
        pairs: Preparing,
        systems: Mapping[str, System],
        trials: Mapping[str, Testing],
        search: SearchConfig,
    ) -> None:
        super().__init__(folder.stage("choice", name), [pairs, *systems.values(), *trials.values()])
        self._path, self._pairs, self._search = folder.model(name), pairs, search
        self._systems, self._trials = systems, trials

    def recipe(self) -> Json:
        files = (x for system in self._systems.values() for x in model_of(system).files)
        translations = json.dumps({name: trial.result for name, trial in self._trials.items()})
        return {
            "models": digest(*filter(Path.exists, files)),
            "translations": hashlib.sha256(translations.encode()).hexdigest(),
            "search": dataclasses.asdict(self._search),
            "prepared data": self._pairs.result.content,
        }

    def is_done(self) -> bool:
        manifest = self.stage.manifest()
        return manifest is not None and self._content() == manifest["content"]

    def _content(self) -> str | None:
        """A hash of the model in the copy's place, or None if no whole one is there."""
        try:
            (model := ModelFolder.open(self._path)).read_weights()
        except UserError:
            return None
        return model.content()

    def users_files(self) -> Path | None:
        if manifest := self.stage.manifest():
            is_users = self._content() not in (None, manifest["content"])
        else:
            is_users = holds_files(self._path) and not (self.stage.folder / RECIPE).exists()
        return self._path if is_users else super().users_files()

    def make(self, folder: Path) -> Json:
        target = model_of(next(iter(self._systems.values()))).settings.target
        scores = {x: _dev_bleu(self._pairs, target, y.result) for x, y in self._trials.items()}
        name = max(scores, key=scores.__getitem__)
        model = model_of(system := self._systems[name])
        search = search_for(system, self._search).with_text_rules()
        copy = ModelFolder(self._path, dataclasses.replace(model.settings, search=search))
        copy.save(model.path, model.read_weights(), list(model.path.glob(DICTIONARY)))
        return {"system": name, "dev_bleu": scores, "content": copy.content()}

    def load(self, folder: Path, manifest: Json) -> Choice:
        return Choice(manifest["system"], self._path, manifest["dev_bleu"])


class ScoringRaw(Step[float]):
    """Finds the chosen model's dev BLEU with the text rules off."""

    def __init__(self, stage: Stage, pairs: Preparing, choice: Choosing) -> None:
        super().__init__(stage, [pairs, choice])
        self._pairs, self._choice = pairs, choice

    def recipe(self) -> Json:
        return self._choice.recipe()

    def make(self, folder: Path) -> Json:
        model = ModelFolder.open(self._choice.result.path)
        (source, target), search = model.languages, model.settings.search.with_text_rules(False)
        with progress.task(f"Testing {folder.name}", None):
            translator = Translator.load(model.path, **dataclasses.asdict(search))
            lines = translator.translate(self._pairs.result.held_out("dev", source))
        write_lines(folder / f"output.{target}", lines)
        return {"bleu": _dev_bleu(self._pairs, target, lines)}

    def load(self, folder: Path, manifest: Json) -> float:
        return manifest["bleu"]


def _dev_bleu(pairs: Preparing, target: str, lines: list[str]) -> float:
    return bleu_of(scorer_for(*pairs.result.references("dev", target)).statistics(lines).sum(0))
