"""What the recurrent models share: embeddings, the bidirectional encoder and the output layer."""

import math
from typing import Any, Self

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from jaxnmt.batch import EOS, PAD
from jaxnmt.config import ModelConfig, Precision
from jaxnmt.models.bidirectional import Bidirectional
from jaxnmt.models.cells import Cell
from jaxnmt.models.dense import Dense, lower_precision
from jaxnmt.models.dropout import Dropout
from jaxnmt.models.initial import Initializer
from jaxnmt.models.protocol import BLOCK, IMPOSSIBLE, Memory, State

MAX_TABLE_VALUES = 2**28  # A gigabyte. The table of 500,000 words would take eight.


class RecurrentModel(nnx.Module):
    """A subclass adds its decoder, whose first layer over embeddings is `decoder_input`."""

    decoder_input: Dense
    output: Dense

    def __init__(
        self, config: ModelConfig, sizes: tuple[int, int], cell: Cell, initial: Initializer
    ) -> None:
        assert config.hidden_size and config.layers
        width, size = (
            x or config.hidden_size for x in (config.embedding_size, config.encoder_size)
        )
        depth = config.encoder_layers or config.layers
        self.embedding_scale = math.sqrt(width) if config.initialization == "scaled" else 1.0
        self.embeddings = nnx.Dict({"target": nnx.Param(initial.embedding(sizes[1], width))})
        if config.tie_embeddings != "all":
            self.embeddings["source"] = nnx.Param(initial.embedding(sizes[0], width))
        self.tables: nnx.Dict = nnx.Dict()
        self.encoder_inputs = nnx.List(
            Dense(initial.kernel(inputs, cell.gates * size), jnp.tile(cell.bias(size // 2), 2))
            for inputs in [width, *[size] * (depth - 1)]
        )
        self.encoder = nnx.List(Bidirectional(cell, size // 2, initial) for _ in range(depth))

    @property
    def output_layer(self) -> Dense:
        tied = self.output.kernel is None
        return self.output.with_kernel(self.embeddings["target"][...].T) if tied else self.output

    def at_precision(self, precision: Precision) -> Self:
        model = lower_precision(self, precision)
        model.output = self.output_layer.at_precision(precision)
        return model

    def for_search(self, precision: Precision) -> Self:
        """Each unit's embedding goes through the first layer once, and is then looked up."""
        model = self.at_precision(precision)
        model.output = self.output_layer.padded(BLOCK, IMPOSSIBLE).at_precision(precision)
        for side in ("source", "target"):
            table = self._first_layer(side)(self._embedding(side) * self.embedding_scale)
            if table.size <= MAX_TABLE_VALUES:  # Under jit, one that is not kept is not computed.
                model.tables[side] = nnx.Param(table)
        return model

    def advance(self, memory: Memory, state: State, tokens: Array) -> tuple[Array, Array, State]:
        raise NotImplementedError

    def step(self, memory: Memory, state: State, tokens: Array) -> tuple[Array, Array, State]:
        features, weights, state = self.advance(memory, state, tokens)
        return self.output_layer(features), weights, state

    def _output(self, config: ModelConfig, initial: Initializer) -> Dense:
        units, width = self.embeddings["target"].shape
        kernel = initial.kernel(width, units) if config.tie_embeddings == "none" else None
        return Dense(kernel, jnp.zeros(units))

    def _read(
        self, source: Int[Array, "batch src"], dropout: Dropout
    ) -> tuple[Float[Array, "batch src enc"], Bool[Array, "batch src"], tuple[Any, ...]]:
        """The top layer's outputs, which of them are real, and each layer's final state."""
        # Shown EOS, attention settles on it and never learns to align.
        source = source[:, :-1]
        mask = (source != PAD) & (source != EOS)
        outputs, final = self.encoder[0](self._embed("source", source.T, dropout), mask.T)
        finals = [final]
        for index in range(1, len(self.encoder)):
            gates = self.encoder_inputs[index](dropout(outputs, f"encoder {index}"))
            outputs, final = self.encoder[index](gates, mask.T)
            finals.append(final)
        return outputs.swapaxes(0, 1), mask, tuple(finals)

    def _embed(self, side: str, tokens: Array, dropout: Dropout) -> Array:
        """The tokens' embeddings, after that side's first layer."""
        if side in self.tables:
            return self.tables[side][...][tokens]
        embedded = self._embedding(side)[tokens] * self.embedding_scale
        return self._first_layer(side)(dropout.words(embedded, side))

    def _embedding(self, side: str) -> Float[Array, "vocab width"]:
        return self.embeddings[side if side in self.embeddings else "target"][...]

    def _first_layer(self, side: str) -> Dense:
        return self.encoder_inputs[0] if side == "source" else self.decoder_input
