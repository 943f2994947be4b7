"""Luong et al. (2015)'s LSTM encoder-decoder with input feeding, as Xu et al. (2018) use it."""

import math
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from flax import nnx
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float, Int

from jaxnmt.batch import EOS, PAD
from jaxnmt.config import ModelConfig, Precision
from jaxnmt.models import attention
from jaxnmt.models.dense import Dense, lower_precision
from jaxnmt.models.dropout import Dropout
from jaxnmt.models.initial import Initializer
from jaxnmt.models.lstm import Bidirectional, CellState, gate_bias, lstm
from jaxnmt.models.recurrence import Layers, scan

NO_DROPOUT = Dropout()


class Memory(NamedTuple):
    """Eq. 5's W_c[c; h] is split: `values` have had the context's half applied already."""

    keys: Float[Array, "batch src hidden"]
    values: Float[Array, "batch src hidden"]
    mask: Bool[Array, "batch src"]
    final: tuple[CellState, ...]


class State(NamedTuple):
    cells: tuple[CellState, ...]
    attentional: Float[Array, "batch beam hidden"]


class LuongLSTM(nnx.Module):
    def __init__(self, config: ModelConfig, sizes: tuple[int, int], seed: int) -> None:
        assert config.hidden_size and config.layers
        size, initial = config.hidden_size, Initializer(config, seed)
        depth, tied = config.encoder_layers or config.layers, config.tie_embeddings
        self.embedding_scale = math.sqrt(size) if config.initialization == "scaled" else 1.0
        self.embeddings = nnx.Dict({"target": nnx.Param(initial.embedding(sizes[1], size))})
        if tied != "all":
            self.embeddings["source"] = nnx.Param(initial.embedding(sizes[0], size))
        self.tables: nnx.Dict = nnx.Dict()

        self.encoder_inputs = nnx.List(
            Dense(
                initial.kernel(size, 4 * size),
                jnp.tile(gate_bias(size // 2, config.forget_bias), 2),
            )
            for _ in range(depth)
        )
        self.encoder = nnx.List(Bidirectional(size // 2, initial) for _ in range(depth))
        self.keys = Dense(initial.kernel(size, size))
        self.score_scale = nnx.data(
            nnx.Param(jnp.ones(())) if config.attention == "scaled" else None
        )
        self.values = Dense(initial.kernel(size, size))

        bias = gate_bias(size, config.forget_bias)
        self.decoder_input = Dense(initial.kernel(size, 4 * size), bias)
        self.decoder = nnx.List(
            Dense(initial.kernel(2 * size, 4 * size), bias if index else None)
            for index in range(config.layers)
        )
        self.combine = Dense(initial.kernel(size, size))
        kernel = initial.kernel(size, sizes[1]) if tied == "none" else None
        self.output = Dense(kernel, jnp.zeros(sizes[1]))

    @property
    def output_layer(self) -> Dense:
        tied = self.output.kernel is None
        return self.output.with_kernel(self.embeddings["target"][...].T) if tied else self.output

    @property
    def key_scale(self) -> Array | float:
        """Unless it is learned, it keeps the softmax from saturating in the first steps."""
        size = self.embeddings["target"].shape[1]
        return size**-0.5 if self.score_scale is None else self.score_scale[...]

    def at_precision(self, precision: Precision) -> Self:
        model = lower_precision(self, precision)
        model.output = self.output_layer.at_precision(precision)
        return model

    def for_search(self, precision: Precision) -> Self:
        """Each unit's embedding goes through the first layer once, and is then looked up."""
        model = self.at_precision(precision)
        for side, layer in (("source", self.encoder_inputs[0]), ("target", self.decoder_input)):
            model.tables[side] = nnx.Param(layer(self._embedding(side) * self.embedding_scale))
        return model

    def encode(self, source: Int[Array, "batch src"], dropout: Dropout = NO_DROPOUT) -> Memory:
        # Shown EOS, attention settles on it and never learns to align.
        source = source[:, :-1]
        mask = (source != PAD) & (source != EOS)
        gates = self._input_gates("source", self.encoder_inputs[0], source.T, dropout)
        outputs, final = self.encoder[0](gates, mask.T)
        finals = [final]
        for index in range(1, len(self.encoder)):
            gates = self.encoder_inputs[index](dropout(outputs, f"encoder {index}"))
            outputs, final = self.encoder[index](gates, mask.T)
            finals.append(final)
        outputs = outputs.swapaxes(0, 1)
        return Memory(
            self.keys(outputs) * self.key_scale, self.values(outputs), mask, tuple(finals)
        )

    def start(self, memory: Memory) -> State:
        """Each layer starts where the encoder's layer at its depth, or else the last, ended."""
        final = jax.tree.map(lambda x: x[:, None], memory.final)
        cells = tuple(final[min(index, len(final) - 1)] for index in range(len(self.decoder)))
        return State(cells, jnp.zeros_like(cells[0].hidden))

    def step(
        self, memory: Memory, state: State, tokens: Int[Array, "batch beam"]
    ) -> tuple[Float[Array, "batch beam vocab"], Float[Array, "batch beam src"], State]:
        gates = self._input_gates("target", self.decoder_input, tokens, NO_DROPOUT)
        kept = [1.0] * len(self.decoder)
        state, weights = _decode(self._layers(memory), state, gates, memory.mask, kept)
        return self.output_layer(state.attentional), weights, state

    def features(
        self, source: Int[Array, "batch src"], previous: Int[Array, "batch tgt"], dropout: Dropout
    ) -> Float[Array, "batch tgt hidden"]:
        memory = self.encode(source, dropout)
        gates = self._input_gates("target", self.decoder_input, previous.T, dropout)
        shape = (*previous.T.shape, memory.keys.shape[-1])
        kept = [dropout.mask(shape, f"decoder {index}") for index in range(len(self.decoder))]
        inputs = jax.tree.map(lambda x: x[:, :, None], (gates, kept))
        _, outputs = scan(_teach, self._layers(memory), (self.start(memory), memory.mask), inputs)
        return outputs[:, :, 0].swapaxes(0, 1)

    def _embedding(self, side: str) -> Float[Array, "vocab hidden"]:
        return self.embeddings[side if side in self.embeddings else "target"][...]

    def _input_gates(self, side: str, layer: Dense, tokens: Array, dropout: Dropout) -> Array:
        if side in self.tables:
            return self.tables[side][...][tokens]
        return layer(dropout.words(self._embedding(side)[tokens] * self.embedding_scale, side))

    def _layers(self, memory: Memory) -> Layers:
        return {
            **{f"cell {index}": layer for index, layer in enumerate(self.decoder)},
            "scores": Partial(attention.scores, memory.keys),
            "context": Partial(attention.context, memory.values),
            "combine": self.combine,
        }


def _decode(
    layers: Layers, state: State, token_gates: Array, mask: Array, kept: list
) -> tuple[State, Float[Array, "batch beam src"]]:
    """One target position. `kept` is the dropout on each layer's output."""
    below, cells = state.attentional, []  # Input feeding: their Section 3.3.
    for index, old in enumerate(state.cells):
        gates = layers[f"cell {index}"](jnp.concatenate([below, old.hidden], -1))
        cells.append(lstm(gates if index else gates + token_gates, old.cell))
        below = cells[-1].hidden * kept[index]
    query = cells[-1].hidden
    weights = attention.weights(layers["scores"](query), mask)
    attentional = jnp.tanh(layers["context"](weights) + layers["combine"](query))  # Eq. 5.
    return State(tuple(cells), attentional * kept[-1]), weights


def _teach(
    layers: Layers, carry: tuple[State, Array], inputs: tuple[Array, list]
) -> tuple[tuple[State, Array], Array]:
    (state, mask), (token_gates, kept) = carry, inputs
    state, _ = _decode(layers, state, token_gates, mask, kept)
    return (state, mask), state.attentional
