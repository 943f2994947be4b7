import pytest
from support import small_config

from jaxnmt.data.mixture import Mixture, Part
from jaxnmt.data.prepare import prepare
from jaxnmt.training.settings import choose_settings


@pytest.fixture(scope="module")
def mixture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("settings")
    return Mixture([Part(prepare(small_config(folder), folder / "run").shards)], 8, 1)


@pytest.mark.parametrize(
    ("override", "decay"),
    [
        ("model.architecture=luong_lstm", 0.2),
        ("model.architecture=bahdanau_gru", 0),
        ("model.preset=base", 0),
        ("training.optimizer=adadelta", 0),
        ("training.weight_decay=0", 0),
    ],
)
def test_only_the_tiny_lstm_with_adam_decays_by_default(mixture, tmp_path, override, decay):
    assert choose_settings(small_config(tmp_path, override), mixture).training.weight_decay == decay
