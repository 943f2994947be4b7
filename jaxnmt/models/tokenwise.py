"""Two ways to apply a layer that treats each position alone: to all of them, or to real ones."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

# It is called with a function and its `[batch, length, ...]` arrays, and returns what that does.
Tokenwise = Callable[..., Any]


def everywhere(function: Callable[..., Any], *arrays: Array) -> Any:
    """Applies the function to whole arrays, padding included."""
    return function(*arrays)


def on_real_tokens(mask: Bool[Array, "batch length"], chunk: int) -> Tokenwise:
    """Returns a way that takes `chunk` real positions at a time, and gives zeros for padding.

    Its loop's length depends on the mask, so it has no gradient.
    """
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
