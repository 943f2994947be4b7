"""What the recurrent models share: the cells, the bidirectional encoder, and attention.

A cell is given its gates, so that the products can be made elsewhere. In attention the source has
no beam axis, so that beams share one copy of it.
"""

import dataclasses
import functools
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from jaxnmt.config.resolve import ResolvedModel
from jaxnmt.config.sections import Precision
from jaxnmt.models.base import EncoderDecoder, Initializer, without_eos
from jaxnmt.models.dense import Dense, einsum
from jaxnmt.models.protocol import IMPOSSIBLE
from jaxnmt.models.random import Dropout
from jaxnmt.models.scan import Layers, scan
from jaxnmt.runtime.devices import Device

MAX_TABLE_VALUES = 2**28  # A gigabyte. The table of 500,000 words would take eight.


class CellState(NamedTuple):
    cell: Float[Array, "... hidden"]
    hidden: Float[Array, "... hidden"]


class GRUState(NamedTuple):
    hidden: Float[Array, "... hidden"]


@jax.checkpoint  # Redoing five activations costs less than storing them at every step.
def lstm(gates: Float[Array, "... 4*hidden"], cell: Float[Array, "... hidden"]) -> CellState:
    """Returns the next state of Hochreiter and Schmidhuber's LSTM cell.

    The gates are in the order input, forget, candidate, output.
    """
    write, keep, candidate, read = jnp.split(gates.astype(cell.dtype), 4, axis=-1)
    cell = _sigmoid(keep) * cell + _sigmoid(write) * jnp.tanh(candidate)
    return CellState(cell, _sigmoid(read) * jnp.tanh(cell))


@jax.checkpoint
def gru(
    from_input: Float[Array, "... 3*hidden"],
    from_state: Float[Array, "... 3*hidden"],
    hidden: Float[Array, "... hidden"],
) -> Float[Array, "... hidden"]:
    """Returns the next state of Cho et al.'s GRU, from the input's and the state's gates.

    The gates are in the order reset, update, candidate. As in Flax and cuDNN, the reset comes after
    the state's product, so that one product serves.
    """
    inputs, states = (jnp.split(x.astype(hidden.dtype), 3, -1) for x in (from_input, from_state))
    reset, keep = _sigmoid(inputs[0] + states[0]), _sigmoid(inputs[1] + states[1])
    return keep * hidden + (1 - keep) * jnp.tanh(inputs[2] + reset * states[2])


def _sigmoid(x: Array) -> Array:
    return 0.5 * jnp.tanh(0.5 * x) + 0.5


@dataclasses.dataclass(frozen=True)
class LSTM:
    forget_bias: float
    gates = 4

    def bias(self, size: int) -> Float[Array, "4*hidden"]:
        """Returns the gates' initial bias, which is zero but for the forget gate."""
        return jnp.asarray(np.repeat(np.array([0, self.forget_bias, 0, 0], np.float32), size))

    def start(self, zeros: Float[Array, "batch hidden"]) -> CellState:
        """Returns the state before the first token."""
        return CellState(zeros, zeros)

    def __call__(self, from_input: Array, from_state: Array, state: CellState) -> CellState:
        return lstm(from_input + from_state, state.cell)


@dataclasses.dataclass(frozen=True)
class GRU:
    gates = 3

    def bias(self, size: int) -> Float[Array, "3*hidden"]:
        """Returns the gates' initial bias, which is zero."""
        return jnp.zeros(3 * size)

    def start(self, zeros: Float[Array, "batch hidden"]) -> GRUState:
        """Returns the state before the first token."""
        return GRUState(zeros)

    def __call__(self, from_input: Array, from_state: Array, state: GRUState) -> GRUState:
        return GRUState(gru(from_input, from_state, state.hidden))


Cell = LSTM | GRU


class Bidirectional(nnx.Module):
    """The recurrent weights of a layer with `size` units each way."""

    def __init__(self, cell: Cell, size: int, initial: Initializer) -> None:
        self.cell, self.size = cell, size
        self.forward = Dense(initial.kernel(size, cell.gates * size))
        self.backward = Dense(initial.kernel(size, cell.gates * size))

    def __call__(
        self, gates: Float[Array, "src batch gates"], mask: Bool[Array, "src batch"], unroll: int
    ) -> tuple[Float[Array, "src batch 2*size"], Any]:
        """Returns the outputs and the final state, given the inputs' share of both ways' gates."""
        forward, backward = jnp.split(gates, 2, axis=-1)
        inputs = {"forward": (forward, mask), "backward": (backward[::-1], mask[::-1])}
        layers = {"forward": self.forward, "backward": self.backward}
        first = dict.fromkeys(layers, self.cell.start(jnp.zeros((mask.shape[1], self.size))))
        step = functools.partial(_both_ways, self.cell)
        last, outputs = scan(step, layers, first, inputs, unroll)
        final = jax.tree.map(lambda *x: jnp.concatenate(x, -1), last["forward"], last["backward"])
        return jnp.concatenate([outputs["forward"], outputs["backward"][::-1]], -1), final


def _both_ways(
    cell: Cell, layers: Layers, states: dict[str, Any], inputs: dict[str, tuple[Array, Array]]
) -> tuple[dict[str, Any], dict[str, Array]]:
    after = {}
    for way, (gates, is_token) in inputs.items():
        old = states[way]
        new = cell(gates, layers[way](old.hidden), old)
        # The state passes over padding unchanged.
        after[way] = jax.tree.map(functools.partial(jnp.where, is_token[:, None]), new, old)
    return after, {way: state.hidden for way, state in after.items()}


class RecurrentModel(EncoderDecoder):
    """A subclass adds its decoder, whose first layer over embeddings is `decoder_input`."""

    decoder_input: Dense

    def __init__(
        self, config: ResolvedModel, sizes: tuple[int, int], cell: Cell, initial: Initializer
    ) -> None:
        super().__init__(config, sizes, initial)
        width, size, depth = config.embedding_size, config.encoder_size, config.encoder_layers
        self.tables: nnx.Dict = nnx.Dict()
        self.encoder_inputs = nnx.List(
            Dense(initial.kernel(inputs, cell.gates * size), jnp.tile(cell.bias(size // 2), 2))
            for inputs in [width, *[size] * (depth - 1)]
        )
        self.encoder = nnx.List(Bidirectional(cell, size // 2, initial) for _ in range(depth))

    def for_search(self, precision: Precision, device: Device) -> Self:
        """Returns a copy for search, with each embedding's pass through the first layer stored."""
        model = super().for_search(precision, device)
        for side in ("source", "target"):
            table = self._first_layer(side)(self.embedding(side) * self.embedding_scale)
            if table.size <= MAX_TABLE_VALUES:  # Under jit, one that is not kept is not computed.
                model.tables[side] = nnx.Param(table.astype(model.dtype))
        return model

    def _run_encoder(
        self, source: Int[Array, "batch src"], dropout: Dropout
    ) -> tuple[Float[Array, "batch src enc"], Bool[Array, "batch src"], tuple[Any, ...]]:
        """Returns the top layer's outputs, the source mask, and each layer's final state."""
        source, mask = without_eos(source)
        gates, unroll = self._input_gates("source", source.T, dropout), self.device.unroll
        outputs, final = self.encoder[0](gates, mask.T, unroll)
        finals = [final]
        for index in range(1, len(self.encoder)):
            gates = self.encoder_inputs[index](dropout(outputs, f"encoder {index}"))
            outputs, final = self.encoder[index](gates, mask.T, unroll)
            finals.append(final)
        return outputs.swapaxes(0, 1), mask, tuple(finals)

    def _input_gates(self, side: str, tokens: Array, dropout: Dropout) -> Array:
        """Returns the tokens' embeddings, after that side's first layer."""
        if side in self.tables:
            return self.tables[side][...][tokens]
        return self._first_layer(side)(self._embed(side, tokens, dropout))

    def _first_layer(self, side: str) -> Dense:
        return self.encoder_inputs[0] if side == "source" else self.decoder_input


def attention_weights(
    scores: Float[Array, "batch beam src"], mask: Bool[Array, "batch src"]
) -> Float[Array, "batch beam src"]:
    """Returns the softmax of the scores over the source positions that `mask` marks as real."""
    # The floor is finite, or a row of nothing but padding would be NaN.
    return jax.nn.softmax(jnp.where(mask[:, None], scores, IMPOSSIBLE))


def attention_context(
    values: Float[Array, "batch src hidden"], weights: Float[Array, "... batch beam src"]
) -> Float[Array, "... batch beam hidden"]:
    """Returns the context vectors: the sum of `values` under the attention weights."""
    return einsum("...bks,bsh->...bkh", weights, values)
