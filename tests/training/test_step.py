import dataclasses
import os
import subprocess
import sys

import jax
import numpy as np
import optax
import pytest
from support import ROOT, SIZES, random_model, random_sentences

from jaxnmt.batch import PAD, Batch, Sentences
from jaxnmt.config.resolve import ResolvedTraining, resolve_model
from jaxnmt.config.sections import ModelConfig
from jaxnmt.models.architectures import named_arrays
from jaxnmt.models.dense import Dense
from jaxnmt.runtime.devices import ACCELERATOR, CPU
from jaxnmt.tokenize.units import Vocabulary
from jaxnmt.training.loss import cross_entropy
from jaxnmt.training.ngrams import Ngrams
from jaxnmt.training.step import StepInputs, TrainState, _update, make_train_step, scale_by_adadelta

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("smoothing", "device", "chunk"), [(0.0, CPU, 14), (0.1, CPU, 4), (0.1, ACCELERATOR, 4)]
)
def test_the_chunked_loss_and_its_gradients_equal_optaxs(smoothing, device, chunk):
    device = dataclasses.replace(device, loss_tokens=chunk)
    rng = np.random.default_rng(0)
    kernel, bias, x = (jax.numpy.array(rng.normal(size=n)) for n in ((6, 9), 9, (14, 6)))
    targets = jax.numpy.array([5, PAD, 6, 8, 8, PAD, PAD, 3, 7, 5, 6, 6, PAD, 3])

    def plain(kernel, bias, x):
        labels = optax.smooth_labels(jax.nn.one_hot(targets, 9), smoothing)
        return 2 * (optax.softmax_cross_entropy(x @ kernel + bias, labels) * (targets != PAD)).sum()

    def ours(kernel, bias, x):
        return 2 * cross_entropy(Dense(kernel, bias), x, targets, smoothing, device)

    found, expected = (
        jax.jit(jax.value_and_grad(f, (0, 1, 2)))(kernel, bias, x) for f in (ours, plain)
    )
    for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5)


def test_adadelta_over_a_sample_moves_only_the_sampled_units_by_its_first_step():
    config = ResolvedTraining(
        optimizer="adadelta", sampled_vocabulary=20, batch_size=2, clip_norm=0
    )
    model = random_model(layers=1, tie_embeddings="none")
    before = np.array(model.output.bias[...])
    batch = Batch(*(Sentences.from_lists(x).pad(2, 3) for x in ([[5], [6, 7]], [[79, 60], [71]])))
    inputs = StepInputs(np.int32(0), np.int32(1), np.float32(1))
    state, _ = make_train_step(resolve_model(ModelConfig()), config, CPU)(
        TrainState.create(model, config), batch, inputs
    )
    change = np.array(state.model.output.bias[...]) - before
    assert np.count_nonzero(change) == 20
    # With empty accumulators, a large gradient moves a weight by the root of eps / (1 - rho).
    np.testing.assert_allclose(change[[79, 60, 71]], (1e-6 / 0.05) ** 0.5, rtol=0.01)


def test_adadelta_equals_optaxs():
    def steps(optimizer):
        gradients = np.random.default_rng(0).normal(size=(4, 6)).astype(np.float32)
        start = optimizer.init(gradients[0])
        return jax.lax.scan(lambda state, g: optimizer.update(g, state)[::-1], start, gradients)[1]

    expected = steps(optax.scale_by_adadelta(rho=0.95, eps=1e-6))
    np.testing.assert_allclose(steps(scale_by_adadelta()), expected, rtol=1e-5)


@pytest.mark.parametrize("frozen", [False, True])
def test_weight_decay_shrinks_by_the_rate_all_but_biases_and_what_is_frozen(frozen):
    config = ResolvedTraining(weight_decay=0.5, freeze_embeddings=frozen)
    state = TrainState.create(jax.tree.map(np.ones_like, random_model(layers=1)), config)
    no_gradients = jax.tree.map(np.zeros_like, state.model)
    inputs = StepInputs(np.int32(0), np.int32(1), np.float32(0.25))
    after = named_arrays(jax.jit(_update, static_argnums=3)(state, no_gradients, inputs, config)[0])
    for name, weights in after.items():
        is_kept = name.endswith("bias") or (frozen and name.startswith("embeddings/"))
        assert np.unique(weights).tolist() == [1 if is_kept else 0.875], name


def test_adapters_change_each_inner_kernel_by_their_rank_and_nothing_else():
    config, model = ResolvedTraining(lora_rank=2), random_model(layers=1, tie_embeddings="none")
    before, losses = jax.tree.map(np.array, named_arrays(model)), []
    state = TrainState.create(model, config)
    np.testing.assert_equal(jax.device_get(named_arrays(state.eval_model)), before)
    step = make_train_step(resolve_model(ModelConfig(dropout=0, word_dropout=0)), config, CPU)
    batch = Batch(*(Sentences.from_lists(random_sentences([4, 5], x)).pad(2, 6) for x in SIZES))
    for n in range(10):
        state, loss = step(state, batch, StepInputs(np.int32(n), np.int32(1), np.float32(0.003)))
        losses.append(loss)
    assert losses[-1] < losses[0]
    for name, after in named_arrays(state.eval_model).items():
        rank = np.linalg.matrix_rank(np.atleast_2d(after - before[name]), 1e-5)
        assert rank == (2 if name.endswith("kernel") and name != "output/kernel" else 0), name


def test_a_shape_that_was_compiled_ahead_is_not_compiled_by_its_first_step(caplog):
    config, inputs = ResolvedTraining(), StepInputs(np.int32(0), np.int32(1), np.float32(0.1))
    state = TrainState.create(random_model(layers=1, architecture="transformer"), config)
    step = make_train_step(resolve_model(ModelConfig()), config, CPU)
    batches = [Batch(*[np.full((2, length), 5, np.int32)] * 2) for length in (3, 4)]
    with jax.log_compiles():
        assert len(list(step.compile(state, batches, inputs))) == 2
        assert caplog.text.count("Compiling") == 2
        caplog.clear()
        for batch in batches:
            state, _ = step(state, batch, inputs)
    assert "ompil" not in caplog.text


def three_steps(accumulation=1):
    """Without clipping, so that Adam's moments show a gradient's scale."""
    config = ResolvedTraining(
        precision="float32",
        clip_norm=0,
        batch_size=5,
        sampled_vocabulary=50,
        accumulation=accumulation,
    )
    step = make_train_step(resolve_model(ModelConfig(dropout=0.3, word_dropout=0.1)), config, CPU)
    model, units = random_model(layers=1), (Vocabulary(map(str, range(x))) for x in SIZES)
    state, losses = TrainState.create(model, config, Ngrams.of(model, *units)), []
    for n in range(3):
        sides = (Sentences.from_lists(random_sentences([1, 2, 6, 5, 6], x, n)) for x in SIZES)
        batch = Batch(*(side.pad(5, 7) for side in sides))
        state, loss = step(state, batch, StepInputs(np.int32(n), np.int32(1), np.float32(1e-3)))
        losses.append(loss)
    return {"losses": np.array(losses), **jax.device_get(named_arrays(state))}


@pytest.fixture(scope="module")
def on_one_device():
    return three_steps()


@pytest.mark.parametrize("devices", [2, 8])
def test_several_devices_equal_one_dropout_included(tmp_path, on_one_device, devices):
    """Two devices also take their rows in two pieces."""
    variables = {"JAX_NUM_CPU_DEVICES": str(devices), "PYTHONPATH": str(ROOT / "tests")}
    subprocess.run(
        [sys.executable, __file__, tmp_path / "s"], env=os.environ | variables, check=True
    )
    several = np.load(tmp_path / "s.npz")
    assert several["devices"] == devices
    for name, expected in on_one_device.items():
        np.testing.assert_allclose(several[name], expected, rtol=1e-3, atol=1e-6, err_msg=name)


if __name__ == "__main__":
    devices = jax.local_device_count()
    np.savez(sys.argv[1], devices=devices, **three_steps(accumulation=2 if devices == 2 else 1))
