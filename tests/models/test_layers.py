import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from jaxnmt.models.dense import Dense, einsum
from jaxnmt.models.random import Dropout
from jaxnmt.models.recurrent import gru, lstm
from jaxnmt.models.scan import scan
from jaxnmt.runtime.devices import CPU

RNG = np.random.default_rng(0)


def normal(*shape):
    return jnp.asarray(RNG.normal(size=shape), jnp.float32)


@pytest.mark.slow
def test_the_gru_equals_flaxs_on_the_same_weights():
    theirs = nnx.GRUCell(3, 4, rngs=nnx.Rngs(0), bias_init=jax.random.normal)
    x, hidden = normal(2, 3), normal(2, 4)
    ours = gru(theirs.dense_i(x), hidden @ theirs.dense_h.kernel[...], hidden)
    np.testing.assert_allclose(ours, theirs(hidden, x)[0], atol=1e-6)


def test_the_lstm_equals_flaxs_on_the_same_weights():
    theirs = nnx.OptimizedLSTMCell(3, 4, rngs=nnx.Rngs(0), bias_init=jax.random.normal)
    kernel = jnp.concatenate([theirs.dense_i.kernel[...], theirs.dense_h.kernel[...]])
    x, cell, hidden = normal(2, 3), normal(2, 4), normal(2, 4)
    gates = Dense(kernel, theirs.dense_h.bias[...])(jnp.concatenate([x, hidden], -1))
    np.testing.assert_allclose(lstm(gates, cell), theirs((cell, hidden), x)[0], atol=1e-6)


@pytest.mark.parametrize("unroll", [1, 2])
@pytest.mark.slow
def test_gradients_formed_after_the_scan_equal_plain_autodiff(unroll):
    def step(layers, state, x):
        state = jnp.tanh(layers["second"](jnp.sin(layers["first"](state) + x)))
        return state, state * x

    def plain(step, layers, state, inputs, unroll):
        return jax.lax.scan(lambda state, x: step(layers, state, x), state, inputs)

    def gradients(scan):
        def loss(*arguments):
            last, outputs = scan(step, *arguments, unroll)
            return (last**2).sum() + outputs.sum()

        return jax.tree.leaves(jax.jit(jax.grad(loss, (0, 1, 2)))(*arguments))

    layers = {"first": Dense(normal(4, 4), normal(4)), "second": Dense(normal(4, 4))}
    arguments = layers, normal(2, 4), normal(5, 2, 4)
    for ours, expected in zip(gradients(scan), gradients(plain), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("precision", "error"), [("float32", 1e-5), ("bfloat16", 0.1), ("int8", 0.2)]
)
def test_a_layer_at_any_precision_is_the_plain_product(precision, error):
    kernel, bias, x = normal(32, 8), normal(8), jnp.tanh(normal(5, 32))
    layer = Dense(kernel, bias).at_precision(precision, CPU)
    assert layer.kernel[...].dtype == precision
    np.testing.assert_allclose(layer(x), np.asarray(x) @ np.asarray(kernel) + bias, atol=error)


def test_a_bfloat16_layer_transposes_nothing_forwards_or_backwards():
    """On a CPU, XLA multiplies in float32 after a bfloat16 transpose."""
    layer = Dense(normal(4, 3)).at_precision("bfloat16", CPU)
    gradients = jax.jit(jax.grad(lambda layer, x: jnp.sin(layer(x)).sum(), (0, 1)))
    program = gradients.lower(layer, normal(5, 4)).as_text()
    assert program.count("stablehlo.dot_general") == 3
    assert "stablehlo.transpose" not in program


def test_einsums_gradients_equal_plain_autodiffs_over_leading_axes():
    def gradients(product):
        return jax.grad(lambda *x: jnp.sin(product("...bkh,bsh->...bks", *x)).sum(), (0, 1))(x, y)

    x, y = normal(6, 2, 3, 4), normal(2, 5, 4)
    for ours, expected in zip(gradients(einsum), gradients(jnp.einsum), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-5)


@pytest.mark.slow
def test_dropout_has_its_rate_and_is_independent_across_sites_steps_and_axes():
    def mask(step=0, site="a"):
        return np.asarray(Dropout.at_step(1, step, jnp.arange(40), 0.3).mask((50, 40, 64), site))

    first = mask()
    assert (first == 0).mean() == pytest.approx(0.3, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.01)
    for other in (mask(step=1), mask(site="b"), *(np.roll(first, 1, axis) for axis in range(3))):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.015
