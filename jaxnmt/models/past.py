"""A Transformer's self-attention in search: the keys and values written so far, and their use.

An entry stays where its beam wrote it. A hypothesis finds its own by its `ancestors`, the beams
that wrote each of its positions, which are -1 past the present one.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxnmt.models.multihead import KeysValues, attend
from jaxnmt.models.protocol import IMPOSSIBLE
from jaxnmt.runtime.devices import Device

PAGE = 4  # A paged cache is read this many positions at a time, and only as far as it is filled.
GROUPS = 13  # Sentences read it in groups of like length, so that few wait for the longest.

Vectors = Float[Array, "batch beam heads size"]
Ancestors = Int[Array, "batch beam room"]
Bias = Float[Array, "batch heads room"] | None  # It is added to the scores of each position.


class WholeCache(NamedTuple):
    """A step multiplies by all of it, and masks the rest. Entry `p * beam + b` is beam b's at p."""

    keys: Float[Array, "batch heads entries size"]
    values: Float[Array, "batch heads entries size"]

    def write(self, keys: Vectors, values: Vectors, position: Int[Array, "batch"]) -> "WholeCache":
        """Returns the cache with each beam's keys and values at its sentence's `position`."""

        @jax.vmap
        def put(old: Array, new: Array, at: Array) -> Array:
            return jax.lax.dynamic_update_slice(old, new.swapaxes(0, 1), (0, at * len(new), 0))

        return WholeCache(put(self.keys, keys, position), put(self.values, values, position))

    def attend(self, queries: Vectors, ancestors: Ancestors, bias: Bias) -> Vectors:
        """Returns each hypothesis's contexts over its own past."""
        batch, beam = queries.shape[:2]
        by_entry = None if bias is None else jnp.repeat(bias[:, :, None], beam, -1)
        is_ancestor = (ancestors[..., None] == jnp.arange(beam)).reshape(batch, beam, -1)
        return attend(queries, KeysValues(*self), is_ancestor, by_entry)[0]


class PagedCache(NamedTuple):
    """A step reads only its ancestors' entries, which the beams mostly share."""

    keys: Float[Array, "batch room beam heads size"]
    values: Float[Array, "batch room beam heads size"]

    def write(self, keys: Vectors, values: Vectors, position: Int[Array, "batch"]) -> "PagedCache":
        """Returns the cache with each beam's keys and values at its sentence's `position`."""
        place = jnp.arange(len(keys)), position
        return PagedCache(
            self.keys.at[place].set(keys, mode="promise_in_bounds"),
            self.values.at[place].set(values, mode="promise_in_bounds"),
        )

    def attend(self, queries: Vectors, ancestors: Ancestors, bias: Bias) -> Vectors:
        """Returns each hypothesis's contexts over its own past."""
        batch, beam, heads, size = queries.shape
        lengths, groups = (ancestors[:, 0] >= 0).sum(-1), min(GROUPS, batch)
        order = jnp.argsort(-lengths)

        def of_group(rows: Int[Array, "group"]) -> Vectors:
            pages, added = -(-lengths[rows].max() // PAGE), None if bias is None else bias[rows]
            return self._by_pages(rows, pages, queries[rows] * size**-0.5, ancestors[rows], added)

        found = jax.lax.map(
            of_group, jnp.pad(order, (0, -batch % groups), "edge").reshape(groups, -1)
        )
        return found.reshape(-1, beam, heads, size)[jnp.argsort(order)].astype(queries.dtype)

    def _by_pages(
        self, rows: Array, pages: Array, queries: Vectors, ancestors: Ancestors, bias: Bias
    ) -> Vectors:
        """Sums these rows' softmax a page at a time, as by Milakov and Gimelshein (2018)."""
        beam, heads, size = queries.shape[1:]

        def add(page: Array, sums: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            old_top, total, context = sums
            writers = jax.lax.dynamic_slice_in_dim(ancestors, page * PAGE, PAGE, 2)
            positions = jnp.where(writers < 0, 0, page * PAGE + jnp.arange(PAGE))

            def read(table: Array, part: slice) -> Float[Array, "group beam part heads size"]:
                place = rows[:, None, None], positions[..., part], writers[..., part].clip(0)
                return table.at[place].get(mode="promise_in_bounds").astype(jnp.float32)

            # XLA fuses each read with its product here. It does not for `einsum`, nor for `sum`.
            products = (read(self.keys, slice(PAGE)) * queries[:, :, None]).reshape(-1, size)
            scores = (products @ jnp.ones(size)).reshape(*writers.shape, heads).swapaxes(2, 3)
            if bias is not None:
                scores += jax.lax.dynamic_slice_in_dim(bias, page * PAGE, PAGE, 2)[:, None]
            scores = jnp.where(writers[:, :, None] < 0, IMPOSSIBLE, scores)
            top = jnp.maximum(old_top, scores.max(-1, keepdims=True))
            weights, fade = jnp.exp(scores - top), jnp.exp(old_top - top)
            values = (read(self.values, slice(p, p + 1))[:, :, 0] for p in range(PAGE))
            new = sum(weights[..., p, None] * each for p, each in enumerate(values))
            return top, total * fade + weights.sum(-1, keepdims=True), context * fade + new

        nothing = jnp.zeros((len(rows), beam, heads, 1))
        start = nothing + IMPOSSIBLE, nothing, jnp.zeros(queries.shape)
        _, total, context = jax.lax.fori_loop(0, pages, add, start)
        return context / total


def empty_cache(like: KeysValues, beam: int, steps: int, device: Device) -> WholeCache | PagedCache:
    """Returns the cache that suits the device, as zeros, with room for `steps` of each beam."""
    (batch, heads, _, size), room = like.keys.shape, cache_length(steps)
    if device.free_loops:
        return PagedCache(*[jnp.zeros((batch, room, beam, heads, size), like.keys.dtype)] * 2)
    return WholeCache(*[jnp.zeros((batch, heads, room * beam, size), like.keys.dtype)] * 2)


def cache_length(steps: int) -> int:
    """Returns `steps` rounded up to whole pages."""
    return steps + -steps % PAGE
