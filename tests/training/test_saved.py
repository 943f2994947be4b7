import copy

import numpy as np
from support import STORED_MODEL

from jaxnmt.model_store import ModelFolder
from jaxnmt.training.history import History
from jaxnmt.training.saved import SavedModels


def test_the_last_whole_models_stay_and_rewinding_brings_back_the_best_before(tmp_path):
    best = ModelFolder(tmp_path / "best", ModelFolder.open(STORED_MODEL).settings)
    models, history = SavedModels(best, tmp_path / "last", 2, tmp_path, STORED_MODEL), History()

    def validate(step, bleu):
        history.step = step
        history.record(bleu)
        models.add({"step": np.array([step])}, history)

    def saved():
        return best.read_weights()["step"][0], sorted(x.name for x in models.folder.iterdir())

    (tmp_path / "last/5").mkdir(parents=True)  # As a kill leaves one.
    validate(10, 2.0)
    validate(20, 1.0)
    checkpoint = copy.deepcopy(history)
    validate(25, 3.0)
    assert saved() == (25, ["20", "25"])
    models.rewind(checkpoint)
    assert saved() == (10, ["20"])
