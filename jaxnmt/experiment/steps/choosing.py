"""The step that names the model to use in a direction."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from jaxnmt.errors import UserError
from jaxnmt.experiment.run_folder import RunFolder, holds_files
from jaxnmt.experiment.steps.base import Step
from jaxnmt.experiment.steps.data import Preparing
from jaxnmt.experiment.steps.training import System, model_of
from jaxnmt.experiment.steps.translating import Testing
from jaxnmt.inference.folder import ModelFolder
from jaxnmt.metrics.scores import bleu_of, scorer_for
from jaxnmt.storage.manifests import RECIPE, Json, digest
from jaxnmt.text.dictionary import DICTIONARY


class Choice(NamedTuple):
    """The chosen system's name, its copy, and each system's dev BLEU if there were several."""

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
    ) -> None:
        super().__init__(folder.stage("choice", name), [pairs, *systems.values(), *trials.values()])
        self._path, self._pairs, self._systems, self._trials = (
            folder.model(name),
            pairs,
            systems,
            trials,
        )

    def recipe(self) -> Json:
        files = (x for system in self._systems.values() for x in model_of(system).files)
        translations = json.dumps({name: trial.result for name, trial in self._trials.items()})
        return {
            "models": digest(*filter(Path.exists, files)),
            "translations": hashlib.sha256(translations.encode()).hexdigest(),
            "prepared data": self._pairs.result.content,
        }

    def is_done(self) -> bool:
        if not (manifest := self.stage.manifest()):
            return False
        try:
            copy = ModelFolder.open(self._path)
        except UserError:
            return False
        return copy.content() == model_of(self._systems[manifest["system"]]).content()

    def users_files(self) -> Path | None:
        is_users = holds_files(self._path) and not (self.stage.folder / RECIPE).exists()
        return self._path if is_users else super().users_files()

    def make(self, folder: Path) -> Json:
        scores = self._scores() if self._trials else {}
        name = max(self._systems, key=lambda name: scores.get(name, 0))
        model = model_of(self._systems[name])
        extras = list(model.path.glob(DICTIONARY))
        ModelFolder(self._path, model.settings).save(model.path, model.read_weights(), extras)
        return {"system": name, "dev_bleu": scores}

    def _scores(self) -> dict[str, float]:
        prepared = self._pairs.result
        target = model_of(next(iter(self._systems.values()))).settings.target
        references, others = (
            prepared.held_out("dev", target),
            prepared.other_references("dev", target),
        )
        scorer = scorer_for(references, prepared.tokenizers[target], others)
        return {
            name: bleu_of(scorer.statistics(x.result).sum(0)) for name, x in self._trials.items()
        }

    def load(self, folder: Path, manifest: Json) -> Choice:
        return Choice(manifest["system"], self._path, manifest["dev_bleu"])
