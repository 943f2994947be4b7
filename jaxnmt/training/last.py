"""A run's last validated models, kept as model folders for ensembles and averages."""

import dataclasses
import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from jaxnmt.inference.folder import ModelFolder, ModelSettings
from jaxnmt.stages import MANIFEST


@dataclasses.dataclass(frozen=True)
class LastModels:
    folder: Path
    count: int

    @property
    def paths(self) -> list[Path]:
        """Oldest first. Each is named by its step."""
        whole = [each.parent for each in self.folder.glob(f"*/{MANIFEST}")]
        return sorted((x for x in whole if x.name.isdecimal()), key=lambda x: int(x.name))

    def add(
        self,
        step: int,
        settings: ModelSettings,
        segmenters: Path,
        weights: Mapping[str, np.ndarray],
    ) -> None:
        if self.count:
            ModelFolder(self.folder / str(step), settings).save(segmenters, weights)
            for old in self.paths[: -self.count]:
                (old / MANIFEST).unlink()
                shutil.rmtree(old)
