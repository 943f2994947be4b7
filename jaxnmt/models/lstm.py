"""The LSTM cell, and the bidirectional layer made of two."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float

from jaxnmt.models.dense import Dense
from jaxnmt.models.initial import Initializer
from jaxnmt.models.recurrence import Layers, scan


class CellState(NamedTuple):
    cell: Float[Array, "... hidden"]
    hidden: Float[Array, "... hidden"]


@jax.checkpoint  # Redoing five activations costs less than storing them at every step.
def lstm(gates: Float[Array, "... 4*hidden"], cell: Float[Array, "... hidden"]) -> CellState:
    """Hochreiter and Schmidhuber's cell, from its input, forget, candidate and output gates."""
    write, keep, candidate, read = jnp.split(gates, 4, axis=-1)
    cell = _sigmoid(keep) * cell + _sigmoid(write) * jnp.tanh(candidate)
    return CellState(cell, _sigmoid(read) * jnp.tanh(cell))


def _sigmoid(x: Array) -> Array:
    return 0.5 * jnp.tanh(0.5 * x) + 0.5


def gate_bias(size: int, forget: float) -> Float[Array, "4*hidden"]:
    return jnp.asarray(np.repeat(np.array([0, forget, 0, 0], np.float32), size))


class Bidirectional(nnx.Module):
    """The recurrent weights of a layer that reads both ways, with `size` units each way."""

    def __init__(self, size: int, initial: Initializer) -> None:
        self.size = size
        self.forward = Dense(initial.kernel(size, 4 * size))
        self.backward = Dense(initial.kernel(size, 4 * size))

    def __call__(
        self, gates: Float[Array, "src batch 8*size"], mask: Bool[Array, "src batch"]
    ) -> tuple[Float[Array, "src batch 2*size"], CellState]:
        """From the inputs' share of both ways' gates, to the outputs and the final state."""
        forward, backward = jnp.split(gates, 2, axis=-1)
        inputs = {"forward": (forward, mask), "backward": (backward[::-1], mask[::-1])}
        zeros = jnp.zeros((mask.shape[1], self.size))
        layers = {"forward": self.forward, "backward": self.backward}
        last, outputs = scan(
            _both_ways, layers, dict.fromkeys(layers, CellState(zeros, zeros)), inputs
        )
        final = jax.tree.map(
            lambda *ways: jnp.concatenate(ways, -1), last["forward"], last["backward"]
        )
        return jnp.concatenate([outputs["forward"], outputs["backward"][::-1]], -1), final


def _both_ways(
    layers: Layers, states: dict[str, CellState], inputs: dict[str, tuple[Array, Array]]
) -> tuple[dict[str, CellState], dict[str, Array]]:
    after = {}
    for way, (gates, is_token) in inputs.items():
        old = states[way]
        new = lstm(gates + layers[way](old.hidden), old.cell)
        # The state passes over padding unchanged.
        after[way] = CellState(
            *(jnp.where(is_token[:, None], *x) for x in zip(new, old, strict=True))
        )
    return after, {way: state.hidden for way, state in after.items()}
