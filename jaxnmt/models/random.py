"""Random numbers as a hash of what they are for, and the dropout that is made of them.

A hash costs a small part of what JAX's generator does. Whether a value is dropped depends on its
row in the whole batch, so not on the devices or the padding.
"""

import dataclasses
import zlib
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32


def mix(state: Any, *values: Any) -> UInt32[Array, "..."]:
    """Hashes the values into `state`, each by a golden-ratio step and MurmurHash3's finaliser."""
    x = jnp.asarray(state, jnp.uint32)
    for value in values:
        x = x + jnp.asarray(value, jnp.uint32) * np.uint32(0x9E3779B9)
        x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
        x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
        x = x ^ (x >> 16)
    return x


def uniform(state: Any, *values: Any) -> Float[Array, "..."]:
    """Returns numbers that are uniform in [0, 1), as a hash of the arguments."""
    return (mix(state, *values) >> 8).astype(jnp.float32) / 2**24


@dataclasses.dataclass(frozen=True)
class Dropout:
    """One step's dropout. `rate` drops single values, and `word_rate` whole embeddings.

    `rows` has a random number for each sentence; without it, nothing is dropped. Arrays are `[time,
    batch, width]`, unless `batch_first`.
    """

    rows: UInt32[Array, "batch"] | None = None
    rate: float = 0.0
    word_rate: float = 0.0
    batch_first: bool = False

    @classmethod
    def at_step(
        cls, seed: Array | int, step: Array | int, rows: Array, rate: float, word_rate: float = 0.0
    ) -> "Dropout":
        """Returns a training step's dropout, for the sentences at these rows of the whole batch."""
        return cls(mix(1, seed, step, rows), rate, word_rate)

    def __call__(self, x: Float[Array, "time batch width"], site: str) -> Array:
        return x if self.rows is None else (x * self.mask(x.shape, site)).astype(x.dtype)

    def words(self, embedded: Float[Array, "time batch width"], site: str) -> Array:
        """Applies dropout to embeddings, and also drops whole ones at `word_rate`."""
        whole = self._mask((*embedded.shape[:2], 1), f"{site} words", self.word_rate)
        return self(embedded, site) * whole

    def mask(self, shape: tuple[int, ...], site: str) -> Float[Array, "time batch width"]:
        """Returns a mask of 0 and 1 / (1 - rate). Each named `site` gets an independent one."""
        return self._mask(shape, site, self.rate)

    def _mask(self, shape: tuple[int, ...], site: str, rate: float) -> Array:
        if self.rows is None or not rate:
            return jnp.ones(shape)
        if self.batch_first:
            rows, time = self.rows[:, None, None], jnp.arange(shape[1])[:, None]
        else:
            rows, time = self.rows[:, None], jnp.arange(shape[0])[:, None, None]
        place = zlib.crc32(site.encode()), time, jnp.arange(shape[2])
        is_kept = mix(rows, *place) >= np.uint32(rate * 2**32)
        return jnp.where(is_kept, np.float32(1 / (1 - rate)), np.float32(0))


NO_DROPOUT = Dropout()
