"""The Transformer's sublayers: attention and feed-forward, each with a norm and a residual sum."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from jaxnmt.config.layout import Activation, Layout
from jaxnmt.models.base import Initializer
from jaxnmt.models.dense import Dense


class Norm(nnx.Module):
    """A layer norm or, with no `bias`, Zhang and Sennrich (2019)'s RMS norm."""

    def __init__(self, size: int, layout: Layout) -> None:
        self.gain, self.epsilon = nnx.Param(jnp.ones(size)), layout.epsilon
        self.bias = nnx.data(None if layout.rms_norm else nnx.Param(jnp.zeros(size)))

    def __call__(self, x: Float[Array, "... hidden"]) -> Float[Array, "... hidden"]:
        bias = None if self.bias is None else self.bias[...]
        return _normalize(x, self.gain[...], bias, self.epsilon)


# Without the checkpoint, the backward pass would keep a float32 copy of each input.
@functools.partial(jax.checkpoint, static_argnums=3)
def _normalize(x: Array, gain: Array, bias: Array | None, epsilon: float) -> Array:
    wide = x.astype(jnp.float32)
    if bias is None:
        scale = jax.lax.rsqrt(jnp.square(wide).mean(-1, keepdims=True) + epsilon)
        return (wide * scale * gain).astype(x.dtype)
    return (jax.nn.standardize(wide, epsilon=epsilon) * gain + bias).astype(x.dtype)


class Sublayer(nnx.Module):
    """It normalises its input or, in a post-norm layout, the sum of its input and its output."""

    def __init__(self, size: int, layout: Layout) -> None:
        self.layout, self.norm = layout, Norm(size, layout)

    def add(self, x: Float[Array, "... hidden"], output: Float[Array, "... hidden"]) -> Array:
        """Returns the next sublayer's input, given this one's input and output."""
        return self.norm(x + output) if self.layout.post_norm else x + output

    def _normalized_input(self, x: Array) -> Array:
        return x if self.layout.post_norm else self.norm(x)


class FeedForward(Sublayer):
    def __init__(self, size: int, inner: int, initial: Initializer, layout: Layout) -> None:
        super().__init__(size, layout)
        self.up = initial.affine(size, 2 * inner if layout.gated else inner, layout.biases)
        self.down = initial.affine(inner, size, layout.biases)

    def __call__(self, x: Float[Array, "... hidden"]) -> Float[Array, "... hidden"]:
        inner, activate = self.up(self._normalized_input(x)), _ACTIVATIONS[self.layout.activation]
        if not self.layout.gated:
            return self.down(activate(inner))
        gate, linear = jnp.split(inner, 2, -1)
        return self.down(activate(gate) * linear)


@jax.custom_jvp
def _relu(x: Array) -> Array:
    """Applies a ReLU whose derivative reads its output, so that its input need not be stored."""
    return jnp.maximum(x, 0)


_relu.defjvps(lambda tangent, output, x: jnp.where(output > 0, tangent, 0))

_ACTIVATIONS: dict[Activation, Callable[[Array], Array]] = {
    "relu": _relu,
    "gelu": functools.partial(jax.nn.gelu, approximate=False),
    "gelu_tanh": functools.partial(jax.nn.gelu, approximate=True),
    "swish": jax.nn.swish,
}


class Attention(Sublayer):
    """The norm and projections of self-attention, or with `of_source`, of cross-attention."""

    def __init__(
        self, size: int, heads: int, initial: Initializer, layout: Layout, *, of_source: bool
    ) -> None:
        super().__init__(size, layout)
        width = heads * layout.head_size if layout.head_size else size
        self.heads, self.width, biases = heads, width, layout.biases
        # Projects the sublayer's own input. Stored arrays bear this name, so it cannot change.
        self.own = initial.affine(size, width if of_source else 3 * width, biases)
        self.source = nnx.data(initial.affine(size, 2 * width, biases) if of_source else None)
        self.output = initial.affine(width, size, biases)

    def inputs(self, x: Float[Array, "... hidden"]) -> list[Float[Array, "... heads size"]]:
        """Returns the input's queries, and for self-attention its keys and values."""
        queries, *others = self._heads(self.own, self._normalized_input(x))
        if not self.layout.scaled_attention:  # This undoes the scaling in `multihead`.
            queries *= queries.shape[-1] ** 0.5
        return [queries, *others]

    def of_source(self, x: Float[Array, "... hidden"]) -> list[Float[Array, "... heads size"]]:
        """Returns the keys and the values of the encoder's output."""
        assert self.source
        return self._heads(self.source, x)

    def join(self, contexts: Float[Array, "... heads size"]) -> Float[Array, "... hidden"]:
        """Concatenates the heads' contexts, and returns their output projection."""
        return self.output(contexts.reshape(*contexts.shape[:-2], -1))

    def _heads(self, layer: Dense, x: Array) -> list[Array]:
        parts = jnp.split(layer(x), layer.outputs // self.width, -1)
        return [part.reshape(*x.shape[:-1], self.heads, -1) for part in parts]
