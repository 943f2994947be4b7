import numpy as np
from support import STORED_MODEL

from jaxnmt.inference.folder import ModelFolder
from jaxnmt.training.last import LastModels


def test_only_this_runs_last_whole_models_stay(tmp_path):
    last, settings = LastModels(tmp_path, 2), ModelFolder.open(STORED_MODEL).settings

    def add(*steps):
        for step in steps:
            last.add(step, settings, STORED_MODEL, {"a": np.zeros(1)}, [])
        return sorted(int(path.name) for path in tmp_path.iterdir())

    (tmp_path / "5").mkdir()  # As a kill leaves one.
    assert add(9, 10, 11) == [10, 11]
    assert LastModels(tmp_path, 1).paths == [tmp_path / "11"]
    last.drop_after(0)
    assert add(1) == [1]
