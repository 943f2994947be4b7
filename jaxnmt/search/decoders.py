"""The decoder that a search runs: a model, behind a shortlist or not, or an ensemble of them."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxnmt.batch import PAD
from jaxnmt.config.sections import Precision
from jaxnmt.models.dense import Dense, einsum
from jaxnmt.models.protocol import IMPOSSIBLE, Decoder, Memory, Model, State
from jaxnmt.runtime.devices import Device


@functools.partial(jax.jit, static_argnames=("precision", "device", "frequent"))
def decoder_of(
    models: tuple[Model, ...],
    precision: Precision,
    device: Device,
    frequent: int = 0,
    translations: Any = None,
) -> Decoder:
    """Returns the models as one decoder, behind a shortlist if there are `frequent` units."""
    ready = [model.for_search(precision, device) for model in models]
    members = tuple(Shortlisted.of(x, frequent, translations) if frequent else x for x in ready)
    return members[0] if len(members) == 1 else Ensemble(members)


class Ensemble(NamedTuple):
    """Several decoders as one. It averages their probabilities, and their attention."""

    members: tuple[Decoder, ...]

    def encode(self, source: Array) -> Memory:
        """Returns each member's encoding of the source."""
        return tuple(member.encode(source) for member in self.members)

    def start(self, memory: Memory, beam: int, steps: int) -> State:
        """Returns each member's state before the first token."""
        parts = zip(self.members, memory, strict=True)
        return tuple(member.start(encoded, beam, steps) for member, encoded in parts)

    def step(self, memory: Memory, state: State, tokens: Array) -> tuple[Array, Array, State]:
        """Returns the log of the mean probabilities, the mean attention and the new states."""
        parts = zip(self.members, memory, state, strict=True)
        logits, attention, states = zip(*(m.step(a, b, tokens) for m, a, b in parts), strict=True)
        total = jax.nn.logsumexp(jax.nn.log_softmax(jnp.stack(logits, dtype=jnp.float32)), axis=0)
        return total - math.log(len(self.members)), jnp.stack(attention).mean(0), states


class Shortlist(NamedTuple):
    """Jean et al. (2015)'s candidate lists: the few of a large vocabulary's units that are scored.

    A sentence may use K `frequent` ones, then K' for each source unit. So its list does not depend
    on the rest of its batch.
    """

    frequent: int
    translations: Int[np.ndarray, "source_vocab candidates"]

    def units(
        self, places: Int[np.ndarray, "batch ..."], source: Int[np.ndarray, "batch src"]
    ) -> Int[np.ndarray, "batch ..."]:
        """Returns the vocabulary ids at these places in each sentence's list."""
        listed, flat = (x.reshape(len(source), -1) for x in (self.translations[source], places))
        rare = np.take_along_axis(listed, (flat - self.frequent).clip(0, listed.shape[1] - 1), 1)
        return np.where(flat < self.frequent, flat, rare).reshape(places.shape)


class Shortlisted(NamedTuple):
    """A decoder whose tokens are places in each sentence's shortlist.

    `rows` is the output layer, transposed.
    """

    model: Model
    frequent: Dense
    rows: Dense
    translations: Int[Array, "source_vocab candidates"]

    @classmethod
    def of(cls, model: Model, frequent: int, translations: Array) -> "Shortlisted":
        """Returns the model restricted to its first `frequent` units and the `translations`."""
        layer = model.output_layer
        rows = jax.tree.map(lambda x: x.reshape(-1, x.shape[-1]).T, layer)
        rare = jnp.where(translations < frequent, PAD, translations)
        return cls(model, layer.columns(slice(frequent)), rows, rare)

    def encode(self, source: Int[Array, "batch src"]) -> Memory:
        """Returns the model's encoding, and the rare units on each sentence's list."""
        listed = self.translations[source].reshape(len(source), -1)
        return self.model.encode(source), jax.vmap(_without_repeats)(listed)

    def start(self, memory: Memory, beam: int, steps: int) -> State:
        """Returns the model's state before the first token."""
        return self.model.start(memory[0], beam, steps)

    def step(self, memory: Memory, state: State, tokens: Array) -> tuple[Array, Array, State]:
        """Feeds one token, and returns the listed units' logits, the attention and the state."""
        model_memory, listed = memory
        first = self.frequent.outputs
        rare = jnp.take_along_axis(listed, jnp.maximum(tokens - first, 0), 1, mode="clip")
        units = jnp.where(tokens < first, tokens, rare)
        features, attention, state = self.model.advance(model_memory, state, units)
        parts = [self.frequent(features), self._score(features, listed)]
        return jnp.concatenate(parts, -1, dtype=self.frequent.dtype), attention, state

    def _score(
        self, features: Float[Array, "batch beam width"], listed: Int[Array, "batch n"]
    ) -> Float[Array, "batch beam n"]:
        kernel, bias, scale = self.rows.kernel, self.rows.bias, self.rows.scale
        assert kernel is not None and bias is not None
        logits = einsum("bkh,bnh->bkn", features, kernel[...][listed].astype(self.rows.dtype))
        if scale is not None:
            logits *= scale[...][listed[:, None], 0]
        return jnp.where(listed[:, None] == PAD, IMPOSSIBLE, logits + bias[...][listed[:, None], 0])


def _without_repeats(units: Int[Array, "n"]) -> Int[Array, "n"]:
    """Replaces each repeat of a unit with PAD, or its probability would be split."""
    order = jnp.argsort(units, stable=True)
    repeats = jnp.diff(units[order], prepend=-1) == 0
    return units.at[order].set(jnp.where(repeats, PAD, units[order]))
