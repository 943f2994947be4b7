"""The affine layer, and the matrix products of all models.

A product multiplies in the type of its second operand, such as a kernel, and sums in float32. Left
to autodiff, the backward products of bfloat16 operands would multiply in float32. And left to XLA,
float32 operands would be rounded: to TF32 on a GPU, and to bfloat16 on a TPU.
"""

import functools
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxnmt.config.sections import Precision
from jaxnmt.runtime.devices import Device, FloatType

T = TypeVar("T")

_INT8_MAX = 127


class Dense(nnx.Module):
    """An affine layer whose outputs are of type `dtype`.

    An int8 kernel has a `scale` for each column, and each row of its input gets one too.
    """

    def __init__(
        self,
        kernel: Array | None,
        bias: Array | None = None,
        scale: Array | None = None,
        dtype: FloatType = "float32",
    ) -> None:
        self.dtype = dtype
        self.kernel = nnx.data(None if kernel is None else nnx.Param(kernel))
        self.bias = nnx.data(None if bias is None else nnx.Param(bias))
        self.scale = nnx.data(None if scale is None else nnx.Param(scale))

    def __call__(self, x: Float[Array, "... in"]) -> Float[Array, "... out"]:
        assert self.kernel is not None
        rows = x.reshape(-1, x.shape[-1])
        if self.scale is None:
            product = _Product("ri,io->ro", result=self.dtype, to_x=x.dtype, to_y=self.dtype)
            y = _product(rows, self.kernel[...], product)
        else:
            levels, step = _quantize(rows.astype(jnp.float32), axis=1)
            sums = jnp.dot(levels, self.kernel[...], preferred_element_type=jnp.int32)
            y = (sums * step * self.scale[...]).astype(self.dtype)
        y = y if self.bias is None else _add_bias(y, self.bias[...])
        return y.reshape(*x.shape[:-1], -1)

    @property
    def outputs(self) -> int:
        """The number of output units."""
        assert self.kernel is not None
        return self.kernel.shape[1]

    def with_kernel(
        self, kernel: Array, scale: Array | None = None, dtype: FloatType = "float32"
    ) -> "Dense":
        """Returns a layer with this kernel and the same bias."""
        return Dense(kernel, None if self.bias is None else self.bias[...], scale, dtype)

    def columns(self, which: Array | slice) -> "Dense":
        """Returns the layer that computes only these outputs."""
        return jax.tree.map(lambda x: x[..., which], self)

    def padded(self, multiple: int, value: float) -> "Dense":
        """Returns the layer with extra outputs fixed at `value`, up to a multiple of `multiple`."""
        assert self.kernel is not None and self.bias is not None
        more = (0, -self.outputs % multiple)
        bias = jnp.pad(self.bias[...], more, constant_values=value)
        return Dense(jnp.pad(self.kernel[...], ((0, 0), more)), bias)

    def at_precision(self, precision: Precision, device: Device) -> "Dense":
        """Returns a copy that multiplies at this precision."""
        if self.kernel is None:
            return self
        kernel, dtype = self.kernel[...], device.activations_at(precision)
        if precision != "int8":
            return self.with_kernel(kernel.astype(precision), dtype=dtype)
        return self.with_kernel(*_quantize(kernel, axis=0), dtype)


def lower_precision(tree: T, precision: Precision, device: Device) -> T:
    """Returns a copy of the tree with every `Dense` in it at this precision."""
    return jax.tree.map(
        lambda node: node.at_precision(precision, device) if isinstance(node, Dense) else node,
        tree,
        is_leaf=lambda node: isinstance(node, Dense),
    )


def _quantize(x: Array, axis: int) -> tuple[Array, Array]:
    step = jnp.maximum(jnp.abs(x).max(axis, keepdims=True), 1e-12) / _INT8_MAX
    return jnp.round(x * (1 / step)).astype(jnp.int8), step


def einsum(subscripts: str, x: Array, y: Array, dtype: DTypeLike = jnp.float32) -> Array:
    """Returns `jnp.einsum` of two arrays as `dtype`. Each axis must appear in two of the three."""
    return _product(x, y, _Product(subscripts, result=dtype, to_x=x.dtype, to_y=y.dtype))


class _Product(NamedTuple):
    """A product's subscripts, and the types in which its result and its gradients are formed."""

    subscripts: str
    result: DTypeLike
    to_x: DTypeLike
    to_y: DTypeLike


def _contract(subscripts: str, a: Array, b: Array, dtype: DTypeLike) -> Array:
    """Transposes no matrix: on a CPU, XLA multiplies in float32 after a bfloat16 transpose."""
    precision = jax.lax.Precision.HIGHEST if b.dtype == jnp.float32 else None
    return jnp.einsum(subscripts, a, b, precision=precision, preferred_element_type=dtype)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _product(x: Array, y: Array, product: _Product) -> Array:
    return _forward(x, y, product)[0]


def _forward(x: Array, y: Array, product: _Product) -> tuple[Array, tuple[Array, Array]]:
    x = x.astype(y.dtype)
    return _contract(product.subscripts, x, y, product.result), (x, y)


def _backward(
    product: _Product, saved: tuple[Array, Array], gradient: Array
) -> tuple[Array, Array]:
    x, y = saved
    first, second, result = product.subscripts.replace("->", ",").split(",")
    gradient = gradient.astype(y.dtype)
    to_y = _contract(f"{first},{result}->{second}", x, gradient, product.to_y).astype(y.dtype)
    to_x = _contract(f"{result},{second}->{first}", gradient, y, product.to_x)
    return to_x, to_y


_product.defvjp(_forward, _backward)


def _add_bias(y: Float[Array, "rows out"], bias: Float[Array, "out"]) -> Float[Array, "rows out"]:
    """Returns `y + bias` in the type of `y`."""
    return y + bias if y.dtype == bias.dtype else _add_rounded(y, bias)


@jax.custom_vjp
def _add_rounded(y: Array, bias: Array) -> Array:
    # A GPU adds it inside the product's kernel, but only if it has been rounded beforehand.
    return y + jax.lax.optimization_barrier(bias.astype(y.dtype))


_add_rounded.defvjp(
    lambda y, bias: (_add_rounded(y, bias), None),
    lambda _, gradient: (gradient, gradient.sum(0, jnp.float32)),
)
