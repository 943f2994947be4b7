"""All that search and training know of a model."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import jax
from jaxtyping import Array, Float, Int

from jaxnmt.config.sections import Precision
from jaxnmt.models.dense import Dense
from jaxnmt.models.random import Dropout
from jaxnmt.runtime.devices import Device

BLOCK = 64  # Search reads logits in blocks of this many, and pads those that do not fill them.
IMPOSSIBLE = -1e30  # Finite, so that sums and differences of it are never NaN.

# A tree of `[batch, ...]` arrays, with no beam axis. Zeros appended to it change no result.
Memory = Any
# A tree of `[batch, beam, ...]` arrays, and of any `Cache`.
State = Any


class Cache(NamedTuple):
    """`[batch, ...]` arrays in a state, which search neither reorders nor clears.

    So a step must use only what the same sentence wrote there.
    """

    arrays: Any


def map_beams(function: Callable[..., Array], state: State, *others: State) -> State:
    """Maps a function over states as `jax.tree.map` does, but keeps the first one's `Cache`s."""
    return jax.tree.map(
        lambda node, *rest: node if isinstance(node, Cache) else function(node, *rest),
        state,
        *others,
        is_leaf=lambda node: isinstance(node, Cache),
    )


class Decoder(Protocol):
    """A tree of arrays that writes a target one token at a time."""

    def encode(self, source: Int[Array, "batch src"]) -> Memory:
        """Returns the encoded source, which every step reads."""

    def start(self, memory: Memory, beam: int, steps: int) -> State:
        """Returns the state before the first token, for a beam of one.

        Any `Cache` in it has room for `beam` hypotheses of `steps` tokens.
        """

    def step(
        self, memory: Memory, state: State, tokens: Int[Array, "batch beam"]
    ) -> tuple[Float[Array, "batch beam vocab"], Float[Array, "batch beam src"], State]:
        """Feeds one token, and returns the next token's logits, the attention and the new state."""


class Model(Decoder, Protocol):
    """A decoder that can be trained. Its logits are `output_layer(features(...))`.

    Its word vectors, and nothing else, are stored under `embeddings`.
    """

    @property
    def output_layer(self) -> Dense:
        """The layer from features to logits."""

    def advance(
        self, memory: Memory, state: State, tokens: Int[Array, "batch beam"]
    ) -> tuple[Float[Array, "batch beam hidden"], Float[Array, "batch beam src"], State]:
        """Does what `step` does, but returns the output layer's input in place of logits."""

    def features(
        self, source: Int[Array, "batch src"], previous: Int[Array, "batch tgt"], dropout: Dropout
    ) -> Float[Array, "batch tgt hidden"]:
        """Returns the output layer's input at every target position, by teacher forcing."""

    def at_precision(self, precision: Precision, device: Device) -> Self:
        """Returns a copy that multiplies at this precision, as suits the device.

        Gradients reach the original.
        """

    def for_search(self, precision: Precision, device: Device) -> Self:
        """Returns a copy that has precomputed whatever does not depend on the sentences.

        Its logits may go on past the vocabulary, as IMPOSSIBLE, to fill a whole `BLOCK`.
        """
