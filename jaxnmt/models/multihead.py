"""Vaswani et al. (2017)'s attention, Section 3.2: over whole sentences, and a step at a time."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxnmt.models.dense import einsum
from jaxnmt.models.protocol import IMPOSSIBLE
from jaxnmt.runtime.devices import Device

PAGE = 4  # A paged cache is read this many positions at a time, and only as far as it is filled.
GROUPS = 13  # Sentences read it in groups of like length, so that few wait for the longest.


class KeysValues(NamedTuple):
    keys: Float[Array, "batch *pages heads entries size"]
    values: Float[Array, "batch *pages heads entries size"]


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
    mask: Bool[Array, "batch src"],
) -> tuple[Float[Array, "batch beam heads size"], Float[Array, "batch heads beam src"]]:
    """Returns one step's contexts over the source, and their attention weights.

    A sentence's beams share one copy of its source.
    """
    weights = jax.nn.softmax(_scores(queries, source.keys, mask[:, None]))
    return _weighted(weights, source.values).swapaxes(1, 2), weights


def empty_cache(like: KeysValues, beam: int, steps: int, device: Device) -> KeysValues:
    """Returns a self-attention cache of zeros, with room for `steps` positions of each beam.

    A page's entry `p * beam + b` is what beam b wrote at its position p. It never moves.
    """
    batch, heads, _, size = like.keys.shape
    length = cache_length(steps)
    page = PAGE if device.paged_cache else length
    zeros = jnp.zeros((batch, length // page, heads, page * beam, size), like.keys.dtype)
    return KeysValues(zeros, zeros)


def cache_length(steps: int) -> int:
    """Returns `steps` rounded up to whole pages."""
    return steps + -steps % PAGE


def write(
    cache: KeysValues,
    keys: Float[Array, "batch beam heads size"],
    values: Float[Array, "batch beam heads size"],
    position: Int[Array, "batch"],
) -> KeysValues:
    """Returns the cache with each beam's keys and values stored at its sentence's `position`."""
    page = cache.keys.shape[3] // keys.shape[1]

    def put(old: Array, new: Array, at: Array) -> Array:
        place = at // page, 0, at % page * len(new), 0
        return jax.lax.dynamic_update_slice(old, new.swapaxes(0, 1)[None], place)

    each = jax.vmap(put)
    return KeysValues(each(cache.keys, keys, position), each(cache.values, values, position))


def attend_past(
    queries: Float[Array, "batch beam heads size"],
    cache: KeysValues,
    ancestors: Int[Array, "batch beam room"],
    position: Int[Array, "batch"],
    bias: Float[Array, "batch heads room"] | None = None,
) -> Float[Array, "batch beam heads size"]:
    """Returns one step's self-attention contexts, from the cache.

    Each beam attends to the entries of its `ancestors`, which are -1 past `position`. A `bias` is
    added to the scores of each position's entries.
    """
    batch, beam = queries.shape[:2]
    if cache.keys.shape[1] > 1:
        return _attend_by_pages(queries, cache, ancestors, position, bias)
    by_entry = None if bias is None else jnp.repeat(bias[:, :, None], beam, -1)
    is_ancestor = (ancestors[..., None] == jnp.arange(beam)).reshape(batch, beam, -1)
    weights = jax.nn.softmax(_scores(queries, cache.keys[:, 0], is_ancestor, by_entry))
    return _weighted(weights, cache.values[:, 0]).swapaxes(1, 2)


def _attend_by_pages(
    queries: Array, cache: KeysValues, ancestors: Array, position: Array, bias: Array | None
) -> Array:
    """Sums the softmax a page at a time, as by Milakov and Gimelshein (2018)."""
    batch, beam, heads, size = queries.shape
    ancestors = ancestors.reshape(batch, beam, -1, PAGE, 1)
    bias = None if bias is None else bias.reshape(batch, heads, 1, -1, PAGE)

    def of_group(rows: Int[Array, "group"]) -> Float[Array, "group heads beam size"]:
        group_queries = queries[rows]

        def add(page: Array, sums: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            old_top, total, context = sums
            keys, values = (x.at[rows, page].get(mode="promise_in_bounds") for x in cache)
            is_ancestor = ancestors[rows, :, page] == jnp.arange(beam)
            by_entry = None if bias is None else jnp.repeat(bias[rows, :, :, page], beam, -1)
            scores = _scores(
                group_queries, keys, is_ancestor.reshape(len(rows), beam, -1), by_entry
            )
            top = jnp.maximum(old_top, scores.max(-1, keepdims=True))
            weights, fade = jnp.exp(scores - top), jnp.exp(old_top - top)
            total = total * fade + weights.sum(-1, keepdims=True)
            return top, total, context * fade + _weighted(weights, values)

        nothing = jnp.zeros((len(rows), heads, beam, 1))
        start = nothing + IMPOSSIBLE, nothing, jnp.zeros((len(rows), heads, beam, size))
        _, total, context = jax.lax.fori_loop(0, position[rows].max() // PAGE + 1, add, start)
        return context / total

    order, groups = jnp.argsort(-position), min(GROUPS, batch)
    found = jax.lax.map(of_group, jnp.pad(order, (0, -batch % groups), "edge").reshape(groups, -1))
    return found.reshape(-1, heads, beam, size)[jnp.argsort(order)].swapaxes(1, 2)


def _scores(
    queries: Array, keys: Array, mask: Bool[Array, "batch #beam entries"], bias: Array | None = None
) -> Float[Array, "batch heads beam entries"]:
    scores = einsum("bkhd,bhsd->bhks", queries, keys, keys.dtype).astype(jnp.float32)
    return jnp.where(mask[:, None], _biased(scores * keys.shape[-1] ** -0.5, bias), IMPOSSIBLE)


def _biased(scores: Array, bias: Array | None) -> Array:
    return scores if bias is None else scores + bias


def _weighted(weights: Array, values: Array) -> Float[Array, "batch heads beam size"]:
    return einsum("bhks,bhsd->bhkd", weights, values, values.dtype)
