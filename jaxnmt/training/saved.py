"""The models that a system's training leaves: the best, and the last few for ensembles."""

import dataclasses
import logging
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from jaxnmt.errors import UserError
from jaxnmt.model_store import WEIGHTS, ModelFolder, restore_sealed_files
from jaxnmt.storage.files import replacing
from jaxnmt.storage.manifests import MANIFEST
from jaxnmt.training.history import History

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class SavedModels:
    """`folder` holds the last `count` models, each named by its step.

    Each gets the codes and vocabularies in `segmenters`, and the files `extras`. A best model that
    is replaced stays in `work` until a checkpoint knows of its successor.
    """

    best: ModelFolder
    folder: Path
    count: int
    work: Path
    segmenters: Path
    extras: Sequence[Path] = ()

    @property
    def last(self) -> list[Path]:
        """The last whole models, oldest first."""
        whole = [path for path in self._numbered() if (path / MANIFEST).exists()]
        return whole[-self.count :] if self.count else []

    def add(self, weights: Mapping[str, np.ndarray], history: History) -> None:
        """Saves the model that `history` has just validated, also as the best if it is that."""
        if self.count and history.step:
            latest = ModelFolder(self.folder / str(history.step), self.best.settings)
            latest.save(self.segmenters, weights, self.extras)
            self._keep_only(self.last)
        if history.best.step == history.step:
            earlier = History(validations=history.validations[:-1])
            if earlier.validations and (self.best.path / WEIGHTS).exists():
                with replacing(self._former(earlier)) as scratch:
                    shutil.copyfile(self.best.path / WEIGHTS, scratch)
            self.best.save(self.segmenters, weights, self.extras)

    def rewind(self, history: History) -> None:
        """Undoes any validation that a checkpoint's `history` does not know of."""
        steps = [each.step for each in history.validations]
        self._keep_only([path for path in self._numbered() if int(path.name) in steps])
        for former in list(self.work.glob("best-*.safetensors")):
            is_best = steps and former == self._former(history) and self.best.path.exists()
            former.replace(self.best.path / WEIGHTS) if is_best else former.unlink()

    def best_whole(self, history: History) -> ModelFolder:
        """Returns the best model or, if that is damaged, the best of the last ones that is not."""
        scores = {str(each.step): each.bleu for each in history.validations}
        damage = []
        for path in [self.best.path, *sorted(self.last, key=lambda x: -scores.get(x.name, 0))]:
            try:
                ModelFolder.open(path).read_weights()
            except UserError as error:
                damage.append(error)
            else:
                return ModelFolder(path, self.best.settings)
        raise damage[0]

    def refresh(self, history: History) -> None:
        """Repairs the best model, then updates each model's dictionary and search settings."""
        restore_sealed_files([self.best.path, *self.last])  # Those cost the best model no weights.
        if (whole := self.best_whole(history)) != self.best:
            log.warning("%s is damaged. %s takes its place.", self.best.path, whole.path)
            self.best.save(whole.path, whole.read_weights(), [])
        for path in [self.best.path, *self.last]:
            ModelFolder(path, self.best.settings).update(self.extras)

    def _former(self, history: History) -> Path:
        return self.work / f"best-{history.best.step}.safetensors"

    def _numbered(self) -> list[Path]:
        found = (path for path in self.folder.glob("*") if path.name.isdecimal())
        return sorted(found, key=lambda path: int(path.name))

    def _keep_only(self, kept: Sequence[Path]) -> None:
        for path in set(self._numbered()) - set(kept):
            (path / MANIFEST).unlink(missing_ok=True)
            shutil.rmtree(path)
