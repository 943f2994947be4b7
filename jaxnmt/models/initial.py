"""The weights that training starts from."""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxnmt.config.resolve import ResolvedModel
from jaxnmt.models.dense import Dense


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
