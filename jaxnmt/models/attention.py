"""Luong et al. (2015)'s global attention. The source has no beam axis, so beams share one copy."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float


def scores(
    keys: Float[Array, "batch src hidden"], query: Float[Array, "... batch beam hidden"]
) -> Float[Array, "... batch beam src"]:
    """The "general" score of their Section 3.1, where `keys` is W_a h_s."""
    return jnp.einsum("...bkh,bsh->...bks", query, keys)


def weights(
    scores: Float[Array, "batch beam src"], mask: Bool[Array, "batch src"]
) -> Float[Array, "batch beam src"]:
    # The floor is finite, or a row of nothing but padding would be NaN.
    return jax.nn.softmax(jnp.where(mask[:, None], scores, -1e30))


def context(
    values: Float[Array, "batch src hidden"], weights: Float[Array, "... batch beam src"]
) -> Float[Array, "... batch beam hidden"]:
    return jnp.einsum("...bks,bsh->...bkh", weights, values)
