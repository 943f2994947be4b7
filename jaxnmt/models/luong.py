"""Luong et al. (2015)'s LSTM encoder-decoder with input feeding, as Xu et al. (2018) use it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float, Int

from jaxnmt.config.resolve import ResolvedModel
from jaxnmt.models.base import Initializer, without_eos
from jaxnmt.models.dense import Dense, einsum
from jaxnmt.models.random import NO_DROPOUT, Dropout
from jaxnmt.models.recurrent import (
    LSTM,
    CellState,
    RecurrentModel,
    attention_context,
    attention_weights,
    lstm,
)
from jaxnmt.models.scan import Layers, scan


class Memory(NamedTuple):
    """The encoded source. `words` are its embeddings, for the lexical model.

    Eq. 5's W_c[c; h] is split: `values` have had the context's half applied already. `factors`
    are those of each position's alignment biases.
    """

    keys: Float[Array, "batch src hidden"]
    values: Float[Array, "batch src hidden"]
    mask: Bool[Array, "batch src"]
    final: tuple[CellState, ...]
    words: Float[Array, "batch src hidden"] | None
    factors: Float[Array, "batch src 4"] | None


class Attended(NamedTuple):
    """The attention that each source position has had: over all steps, and in the last."""

    total: Float[Array, "batch beam src"]
    last: Float[Array, "batch beam src"]

    def bias(self, factors: Float[Array, "batch src 4"]) -> Float[Array, "batch beam src"]:
        """Returns what to add to the scores: Cohn et al. (2016)'s fertility and Markov biases.

        With them, attention can avoid what it has translated, and go on from where it was.
        """
        around = jnp.pad(self.last, ((0, 0), (0, 0), (1, 1)))
        before, after = around[..., :-2], around[..., 2:]
        a, b, c, d = jnp.unstack(factors[:, None], axis=-1)
        return a * self.total + b * self.last + c * before + d * after


class State(NamedTuple):
    cells: tuple[CellState, ...]
    attentional: Float[Array, "batch beam hidden"]
    attended: Attended | None


# What each step reads of the memory, other than through its layers: the mask and the factors.
Positions = tuple[Bool[Array, "batch src"], Float[Array, "batch src 4"] | None]


class LuongLSTM(RecurrentModel):
    """Luong et al. (2015)'s LSTM, with global attention and input feeding."""

    def __init__(self, config: ResolvedModel, sizes: tuple[int, int], seed: int | None) -> None:
        size, cell = config.hidden_size, LSTM(config.forget_bias)
        initial = Initializer(config, seed)
        super().__init__(config, sizes, cell, initial)
        self.keys = Dense(initial.kernel(size, size))
        is_scaled = config.attention == "scaled"
        self.score_scale = nnx.data(nnx.Param(jnp.ones(())) if is_scaled else None)
        self.values = Dense(initial.kernel(size, size))

        self.decoder_input = Dense(initial.kernel(size, 4 * size), cell.bias(size))
        self.decoder = nnx.List(
            Dense(initial.kernel(2 * size, 4 * size), cell.bias(size) if index else None)
            for index in range(config.layers)
        )
        self.combine = Dense(initial.kernel(size, size))
        self.output = self._new_output_layer(config, initial)
        self.lexical = nnx.data(Dense(initial.kernel(size, size)) if config.lexical else None)
        factors = Dense(jnp.zeros((size, 4)), jnp.zeros(4))
        self.alignment_biases = nnx.data(factors if config.alignment_biases else None)

    @property
    def key_scale(self) -> Array | float:
        """The factor on attention scores: learned, or else 1 / sqrt(hidden size).

        The fixed factor keeps the softmax from saturating in the first steps.
        """
        size = self.embeddings["target"].shape[1]
        return size**-0.5 if self.score_scale is None else self.score_scale[...]

    def encode(self, source: Int[Array, "batch src"], dropout: Dropout = NO_DROPOUT) -> Memory:
        """Encodes the source into attention keys and values, and each layer's final state."""
        outputs, mask, finals = self._run_encoder(source, dropout)
        words = None
        if self.lexical is not None:
            words = self._embed("source", without_eos(source)[0].T, dropout)
            words = words.swapaxes(0, 1).astype(self.dtype)
        keys = (self.keys(outputs) * self.key_scale).astype(self.dtype)
        factors = None if self.alignment_biases is None else self.alignment_biases(outputs)
        return Memory(keys, self.values(outputs), mask, finals, words, factors)

    def start(self, memory: Memory, beam: int = 1, steps: int = 1) -> State:
        """Returns the state before the first token, for a beam of one.

        Each layer starts where the encoder's layer at its depth, or else the last, ended.
        """
        final = [CellState(c[:, None], h[:, None].astype(self.dtype)) for c, h in memory.final]
        cells = tuple(final[min(index, len(final) - 1)] for index in range(len(self.decoder)))
        zeros = jnp.zeros(memory.mask[:, None].shape)
        attended = None if memory.factors is None else Attended(zeros, zeros)
        return State(cells, jnp.zeros_like(cells[0].hidden), attended)

    def advance(
        self, memory: Memory, state: State, tokens: Int[Array, "batch beam"]
    ) -> tuple[Float[Array, "batch beam hidden"], Float[Array, "batch beam src"], State]:
        """Feeds one token, and returns the output features, the attention and the new state."""
        gates = self._input_gates("target", tokens, NO_DROPOUT)
        positions, no_dropout = (memory.mask, memory.factors), [1.0] * len(self.decoder)
        state, weights = _decoder_step(self._layers(memory), state, gates, positions, no_dropout)
        if self.lexical is None:
            return state.attentional, weights, state
        return state.attentional + self._lexical_features(memory, weights), weights, state

    def features(
        self, source: Int[Array, "batch src"], previous: Int[Array, "batch tgt"], dropout: Dropout
    ) -> Float[Array, "batch tgt hidden"]:
        """Returns the output features of every target position, by teacher forcing."""
        memory = self.encode(source, dropout)
        gates = self._input_gates("target", previous.T, dropout)
        shape = (*previous.T.shape, memory.keys.shape[-1])
        dropout_masks = [dropout.mask(shape, f"decoder {i}") for i in range(len(self.decoder))]
        inputs = jax.tree.map(lambda x: x[:, :, None], (gates, dropout_masks))
        layers, first = self._layers(memory), (self.start(memory), (memory.mask, memory.factors))
        _, stacked = scan(_teacher_forced_step, layers, first, inputs, self.device.unroll)
        outputs, weights = (x[:, :, 0] for x in stacked)
        if self.lexical is not None:
            direct = self._lexical_features(memory, weights.swapaxes(0, 1))
            outputs += dropout(direct.swapaxes(0, 1), "lexical")
        return outputs.swapaxes(0, 1)

    def _lexical_features(
        self, memory: Memory, weights: Float[Array, "batch any src"]
    ) -> Float[Array, "batch any hidden"]:
        """Returns the features of Nguyen and Chiang (2018)'s lexical model.

        They share the decoder's output layer. The words attended to reach it directly, so a rare
        one is learned from few pairs.
        """
        assert self.lexical is not None and memory.words is not None
        attended = jnp.tanh(attention_context(memory.words, weights))
        return attended + jnp.tanh(self.lexical(attended))

    def _layers(self, memory: Memory) -> Layers:
        return {
            **{f"cell {index}": layer for index, layer in enumerate(self.decoder)},
            "scores": Partial(_general_scores, memory.keys),
            "context": Partial(attention_context, memory.values),
            "combine": self.combine,
        }


def _general_scores(
    keys: Float[Array, "batch src hidden"], query: Float[Array, "... batch beam hidden"]
) -> Float[Array, "... batch beam src"]:
    """Returns Luong et al. (2015)'s "general" scores, Section 3.1, where `keys` is W_a h_s."""
    return einsum("...bkh,bsh->...bks", query, keys)


def _decoder_step(
    layers: Layers, state: State, token_gates: Array, positions: Positions, dropout_masks: list
) -> tuple[State, Float[Array, "batch beam src"]]:
    """Decodes one target position. `dropout_masks` has a mask for each layer's output."""
    below, cells = state.attentional, []  # Input feeding: their Section 3.3.
    for index, old in enumerate(state.cells):
        gates = layers[f"cell {index}"](jnp.concatenate([below, old.hidden], -1))
        cell, hidden = lstm(gates if index else gates + token_gates, old.cell)
        cells.append(CellState(cell, hidden.astype(old.hidden.dtype)))
        below = hidden * dropout_masks[index]
    query, (mask, factors), attended = cells[-1].hidden, positions, state.attended
    if attended is None or factors is None:
        weights = attention_weights(layers["scores"](query), mask)
    else:
        weights = attention_weights(layers["scores"](query) + attended.bias(factors), mask)
        attended = Attended(attended.total + weights, weights)
    attentional = jnp.tanh(layers["context"](weights) + layers["combine"](query))  # Eq. 5.
    attentional = (attentional * dropout_masks[-1]).astype(query.dtype)
    return State(tuple(cells), attentional, attended), weights


def _teacher_forced_step(
    layers: Layers, carry: tuple[State, Positions], inputs: tuple[Array, list]
) -> tuple[tuple[State, Positions], tuple[Array, Array]]:
    (state, positions), (token_gates, dropout_masks) = carry, inputs
    state, weights = _decoder_step(layers, state, token_gates, positions, dropout_masks)
    return (state, positions), (state.attentional, weights)
