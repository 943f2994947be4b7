"""`lax.scan` for a recurrent network, with weight gradients formed once, after the loop.

Plain autodiff multiplies out each layer's gradient at every step, and adds it to a running total
as large as the weights. Here the loop only records what went into each layer and what gradient
came back to it; one large product over all steps then gives the same sum.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

# Each layer is a tree of arrays that can be called, and takes any leading axes.
Layers = Mapping[str, Callable[[Array], Array]]
Step = Callable[[Layers, Any, Any], tuple[Any, Any]]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 4))
def scan(step: Step, layers: Layers, carry: Any, inputs: Any, unroll: int) -> tuple[Any, Any]:
    """Scans `step(layers, carry, input)`, which calls each layer once and closes over no array.

    Each turn of the loop takes `unroll` steps, whose small operations XLA can then fuse.
    """
    return jax.lax.scan(functools.partial(step, layers), carry, inputs, unroll=unroll)


def _forward(step: Step, layers: Layers, carry: Any, inputs: Any, unroll: int) -> tuple[Any, Any]:
    def probed_step(carry: Any, now: tuple[Any, dict[str, Array] | None]) -> tuple[Any, Any]:
        x, probes = now
        went_in, came_out = {}, {}

        def call(name: str, value: Array) -> Array:
            went_in[name], came_out[name] = value, layers[name](value)
            # A probe is zero, and its gradient is that of the layer's output.
            return came_out[name] if probes is None else came_out[name] + probes[name]

        carry, y = step({name: functools.partial(call, name) for name in layers}, carry, x)
        return carry, (y, went_in if probes else came_out)

    def run(carry: Any, inputs: Any, probes: dict[str, Array] | None) -> tuple[Any, Any]:
        carry, (outputs, recorded) = jax.lax.scan(
            probed_step, carry, (inputs, probes), unroll=unroll
        )
        return (carry, outputs), recorded

    probes = jax.tree.map(jnp.zeros_like, jax.eval_shape(run, carry, inputs, None)[1])
    result, pull_back, went_in = jax.vjp(run, carry, inputs, probes, has_aux=True)
    return result, (layers, pull_back, went_in)


def _backward(step: Step, unroll: int, saved: Any, gradient: Any) -> tuple[Any, Any, Any]:
    layers, pull_back, went_in = saved
    to_carry, to_inputs, came_back = pull_back(gradient)
    _, to_layers = jax.vjp(lambda layers: {n: layers[n](went_in[n]) for n in layers}, layers)
    return *to_layers(came_back), to_carry, to_inputs


scan.defvjp(_forward, _backward)
