"""Vaswani et al. (2017)'s attention, Section 3.2: over whole sentences, and a step at a time."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxnmt.models.dense import einsum
from jaxnmt.models.protocol import IMPOSSIBLE


class KeysValues(NamedTuple):
    keys: Float[Array, "batch heads entries size"]
    values: Float[Array, "batch heads entries size"]


def attend_all(
    queries: Float[Array, "batch time heads size"],
    keys: Float[Array, "batch src heads size"],
    values: Float[Array, "batch src heads size"],
    mask: Bool[Array, "batch src"] | None,
    bias: Float[Array, "heads time src"] | None = None,
) -> Float[Array, "batch time heads size"]:
    """Returns the contexts of scaled dot-product attention, for every position at once.

    With no mask it is causal: each position sees itself and those before it. A `bias` is added to
    the scores.
    """
    size = queries.shape[-1]
    seen = jnp.tri(keys.shape[1], dtype=bool) if mask is None else mask[:, None, None]
    scores = einsum("bthd,bshd->bhts", queries, keys, keys.dtype).astype(jnp.float32)
    weights = jax.nn.softmax(jnp.where(seen, _biased(scores * size**-0.5, bias), IMPOSSIBLE))
    return einsum("bhts,bshd->bthd", weights, values, values.dtype)


def attend(
    queries: Float[Array, "batch beam heads size"],
    source: KeysValues,
    mask: Bool[Array, "batch #beam entries"],
    bias: Float[Array, "batch heads #beam entries"] | None = None,
) -> tuple[Float[Array, "batch beam heads size"], Float[Array, "batch heads beam entries"]]:
    """Returns one step's contexts, and their attention weights.

    A sentence's beams share one copy of its keys and values.
    """
    keys, values = source
    scores = einsum("bkhd,bhsd->bhks", queries, keys, keys.dtype).astype(jnp.float32)
    scores = _biased(scores * keys.shape[-1] ** -0.5, bias)
    weights = jax.nn.softmax(jnp.where(mask[:, None], scores, IMPOSSIBLE))
    return einsum("bhks,bhsd->bhkd", weights, values, values.dtype).swapaxes(1, 2), weights


def _biased(scores: Array, bias: Array | None) -> Array:
    return scores if bias is None else scores + bias
