"""What every architecture shares: the initial weights, the embeddings, and the output layer."""

import math
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from jaxnmt.batch import EOS, PAD
from jaxnmt.config.resolve import ResolvedModel
from jaxnmt.config.sections import Precision
from jaxnmt.models.dense import Dense, lower_precision
from jaxnmt.models.protocol import BLOCK, IMPOSSIBLE, Memory, State
from jaxnmt.models.random import Dropout
from jaxnmt.runtime.devices import CPU, Device, FloatType

# With a fixed norm, the output layer's rows have length 1 at this width. Features grow with the
# root of the width, so the rows shrink with it, and the logits keep their range.
_UNIT_WIDTH = 256


class Initializer:
    """Draws initial weights with NumPy, which is the same on every device and compiles nothing.

    With no seed it gives zeros, for a model of which only the shape is wanted.
    """

    def __init__(self, config: ResolvedModel, seed: int | None) -> None:
        self._uniform = config.initialization == "uniform"
        self._rng = None if seed is None else np.random.default_rng(seed)

    def kernel(self, inputs: int, outputs: int) -> Float[Array, "inputs outputs"]:
        """Draws a matrix uniformly within 1 / sqrt(inputs) of zero, or 0.1 if "uniform"."""
        return self._draw((inputs, outputs), math.sqrt(1 / inputs))

    def affine(self, inputs: int, outputs: int, bias: bool = True) -> Dense:
        """Returns a layer with a newly drawn kernel and, with `bias`, a bias of zeros."""
        return Dense(self.kernel(inputs, outputs), jnp.zeros(outputs) if bias else None)

    def embedding(self, units: int, width: int) -> Float[Array, "units width"]:
        """Draws a table uniformly within 1 / sqrt(width) of zero, or 0.1 if "uniform"."""
        return self._draw((units, width), math.sqrt(1 / width))

    def _draw(self, shape: tuple[int, int], scaled_bound: float) -> Array:
        if self._rng is None:
            return jnp.zeros(shape)
        bound = np.float32(0.1 if self._uniform else scaled_bound)
        return jnp.asarray((2 * self._rng.random(shape, np.float32) - 1) * bound)


class EncoderDecoder(nnx.Module):
    """A subclass adds `encode`, `start`, `advance` and `features`, and sets `output`.

    `at_precision` sets the `device` that it computes for, and the `dtype` of its activations.
    """

    output: Dense
    device: Device = CPU
    dtype: FloatType = "float32"

    def __init__(self, config: ResolvedModel, sizes: tuple[int, int], initial: Initializer) -> None:
        width = config.embedding_size
        self.embedding_scale = math.sqrt(width) if config.initialization == "scaled" else 1.0
        self.fixed_norm = config.fixed_norm
        self.embeddings = nnx.Dict({"target": nnx.Param(initial.embedding(sizes[1], width))})
        if config.tie_embeddings != "all":
            self.embeddings["source"] = nnx.Param(initial.embedding(sizes[0], width))

    @property
    def output_layer(self) -> Dense:
        """The layer from features to logits. If it is tied, its kernel is the target embeddings."""
        if self.output.kernel is not None:
            return self.output
        table = self.embedding("target")
        if self.fixed_norm:
            table = table * math.sqrt(_UNIT_WIDTH / table.shape[1])
        return self.output.with_kernel(table.T)

    def embedding(self, side: str, tokens: Array | None = None) -> Float[Array, "... width"]:
        """Returns the "source" or "target" embeddings of these tokens, or else the whole table.

        Nguyen and Chiang (2018)'s fixed norm gives each length 1, which favours no frequent word.
        """
        table = self.embeddings[side if side in self.embeddings else "target"][...]
        rows = table if tokens is None else table[tokens]
        if not self.fixed_norm:
            return rows
        return rows * jax.lax.rsqrt(jnp.square(rows).sum(-1, keepdims=True) + 1e-9)

    def at_precision(self, precision: Precision, device: Device) -> Self:
        """Returns a copy that multiplies at this precision, as suits the device."""
        model = lower_precision(self, precision, device)
        model.output = self.output_layer.at_precision(precision, device)
        model.device, model.dtype = device, device.activations_at(precision)
        return model

    def for_search(self, precision: Precision, device: Device) -> Self:
        """Returns a copy at this precision, with its output layer padded to whole blocks."""
        model = self.at_precision(precision, device)
        model.output = self.output_layer.padded(BLOCK, IMPOSSIBLE).at_precision(precision, device)
        return model

    def advance(self, memory: Memory, state: State, tokens: Array) -> tuple[Array, Array, State]:
        """Feeds one token, and returns the output features, the attention and the new state."""
        raise NotImplementedError

    def step(self, memory: Memory, state: State, tokens: Array) -> tuple[Array, Array, State]:
        """Feeds one token, and returns the next token's logits, the attention and the new state."""
        features, weights, state = self.advance(memory, state, tokens)
        return self.output_layer(features), weights, state

    def _embed(self, side: str, tokens: Array, dropout: Dropout) -> Array:
        """Returns the scaled embeddings of "source" or "target" tokens, after dropout."""
        return dropout.words(self.embedding(side, tokens) * self.embedding_scale, side)

    def _new_output_layer(self, config: ResolvedModel, initial: Initializer) -> Dense:
        units, width = self.embeddings["target"].shape
        kernel = initial.kernel(width, units) if config.tie_embeddings == "none" else None
        return Dense(kernel, jnp.zeros(units))


def without_eos(
    source: Int[Array, "batch src+1"],
) -> tuple[Int[Array, "batch src"], Bool[Array, "batch src"]]:
    """Returns the source without its last column, and a mask that hides EOS and padding.

    Attention that can see EOS settles on it, and never learns to align.
    """
    source = source[:, :-1]
    return source, (source != PAD) & (source != EOS)
