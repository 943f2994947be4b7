"""Cross-entropy that holds the logits of only a chunk of the batch's tokens at a time.

With a large vocabulary it may cover only a sample of the units, as in Jean et al. (2015).
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxnmt.batch import PAD, TAG
from jaxnmt.models.dense import Dense
from jaxnmt.models.random import uniform
from jaxnmt.runtime import parallel
from jaxnmt.runtime.devices import Device

Gradients = tuple[Dense, Array]  # With respect to the output layer, and to the features.


@functools.partial(jax.custom_vjp, nondiff_argnums=(3, 4))
def cross_entropy(
    layer: Dense,
    features: Float[Array, "tokens hidden"],
    targets: Int[Array, "tokens"],
    smoothing: float,
    device: Device,
) -> Float[Array, ""]:
    """Returns the label-smoothed loss of `layer(features)`, summed over all targets but PAD."""
    return _forward(layer, features, targets, smoothing, device)[0]


def _forward(
    layer: Dense, features: Array, targets: Array, smoothing: float, device: Device
) -> tuple[Array, Gradients]:
    """Returns the loss and its gradients, which are formed while each chunk's logits exist."""
    if device.loss_tokens >= len(targets):
        return _loss_and_gradients(layer, features, targets, smoothing)
    by_chunks = _over_real_tokens if device.free_loops else _over_all_positions
    loss, gradients = by_chunks(layer, features, targets, smoothing, device.loss_tokens)
    return loss, jax.tree.map(lambda x, like: x.astype(like.dtype), gradients, (layer, features))


def _over_all_positions(
    layer: Dense, features: Array, targets: Array, smoothing: float, chunk: int
) -> tuple[Array, Gradients]:
    """Takes even chunks, in a loop whose length is known when it is compiled."""
    count = -(-len(targets) // chunk)
    spare = -len(targets) % count
    rows = jnp.pad(features, ((0, spare), (0, 0))).reshape(count, -1, features.shape[-1])
    wanted = jnp.pad(targets, (0, spare), constant_values=PAD).reshape(count, -1)

    def add_chunk(sums: tuple[Array, Dense], part: tuple[Array, Array]) -> tuple[tuple, Array]:
        loss, (to_layer, to_rows) = _loss_and_gradients(layer, *part, smoothing)
        return jax.tree.map(jnp.add, sums, (loss, to_layer)), to_rows

    zeros = jax.tree.map(lambda x: jnp.zeros(x.shape), (jnp.zeros(()), layer))
    (loss, to_layer), to_rows = jax.lax.scan(add_chunk, zeros, (rows, wanted))
    return loss, (to_layer, to_rows.reshape(-1, features.shape[-1])[: len(targets)])


def _over_real_tokens(
    layer: Dense, features: Array, targets: Array, smoothing: float, chunk: int
) -> tuple[Array, Gradients]:
    """Computes no logits for padding, in a loop whose length depends on the batch."""
    is_real = targets != PAD
    size = -(-len(targets) // chunk) * chunk
    (real_rows,) = jnp.nonzero(is_real, size=size, fill_value=len(targets))

    def add_chunk(index: Array, sums: tuple[Array, Gradients]) -> tuple[Array, Gradients]:
        total, (layer_total, to_features) = sums
        rows = jax.lax.dynamic_slice_in_dim(real_rows, index * chunk, chunk)
        wanted = targets.at[rows].get(mode="fill", fill_value=PAD)
        loss, (to_layer, to_rows) = _loss_and_gradients(layer, features[rows], wanted, smoothing)
        total, layer_total = jax.tree.map(jnp.add, (total, layer_total), (loss, to_layer))
        return total, (layer_total, to_features.at[rows].set(to_rows))

    zeros = jax.tree.map(lambda x: jnp.zeros(x.shape), (jnp.zeros(()), (layer, features)))
    return jax.lax.fori_loop(0, -(-is_real.sum() // chunk), add_chunk, zeros)


def _loss_and_gradients(
    layer: Dense, features: Array, targets: Array, smoothing: float
) -> tuple[Array, Gradients]:
    stored, pull_back = jax.vjp(lambda layer, x: layer(x), layer, features)
    logits = stored.astype(jnp.float32)
    normaliser = jax.nn.logsumexp(logits, axis=-1, keepdims=True)
    target_logits = jnp.take_along_axis(stored, targets[:, None], -1).astype(jnp.float32)
    expected = (1 - smoothing) * target_logits
    if smoothing:
        expected += smoothing * logits.mean(-1, keepdims=True)
    is_real, units = targets[:, None] != PAD, logits.shape[-1]
    wanted = jnp.where(jnp.arange(units) == targets[:, None], 1 - smoothing, 0) + smoothing / units
    gradient = jnp.where(is_real, jnp.exp(logits - normaliser) - wanted, 0).astype(stored.dtype)
    return jnp.where(is_real, normaliser - expected, 0).sum(), pull_back(gradient)


def _backward(
    smoothing: float, device: Device, gradients: Gradients, factor: Array
) -> tuple[Dense, Array, None]:
    to_layer, to_features = jax.tree.map(lambda x: (x * factor).astype(x.dtype), gradients)
    return to_layer, to_features, None


cross_entropy.defvjp(_forward, _backward)


def sample_vocabulary(
    targets: Int[Array, "..."], units: int, size: int, seed: Array, step: Array
) -> Int[Array, "size"]:
    """Draws `size` sorted ids: the reserved ones, every device's targets, and others.

    Jean et al. take the others from the neighbouring text. Here they are drawn as if it followed
    Zipf's law, which needs no pass over the corpus: a unit's id is its rank by frequency.
    """
    needed = (jnp.arange(units) <= TAG).at[targets].set(True)
    needed = parallel.summed(needed.astype(jnp.int32)) > 0
    ranks = jnp.arange(units)
    first_seen = -jnp.log1p(-uniform(2, seed, step, ranks)) * ranks
    return jnp.sort(jax.lax.top_k(jnp.where(needed, 1, -first_seen), size)[1])
