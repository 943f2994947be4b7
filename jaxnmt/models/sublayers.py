"""The Transformer's sublayers. Each normalises its input, and its output is added to that."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from jaxnmt import parallel
from jaxnmt.models.dense import Dense
from jaxnmt.models.initial import Initializer

EPSILON = 1e-5


class Norm(nnx.Module):
    def __init__(self, size: int) -> None:
        self.gain, self.bias = nnx.Param(jnp.ones(size)), nnx.Param(jnp.zeros(size))

    def __call__(self, x: Float[Array, "... hidden"]) -> Float[Array, "... hidden"]:
        return jax.nn.standardize(x, epsilon=EPSILON) * self.gain[...] + self.bias[...]


class FeedForward(nnx.Module):
    def __init__(self, size: int, inner: int, initial: Initializer) -> None:
        self.norm = Norm(size)
        self.up, self.down = initial.affine(size, inner), initial.affine(inner, size)

    def __call__(self, x: Float[Array, "... hidden"]) -> Float[Array, "... hidden"]:
        return self.down(jax.nn.relu(self.up(self.norm(x))))


class Attention(nnx.Module):
    """The weights round an attention. One that reads the source has keys and values `of_source`."""

    def __init__(self, size: int, heads: int, initial: Initializer, *, of_source: bool) -> None:
        self.heads, self.size, self.norm = heads, size, Norm(size)
        self.own = initial.affine(size, size if of_source else 3 * size)
        self.source = nnx.data(initial.affine(size, 2 * size) if of_source else None)
        self.output = initial.affine(size, size)

    def inputs(self, x: Float[Array, "... hidden"]) -> list[Float[Array, "... heads size"]]:
        """The queries; and for self-attention, then the keys and the values."""
        return self._heads(self.own, self.norm(x))

    def of_source(self, x: Float[Array, "... hidden"]) -> list[Float[Array, "... heads size"]]:
        assert self.source
        return self._heads(self.source, x)

    def join(self, contexts: Float[Array, "... heads size"]) -> Float[Array, "... hidden"]:
        return self.output(contexts.reshape(*contexts.shape[:-2], -1).astype(jnp.float32))

    def _heads(self, layer: Dense, x: Array) -> list[Array]:
        assert layer.kernel is not None
        y = layer(x)
        if layer.kernel.dtype == jnp.bfloat16 and not parallel.on_cpu():
            y = y.astype(jnp.bfloat16)
        parts = jnp.split(y, layer.outputs // self.size, -1)
        return [part.reshape(*x.shape[:-1], self.heads, -1) for part in parts]
