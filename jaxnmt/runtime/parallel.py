"""Spreading a step over the devices: the one use of `pmap`."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import jax
import numpy as np

from jaxnmt.batch import Batch
from jaxnmt.errors import UserError
from jaxnmt.runtime.workers import compile_all

T = TypeVar("T")

AXIS = "devices"


def replicated_sharding() -> jax.NamedSharding:
    """Returns the sharding that puts a whole copy of an array on each of this host's devices.

    A step leaves its arrays so. Placed otherwise, the first step would be compiled apart.
    """
    return jax.NamedSharding(jax.sharding.Mesh(jax.local_devices(), (AXIS,)), jax.P())


class DataParallel:
    """Runs `step(state, batch, inputs)` on every device of every host, each with its rows.

    Each host gives the whole batch. The state is donated to the step, and all that the step
    returns is the same on each device.
    """

    def __init__(self, step: Callable[[Any, Batch, Any], Any]) -> None:
        self._mapped = jax.pmap(
            step, AXIS, in_axes=(None, 0, None), out_axes=None, donate_argnums=0
        )

    def __call__(self, state: Any, batch: Batch, inputs: Any) -> Any:
        return self._mapped(state, Batch(*map(_shard_batch, batch)), inputs)

    def compile(self, state: Any, batches: Iterable[Batch], inputs: Any) -> Iterator[None]:
        """Compiles for each batch's shape, on every core at once, and yields as each is done."""
        sharded = (Batch(*map(_shard_batch, batch)) for batch in batches)
        return compile_all(self._mapped.lower(state, batch, inputs).compile for batch in sharded)


def summed(tree: T) -> T:
    """Sums a tree over the devices, inside a step.

    With one device it skips `psum`, for which XLA would copy every array.
    """
    return jax.lax.psum(tree, AXIS) if jax.lax.axis_size(AXIS) > 1 else tree


def _shard_batch(ids: np.ndarray) -> np.ndarray:
    """Returns this host's rows, by device. Rows of padding make the batch divide evenly."""
    padded = np.pad(ids, ((0, -len(ids) % jax.device_count()), (0, 0)))
    shape = jax.process_count(), jax.local_device_count(), -1, ids.shape[1]
    return padded.reshape(shape)[jax.process_index()]


@contextlib.contextmanager
def if_memory_runs_out(advice: str) -> Iterator[None]:
    """Turns a device's out-of-memory error inside the block into a UserError with this advice."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if not re.search("RESOURCE_EXHAUSTED|Out of memory", str(error)):
            raise
        raise UserError(f"The device ran out of memory. {advice}") from None
