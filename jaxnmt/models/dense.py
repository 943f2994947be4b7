"""The affine layer, which multiplies at the precision in which its kernel is stored."""

from typing import TypeVar

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from jaxnmt.config import Precision

T = TypeVar("T")

_INT8_MAX = 127


class Dense(nnx.Module):
    """An int8 kernel has a `scale` for each column, and each row of its input gets one too."""

    def __init__(
        self, kernel: Array | None, bias: Array | None = None, scale: Array | None = None
    ) -> None:
        self.kernel = nnx.data(None if kernel is None else nnx.Param(kernel))
        self.bias = nnx.data(None if bias is None else nnx.Param(bias))
        self.scale = nnx.data(None if scale is None else nnx.Param(scale))

    def __call__(self, x: Float[Array, "... in"]) -> Float[Array, "... out"]:
        assert self.kernel is not None
        rows = x.reshape(-1, x.shape[-1])
        if self.scale is None:
            y = _product(rows, self.kernel[...])
        else:
            levels, step = _quantize(rows, axis=1)
            sums = jnp.dot(levels, self.kernel[...], preferred_element_type=jnp.int32)
            y = sums * step * self.scale[...]
        y = y if self.bias is None else y + self.bias[...]
        return y.reshape(*x.shape[:-1], -1)

    @property
    def outputs(self) -> int:
        assert self.kernel is not None
        return self.kernel.shape[1]

    def with_kernel(self, kernel: Array, scale: Array | None = None) -> "Dense":
        return Dense(kernel, None if self.bias is None else self.bias[...], scale)

    def columns(self, which: Array | slice) -> "Dense":
        """The layer that computes these outputs alone."""
        return jax.tree.map(lambda x: x[..., which], self)

    def padded(self, multiple: int, value: float) -> "Dense":
        """With more outputs, all of this value, so that their number is a multiple."""
        assert self.kernel is not None and self.bias is not None
        more = (0, -self.outputs % multiple)
        bias = jnp.pad(self.bias[...], more, constant_values=value)
        return Dense(jnp.pad(self.kernel[...], ((0, 0), more)), bias)

    def at_precision(self, precision: Precision) -> "Dense":
        if self.kernel is None:
            return self
        kernel = self.kernel[...]
        if precision != "int8":
            return self.with_kernel(kernel.astype(precision))
        return self.with_kernel(*_quantize(kernel, axis=0))


def lower_precision(tree: T, precision: Precision) -> T:
    """A copy of the tree with every `Dense` in it at this precision."""
    return jax.tree.map(
        lambda node: node.at_precision(precision) if isinstance(node, Dense) else node,
        tree,
        is_leaf=lambda node: isinstance(node, Dense),
    )


def _quantize(x: Array, axis: int) -> tuple[Array, Array]:
    step = jnp.maximum(jnp.abs(x).max(axis, keepdims=True), 1e-12) / _INT8_MAX
    return jnp.round(x * (1 / step)).astype(jnp.int8), step


def _dot(a: Array, a_axis: int, b: Array, b_axis: int) -> Array:
    """Names the summed axes: on a CPU, XLA multiplies in float32 after a bfloat16 transpose."""
    axes = (((a_axis,), (b_axis,)), ((), ()))
    return jax.lax.dot_general(a, b, axes, preferred_element_type=jnp.float32)


@jax.custom_vjp
def _product(
    x: Float[Array, "rows in"], kernel: Float[Array, "in out"]
) -> Float[Array, "rows out"]:
    """Sums in float32. Left to autodiff, the backward products would multiply in float32 too."""
    return _product_forward(x, kernel)[0]


def _product_forward(x: Array, kernel: Array) -> tuple[Array, tuple[Array, Array]]:
    x = x.astype(kernel.dtype)
    return _dot(x, 1, kernel, 0), (x, kernel)


def _product_backward(saved: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    x, kernel = saved
    gradient = gradient.astype(kernel.dtype)
    return _dot(gradient, 1, kernel, 1), _dot(x, 0, gradient, 0).astype(kernel.dtype)


_product.defvjp(_product_forward, _product_backward)
