"""One model whose weights are the mean of several checkpoints' (Junczys-Dowmunt et al. 2016)."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxnmt.errors import UserError
from jaxnmt.model_store import ModelFolder, open_alike
from jaxnmt.tokenize.dictionary import DICTIONARY


def average_models(paths: Sequence[Path], out: Path) -> ModelFolder:
    """Saves the mean of the models in `out`, and returns it."""
    first, *others = open_alike(paths)
    for other in others:
        if other.settings.shape != first.settings.shape:
            raise UserError(
                f"{first.path} and {other.path} differ in their `model` settings. "
                "Average the checkpoints of one run, or translate with both as an ensemble."
            )
    sums = first.read_weights()
    for other in others:
        sums = {name: sums[name] + x for name, x in other.read_weights().items() if name in sums}
    folder = ModelFolder(out, first.settings)
    means = {name: np.asarray(total / len(paths)) for name, total in sums.items()}
    folder.save(first.path, means, list(first.path.glob(DICTIONARY)))
    return folder
