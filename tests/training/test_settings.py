import dataclasses
from types import SimpleNamespace

import pytest
from support import prepare, small_config

from jaxnmt.data.mixture import Mixture, Part
from jaxnmt.experiment.steps.training import SharedBatch
from jaxnmt.runtime import devices
from jaxnmt.runtime.devices import ACCELERATOR, CPU, device_for
from jaxnmt.training.settings import choose_settings, suited_batch_size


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
    chosen = choose_settings(small_config(tmp_path, override), mixture, CPU, 128)
    assert chosen.training.weight_decay == decay


H100, T4 = device_for("gpu", "9.0", 60 * 2**30), device_for("gpu", "7.5", 11 * 2**30)


def corpus(pairs, run):
    """Stands in for so many prepared pairs, with 32,000 units."""
    segmenter = SimpleNamespace(load=lambda: SimpleNamespace(vocabulary=range(32_000)))
    return SimpleNamespace(
        folder=run / "prepared", shards=range(pairs), segmenters={"en": segmenter}
    )


@pytest.mark.parametrize(
    ("architecture", "pairs", "device", "count", "expected"),
    [
        ("luong_lstm", 4_000_000, CPU, 1, 128),
        ("luong_lstm", 5_000, CPU, 1, 64),
        ("luong_lstm", 5_000, H100, 8, 64),
        ("luong_lstm", 21_000, H100, 8, 128),
        ("luong_lstm", 94_000, H100, 1, 512),
        ("luong_lstm", 920_000, H100, 1, 1024),
        ("transformer", 4_000_000, H100, 1, 1024),
        ("transformer", 4_000_000, H100, 8, 4096),
        ("transformer", 4_000_000, T4, 1, 128),
    ],
)
def test_the_batch_grows_with_the_corpus_as_far_as_the_devices_gain_and_hold_it(
    tmp_path, architecture, pairs, device, count, expected
):
    config = small_config(tmp_path, model={"architecture": architecture})
    assert suited_batch_size(config, corpus(pairs, tmp_path), device, count) == expected


@pytest.mark.parametrize(
    ("sentences", "suited", "rate", "warmup"),
    [
        (128, 128, 0.003, 0),
        (512, 128, 0.003, 0),
        (256, 512, 0.00424, 400),
        (4096, 4096, 0.006, 400),
    ],
)
def test_the_rate_rises_with_a_batch_that_the_device_calls_for(
    mixture, tmp_path, sentences, suited, rate, warmup
):
    config, larger = (
        small_config(tmp_path, training={}),
        dataclasses.replace(mixture, batch_size=sentences),
    )
    chosen = choose_settings(config, larger, ACCELERATOR, suited).training
    assert (chosen.batch_size, chosen.learning_rate, chosen.warmup_steps) == (
        sentences,
        rate,
        warmup,
    )


def test_compared_systems_share_the_batch_that_suits_all_until_one_has_trained(
    tmp_path, monkeypatch
):
    def size(*systems, kept=()):
        batch = SharedBatch()
        batch.systems, batch.kept = systems, kept
        return batch.size

    monkeypatch.setattr(devices, "local_device", lambda: H100)
    base, big = (
        SimpleNamespace(
            config=small_config(tmp_path, model={"architecture": "transformer", "preset": name}),
            pairs=SimpleNamespace(result=corpus(4_000_000, tmp_path)),
            stored=SimpleNamespace(auto_batch_size=256),
            is_begun=True,
        )
        for name in ("base", "big")
    )
    assert (size(base), size(base, big)) == (1024, 512)
    assert size(base, big, kept=[big]) == 256
