"""Applying a function to each position of a batch alone, which lets padding be skipped."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

# Called with a function that treats each position alone, and with its `[batch, length, ...]`
# arrays, it returns what that function does. It may skip the padding.
Tokenwise = Callable[..., Any]


def everywhere(function: Callable[..., Any], *arrays: Array) -> Any:
    """Applies the function to whole arrays, padding included."""
    return function(*arrays)


def on_real_tokens(mask: Bool[Array, "batch length"], chunk: int) -> Tokenwise:
    """Returns a `Tokenwise` that takes `chunk` real positions at a time. Padding gets zeros.

    Its loop's length depends on the mask, so it has no gradient.
    """
    if not 0 < chunk < mask.size:
        return everywhere
    (real,) = jnp.nonzero(mask.ravel(), size=mask.size + -mask.size % chunk, fill_value=mask.size)

    def apply(function: Callable[..., Any], *arrays: Array) -> Any:
        flat = [x.reshape(mask.size, *x.shape[2:]) for x in arrays]

        def add_chunk(index: Array, results: Any) -> Any:
            rows = jax.lax.dynamic_slice_in_dim(real, index * chunk, chunk)
            found = function(*(x.at[rows].get(mode="clip") for x in flat))
            return jax.tree.map(lambda x, new: x.at[rows].set(new, mode="drop"), results, found)

        zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(function, *flat))
        results = jax.lax.fori_loop(0, -(-mask.sum() // chunk), add_chunk, zeros)
        return jax.tree.map(lambda x: x.reshape(*mask.shape, *x.shape[1:]), results)

    return apply
