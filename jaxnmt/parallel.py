"""The devices, what each kind computes fastest, and the one use of `pmap`."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeVar

import jax
import numpy as np

from jaxnmt.batch import Batch
from jaxnmt.errors import UserError

T = TypeVar("T")

AXIS = "devices"


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def cpu_has(feature: str) -> bool:
    return bool(np._core._multiarray_umath.__cpu_features__.get(feature))  # type: ignore[attr-defined]


def fastest_float() -> Literal["float32", "bfloat16"]:
    """bfloat16 where the hardware multiplies it natively."""
    device = jax.local_devices()[0]
    if device.platform == "gpu":
        native = float(getattr(device, "compute_capability", "0").removeprefix("gfx")[:3]) >= 8
    else:
        native = device.platform == "tpu" or cpu_has("AVX512BF16")
    return "bfloat16" if native else "float32"


def everywhere() -> jax.NamedSharding:
    """Where a step leaves its arrays. Placed otherwise, the first step would be compiled apart."""
    return jax.NamedSharding(jax.sharding.Mesh(jax.local_devices(), (AXIS,)), jax.P())


def data_parallel(step: Callable[[Any, Batch, Any], Any]) -> Callable[[Any, Batch, Any], Any]:
    """Runs `step(state, batch, settings)` on every device of every host, each with its rows.

    Each host gives the whole batch. The state is given up to the step, and all that the step
    returns is the same on each device.
    """
    mapped = jax.pmap(step, AXIS, in_axes=(None, 0, None), out_axes=None, donate_argnums=0)

    @functools.wraps(step)
    def run(state: Any, batch: Batch, settings: Any) -> Any:
        return mapped(state, Batch(*map(_deal, batch)), settings)

    return run


def summed(tree: T) -> T:
    """Over the devices, inside a step. With one device, XLA would copy every array for nothing."""
    return jax.lax.psum(tree, AXIS) if jax.lax.axis_size(AXIS) > 1 else tree


def _deal(ids: np.ndarray) -> np.ndarray:
    """Rows of padding, which count for nothing, make the batch divide among the devices."""
    padded = np.pad(ids, ((0, -len(ids) % jax.device_count()), (0, 0)))
    shape = jax.process_count(), jax.local_device_count(), -1, ids.shape[1]
    return padded.reshape(shape)[jax.process_index()]


@contextlib.contextmanager
def if_memory_runs_out(advice: str) -> Iterator[None]:
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if not re.search("RESOURCE_EXHAUSTED|Out of memory", str(error)):
            raise
        raise UserError(f"The device ran out of memory. {advice}") from None
