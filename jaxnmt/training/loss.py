"""Cross-entropy that never holds a batch's logits, and computes none for padding."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxnmt.batch import PAD
from jaxnmt.models.dense import Dense


@functools.partial(jax.custom_vjp, nondiff_argnums=(3, 4))
def cross_entropy(
    layer: Dense,
    features: Float[Array, "tokens hidden"],
    targets: Int[Array, "tokens"],
    smoothing: float,
    chunk: int | None,
) -> Float[Array, ""]:
    """The summed, label-smoothed loss of `layer(features)`, `chunk` real tokens at a time."""
    return _forward(layer, features, targets, smoothing, chunk)[0]


def _forward(
    layer: Dense, features: Array, targets: Array, smoothing: float, chunk: int | None
) -> tuple[Array, tuple[Dense, Array]]:
    """The gradients are formed here too, while each chunk's logits are at hand."""
    if chunk is None or chunk >= len(targets):
        return _loss_and_gradients(layer, features, targets, smoothing)
    is_real = targets != PAD
    size = -(-len(targets) // chunk) * chunk
    (real_rows,) = jnp.nonzero(is_real, size=size, fill_value=len(targets))

    def add_chunk(index: Array, sums: tuple[Array, Dense, Array]) -> tuple[Array, Dense, Array]:
        rows = jax.lax.dynamic_slice_in_dim(real_rows, index * chunk, chunk)
        wanted = targets.at[rows].get(mode="fill", fill_value=PAD)
        loss, (to_layer, to_rows) = _loss_and_gradients(layer, features[rows], wanted, smoothing)
        return (
            sums[0] + loss,
            jax.tree.map(jnp.add, sums[1], to_layer),
            sums[2].at[rows].set(to_rows),
        )

    zeros = jax.tree.map(lambda x: jnp.zeros(x.shape), (jnp.zeros(()), layer, features))
    loss, to_layer, to_features = jax.lax.fori_loop(0, -(-is_real.sum() // chunk), add_chunk, zeros)
    return loss, (jax.tree.map(lambda x, like: x.astype(like.dtype), to_layer, layer), to_features)


def _loss_and_gradients(
    layer: Dense, features: Array, targets: Array, smoothing: float
) -> tuple[Array, tuple[Dense, Array]]:
    logits, pull_back = jax.vjp(lambda layer, x: layer(x), layer, features)
    normaliser = jax.nn.logsumexp(logits, axis=-1, keepdims=True)
    expected = (1 - smoothing) * jnp.take_along_axis(logits, targets[:, None], axis=-1)
    if smoothing:
        expected += smoothing * logits.mean(-1, keepdims=True)
    is_real, units = targets[:, None] != PAD, logits.shape[-1]
    wanted = jnp.where(jnp.arange(units) == targets[:, None], 1 - smoothing, 0) + smoothing / units
    gradient = jnp.where(is_real, jnp.exp(logits - normaliser) - wanted, 0)
    return jnp.where(is_real, normaliser - expected, 0).sum(), pull_back(gradient)


def _backward(
    smoothing: float, chunk: int | None, gradients: tuple[Dense, Array], factor: Array
) -> tuple[Dense, Array, None]:
    to_layer, to_features = jax.tree.map(lambda x: (x * factor).astype(x.dtype), gradients)
    return to_layer, to_features, None


cross_entropy.defvjp(_forward, _backward)
