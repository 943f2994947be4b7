"""Bahdanau et al. (2015)'s GRU encoder-decoder (their Appendix A), as Sennrich et al. use it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float, Int

from jaxnmt.config.resolve import ResolvedModel
from jaxnmt.models.base import Initializer
from jaxnmt.models.dense import Dense
from jaxnmt.models.random import NO_DROPOUT, Dropout
from jaxnmt.models.recurrent import GRU, RecurrentModel, attention_context, attention_weights, gru
from jaxnmt.models.scan import Layers, scan

State = tuple[Float[Array, "batch beam hidden"], ...]


class Memory(NamedTuple):
    keys: Float[Array, "batch src hidden"]
    values: Float[Array, "batch src enc"]
    mask: Bool[Array, "batch src"]
    first: Float[Array, "batch layers*hidden"]


class BahdanauGRU(RecurrentModel):
    """A GRU encoder-decoder with additive attention and a maxout layer.

    The maxout layer is as wide as the embeddings, so that the output layer can share them.
    """

    def __init__(self, config: ResolvedModel, sizes: tuple[int, int], seed: int | None) -> None:
        size, layers, initial = config.hidden_size, config.layers, Initializer(config, seed)
        width, encoded = config.embedding_size, config.encoder_size
        super().__init__(config, sizes, GRU(), initial)
        self.size = size
        self.bridge = initial.affine(encoded // 2, layers * size)
        self.keys = initial.affine(encoded, size)
        self.query = Dense(initial.kernel(size, size))
        self.score_vector = nnx.Param(initial.kernel(size, 1).reshape(size))
        # A token's share of the first layer's gates, and then its share of the maxout layer.
        self.decoder_input = initial.affine(width, 3 * size + 2 * width)
        self.from_below = nnx.List(
            initial.affine(size, 3 * size) if index else Dense(initial.kernel(encoded, 3 * size))
            for index in range(layers)
        )
        self.from_state = nnx.List(Dense(initial.kernel(size, 3 * size)) for _ in range(layers))
        self.readout = Dense(initial.kernel(size + encoded, 2 * width))
        self.output = self._new_output_layer(config, initial)

    def encode(self, source: Int[Array, "batch src"], dropout: Dropout = NO_DROPOUT) -> Memory:
        """Encodes the source, and derives the decoder's first state from the backward pass."""
        outputs, mask, finals = self._run_encoder(source, dropout)
        _, backward = jnp.split(finals[-1].hidden, 2, axis=-1)
        first = jnp.tanh(self.bridge(backward).astype(jnp.float32))
        return Memory(self.keys(outputs), outputs.astype(self.dtype), mask, first)

    def start(self, memory: Memory, beam: int = 1, steps: int = 1) -> State:
        """Returns each decoder layer's first state, for a beam of one."""
        return tuple(jnp.split(memory.first[:, None], len(self.from_state), axis=-1))

    def advance(
        self, memory: Memory, state: State, tokens: Int[Array, "batch beam"]
    ) -> tuple[Float[Array, "batch beam width"], Float[Array, "batch beam src"], State]:
        """Feeds one token, and returns the maxout features, the attention and the new state."""
        gates, direct = jnp.split(
            self._input_gates("target", tokens, NO_DROPOUT), [3 * self.size], -1
        )
        layers, no_dropout = self._layers(memory), [1.0] * (len(state) - 1)
        state, summary, weights = _decoder_step(layers, state, gates, memory.mask, no_dropout)
        return _maxout(self.readout(summary) + direct), weights, state

    def features(
        self, source: Int[Array, "batch src"], previous: Int[Array, "batch tgt"], dropout: Dropout
    ) -> Float[Array, "batch tgt width"]:
        """Returns the maxout features of every target position, by teacher forcing."""
        memory = self.encode(source, dropout)
        gates, direct = jnp.split(
            self._input_gates("target", previous.T, dropout), [3 * self.size], -1
        )
        shape, depth = (*previous.T.shape, self.size), len(self.from_state)
        dropout_masks = [dropout.mask(shape, f"decoder {index}") for index in range(depth - 1)]
        inputs = jax.tree.map(lambda x: x[:, :, None], (gates, dropout_masks))
        layers, first = self._layers(memory), (self.start(memory), memory.mask)
        _, summaries = scan(_teacher_forced_step, layers, first, inputs, self.device.unroll)
        return dropout(_maxout(self.readout(summaries[:, :, 0]) + direct), "output").swapaxes(0, 1)

    def _layers(self, memory: Memory) -> Layers:
        return {
            **{f"below {index}": layer for index, layer in enumerate(self.from_below)},
            **{f"state {index}": layer for index, layer in enumerate(self.from_state)},
            "query": self.query,
            "scores": Partial(_additive_scores, memory.keys, self.score_vector[...]),
            "context": Partial(attention_context, memory.values),
        }


@jax.checkpoint  # Else every step would store a tanh for each source position and unit.
def _additive_scores(
    keys: Float[Array, "batch src hidden"],
    vector: Float[Array, "hidden"],
    query: Float[Array, "... batch beam hidden"],
) -> Float[Array, "... batch beam src"]:
    """Returns v . tanh(W_a s + U_a h), Bahdanau et al. (2015)'s A.1.2, where `keys` is U_a h."""
    return (jnp.tanh(query[..., None, :].astype(vector.dtype) + keys[:, None]) * vector).sum(-1)


def _decoder_step(
    layers: Layers, state: State, token_gates: Array, mask: Array, dropout_masks: list
) -> tuple[State, Float[Array, "batch beam hidden+enc"], Float[Array, "batch beam src"]]:
    """Decodes one target position, attending with the state from before this token."""
    weights = attention_weights(layers["scores"](layers["query"](state[-1])), mask)
    context, after = layers["context"](weights), list[Array]()
    for index, old in enumerate(state):
        gates = layers[f"below {index}"](after[-1] * dropout_masks[index - 1] if index else context)
        from_input = gates if index else gates + token_gates
        after.append(gru(from_input, layers[f"state {index}"](old), old))
    return tuple(after), jnp.concatenate([after[-1], context], -1), weights


def _teacher_forced_step(
    layers: Layers, carry: tuple[State, Array], inputs: tuple[Array, list]
) -> tuple[tuple[State, Array], Array]:
    (state, mask), (token_gates, dropout_masks) = carry, inputs
    state, summary, _ = _decoder_step(layers, state, token_gates, mask, dropout_masks)
    return (state, mask), summary


def _maxout(x: Float[Array, "... 2*width"]) -> Float[Array, "... width"]:
    return jnp.maximum(*jnp.split(x, 2, axis=-1))
