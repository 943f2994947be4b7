"""Picking next tokens with few passes over the logits.

The vocabulary is cut into blocks. A choice is made among the blocks and then inside the winners,
and only what is chosen is normalised.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxnmt.batch import EOS, TAG

BLOCK = 64
FIRST_UNIT = TAG + 1  # Of the ids below this, only EOS is ever written.
IMPOSSIBLE = -1e30  # Finite, so that sums and differences of it are never NaN.


class Candidates(NamedTuple):
    units: Float[Array, "batch beam blocks block"]
    maxima: Float[Array, "batch beam blocks"]
    end: Float[Array, "batch beam"]
    normaliser: Float[Array, "batch beam"]

    @classmethod
    def of(cls, logits: Float[Array, "batch beam vocab"]) -> "Candidates":
        special, units = logits[..., :FIRST_UNIT], logits[..., FIRST_UNIT:]
        padding = ((0, 0), (0, 0), (0, -units.shape[-1] % BLOCK))
        units = jnp.pad(units, padding, constant_values=IMPOSSIBLE)
        units = units.reshape(*logits.shape[:2], -1, BLOCK)
        maxima = units.max(-1)
        # Given `maxima.max` directly, XLA would make a second pass over all the logits.
        top = jnp.maximum(maxima, special.max(-1, keepdims=True)).max(-1)
        total = jnp.exp(units - top[..., None, None]).sum((-2, -1))
        total += jnp.exp(special - top[..., None]).sum(-1)
        return cls(units, maxima, special[..., EOS], top + jnp.log(total))

    def best(
        self, scores: Float[Array, "batch beam"], k: int
    ) -> tuple[Float[Array, "batch k"], Int[Array, "batch k"], Int[Array, "batch k"]]:
        """The k likeliest extensions by a unit, as their log-probabilities, beams and units.

        They all lie in the k blocks with the highest maxima.
        """
        batch, beam, blocks = self.maxima.shape
        offsets = scores - self.normaliser
        by_block = (self.maxima + offsets[..., None]).reshape(batch, -1)
        _, chosen = top_k(by_block, min(k, beam * blocks))
        inside = pick(self.units.reshape(batch, -1, BLOCK), chosen)
        inside += pick(offsets, chosen // blocks)[..., None]
        values, places = top_k(inside.reshape(batch, -1), k)
        block = pick(chosen, places // BLOCK)
        return values, block // blocks, FIRST_UNIT + block % blocks * BLOCK + places % BLOCK

    def sample(
        self, uniform: Float[Array, "batch 2"], temperature: float, may_end: Bool[Array, "batch"]
    ) -> tuple[Float[Array, "batch"], Int[Array, "batch"]]:
        """Draws for a beam of one by inverting the CDF. Gives log-probabilities and tokens."""
        units, end = self.units[:, 0], jnp.where(may_end, self.end[:, 0], IMPOSSIBLE)
        top = jnp.maximum(self.maxima[:, 0].max(-1), end)
        masses = jnp.exp((units - top[:, None, None]) / temperature).sum(-1)
        end_mass = jnp.exp((end - top) / temperature)
        block = _invert(jnp.concatenate([masses, end_mass[:, None]], -1), uniform[:, 0])
        ends = block == masses.shape[-1]
        inside = pick(units, jnp.where(ends, 0, block)[:, None])[:, 0]
        place = _invert(
            jnp.exp((inside - inside.max(-1, keepdims=True)) / temperature), uniform[:, 1]
        )
        logit = jnp.where(ends, end, pick(inside, place[:, None])[:, 0])
        return logit - self.normaliser[:, 0], jnp.where(
            ends, EOS, FIRST_UNIT + block * BLOCK + place
        )


def top_k(values: Float[Array, "batch n"], k: int) -> tuple[Array, Array]:
    if k == 1:
        return values.max(-1, keepdims=True), values.argmax(-1, keepdims=True)
    return jax.lax.top_k(values, k)


def pick(array: Array, indices: Int[Array, "batch k"]) -> Array:
    """`array[b, indices[b]]` for each row b."""
    return array.at[jnp.arange(len(array))[:, None], indices].get(mode="promise_in_bounds")


def _invert(masses: Float[Array, "batch n"], uniform: Float[Array, "batch"]) -> Int[Array, "batch"]:
    """The last entry with any mass whose share of the total begins at or below `uniform`."""
    ends = jnp.cumsum(masses, -1)
    reached = (ends - masses <= uniform[:, None] * ends[:, -1:]) & (masses > 0)
    return jnp.where(reached, jnp.arange(masses.shape[-1]), 0).max(-1)
