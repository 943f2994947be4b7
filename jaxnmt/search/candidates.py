"""Picking next tokens with few passes over the logits.

The vocabulary is cut into blocks. A choice is made among the blocks and then inside the winners,
and only what is chosen is normalised.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxnmt.batch import EOS, TAG, UNK
from jaxnmt.models.protocol import BLOCK, IMPOSSIBLE

FIRST_UNIT = TAG + 1  # Of the ids below this, only EOS and a word model's UNK are ever written.


class Candidates(NamedTuple):
    """One step's logits, cut into blocks, with EOS's logit and the softmax's normaliser.

    `maxima` are over the units that may be written, which `allowed` marks in the first block. The
    logits stay in the model's type. All that is drawn from them is float32.
    """

    logits: Float[Array, "batch beam blocks block"]
    allowed: Bool[np.ndarray, "block"]
    maxima: Float[Array, "batch beam blocks"]
    end: Float[Array, "batch beam"]
    normaliser: Float[Array, "batch beam"]

    @classmethod
    def of(cls, logits: Float[Array, "batch beam vocab"], has_unknown: bool) -> "Candidates":
        """Cuts the logits into blocks, and finds each block's maximum and the normaliser.

        The logits are not copied if they fill their blocks, which `for_search` sees to.
        """
        padding = ((0, 0), (0, 0), (0, -logits.shape[-1] % BLOCK))
        logits = jnp.pad(logits, padding, constant_values=IMPOSSIBLE)
        logits = logits.reshape(*logits.shape[:2], -1, BLOCK)
        allowed = (np.arange(BLOCK) >= FIRST_UNIT) | ((np.arange(BLOCK) == UNK) & has_unknown)
        head, maxima = logits[..., 0, :].astype(jnp.float32), logits.max(-1).astype(jnp.float32)
        maxima = _with_first(maxima, jnp.where(allowed, head, IMPOSSIBLE).max(-1))
        top = jnp.maximum(maxima.max(-1), head.max(-1))
        total = jnp.exp(logits - top[..., None, None]).sum((-2, -1))
        return cls(logits, allowed, maxima, head[..., EOS], top + jnp.log(total))

    def best(
        self, scores: Float[Array, "batch beam"], k: int
    ) -> tuple[Float[Array, "batch k"], Int[Array, "batch k"], Int[Array, "batch k"]]:
        """Returns the log-probabilities, beams and units of the k likeliest extensions.

        EOS is not among them. They all lie in the k blocks with the highest maxima.
        """
        batch, beam, blocks = self.maxima.shape
        offsets = scores - self.normaliser
        by_block = (self.maxima + offsets[..., None]).reshape(batch, -1)
        _, chosen = top_k(by_block, min(k, beam * blocks))
        inside = self._inside(chosen) + pick(offsets, chosen // blocks)[..., None]
        values, places = top_k(inside.reshape(batch, -1), k)
        block = pick(chosen, places // BLOCK)
        return values, block // blocks, block % blocks * BLOCK + places % BLOCK

    def likeliest(
        self, k: int, may_end: Bool[Array, "batch"]
    ) -> tuple[Float[Array, "batch k"], Int[Array, "batch k"]]:
        """Returns the k best log-probabilities and their tokens, EOS too, for a beam of one."""
        k = min(k, self.maxima.shape[-1] * BLOCK)
        scores, _, units = self.best(jnp.zeros_like(self.end), k)
        end = jnp.where(may_end[:, None], self.end - self.normaliser, IMPOSSIBLE)
        scores, places = top_k(jnp.concatenate([scores, end], -1), k)
        return scores, pick(jnp.pad(units, ((0, 0), (0, 1)), constant_values=EOS), places)

    def sample(
        self, uniform: Float[Array, "batch 2"], temperature: float, may_end: Bool[Array, "batch"]
    ) -> tuple[Float[Array, "batch"], Int[Array, "batch"]]:
        """Draws for a beam of one by inverting the CDF. Returns log-probabilities and tokens."""
        logits, end = self.logits[:, 0], jnp.where(may_end, self.end[:, 0], IMPOSSIBLE)
        top = jnp.maximum(self.maxima[:, 0].max(-1), end)

        def mass(x: Float[Array, "batch n block"]) -> Float[Array, "batch n"]:
            return jnp.exp((x - top[:, None, None]) / temperature).sum(-1)

        head = jnp.where(self.allowed, logits[:, :1], IMPOSSIBLE)
        masses = _with_first(mass(logits), mass(head)[:, 0])
        block = inverse_cdf(jnp.concatenate([masses, mass(end[:, None, None])], -1), uniform[:, 0])
        ends = block == masses.shape[-1]
        inside = self._inside(jnp.where(ends, 0, block)[:, None])[:, 0]
        unit_masses = jnp.exp((inside - inside.max(-1, keepdims=True)) / temperature)
        place = inverse_cdf(unit_masses, uniform[:, 1])
        logit = jnp.where(ends, end, pick(inside, place[:, None])[:, 0])
        return logit - self.normaliser[:, 0], jnp.where(ends, EOS, block * BLOCK + place)

    def _inside(self, chosen: Int[Array, "batch k"]) -> Float[Array, "batch k block"]:
        """Returns the logits in the chosen blocks, numbered through all of a sentence's beams."""
        batch, _, blocks = self.maxima.shape
        inside = pick(self.logits.reshape(batch, -1, BLOCK), chosen).astype(jnp.float32)
        return jnp.where((chosen % blocks > 0)[..., None] | self.allowed, inside, IMPOSSIBLE)


def _with_first(by_block: Float[Array, "... blocks"], first: Float[Array, "..."]) -> Array:
    return jnp.where(jnp.arange(by_block.shape[-1]) == 0, first[..., None], by_block)


def top_k(values: Float[Array, "batch n"], k: int) -> tuple[Array, Array]:
    """Returns each row's k largest values and their indices, with no sort when k is 1."""
    if k == 1:
        return values.max(-1, keepdims=True), values.argmax(-1, keepdims=True)
    return jax.lax.top_k(values, k)


def pick(array: Array, indices: Int[Array, "batch k"]) -> Array:
    """Returns `array[b, indices[b]]` for each row b."""
    return array.at[jnp.arange(len(array))[:, None], indices].get(mode="promise_in_bounds")


def inverse_cdf(
    masses: Float[Array, "batch n"], uniform: Float[Array, "batch"]
) -> Int[Array, "batch"]:
    """Draws an index in proportion to `masses`, by inverting their CDF at `uniform`.

    It is the last entry with any mass whose share of the total begins at or below `uniform`.
    """
    ends = jnp.cumsum(masses, -1)
    reached = (ends - masses <= uniform[:, None] * ends[:, -1:]) & (masses > 0)
    return jnp.where(reached, jnp.arange(masses.shape[-1]), 0).max(-1)
