import pytest

from jaxnmt.stages import Stage


@pytest.mark.parametrize(
    ("later", "changed"),
    [
        ({"training": {"optimizer": "adam"}, "dictionary": None, "noise": [0.0, 0.0]}, []),
        ({"training": {"optimizer": "adadelta"}}, ["training.optimizer"]),
        ({"dictionary": "hash", "noise": [0.0, 0.1]}, ["dictionary", "noise"]),
    ],
)
def test_a_key_that_an_older_folder_lacks_had_its_default(tmp_path, later, changed):
    Stage(tmp_path, "training", {"training": {}}).begin()
    assert Stage(tmp_path, "training", later).changes() == changed
