"""The models that a system's training leaves: the best, and the last few for ensembles."""

import dataclasses
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from jaxnmt.model_store import WEIGHTS, ModelFolder
from jaxnmt.storage.files import replacing
from jaxnmt.storage.manifests import MANIFEST
from jaxnmt.training.history import History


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

    def update(self) -> None:
        """Gives each saved model the files `extras`, and the `search` settings of `best`."""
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
