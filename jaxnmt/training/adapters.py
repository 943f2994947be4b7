"""Low-rank adapters (Hu et al., 2022): each kernel stays frozen, and a thin product is added."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxnmt.models.architectures import named_arrays, with_arrays
from jaxnmt.models.dense import einsum
from jaxnmt.models.protocol import Model

ALPHA = 16  # The product is scaled by this over the rank, so that one rate suits every rank.

# By a kernel's name, the `[in, rank]` and `[rank, out]` factors of what is added to it.
Adapters = dict[str, tuple[Array, Array]]


def new_adapters(model: Model, rank: int, seed: int) -> Adapters:
    """Returns adapters that change nothing yet, for every kernel but the output layer's."""
    rng, adapters = np.random.default_rng(seed), Adapters()
    for name, kernel in named_arrays(model).items():
        if name.endswith("/kernel") and name != "output/kernel":
            inputs, outputs = kernel.shape
            down = rng.uniform(-1, 1, (inputs, rank)) * inputs**-0.5
            adapters[name] = jnp.asarray(down, jnp.float32), jnp.zeros((rank, outputs))
    return adapters


class Adapted(NamedTuple):
    """The frozen model that adapters are added to."""

    model: Model

    def whole(self, adapters: Adapters) -> Model:
        """Returns an ordinary model, with each adapter added to its kernel."""
        arrays = named_arrays(self.model)
        for name, (down, up) in adapters.items():
            arrays[name] = arrays[name] + einsum("ir,ro->io", down, up * (ALPHA / len(up)))
        return with_arrays(self.model, arrays)
