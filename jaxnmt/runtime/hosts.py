"""Several machines that run one command, through `jax.distributed`.

They share the run folder, and the first one writes it. A single process is the first of one, and
loads no JAX here.
"""

import dataclasses
import itertools
import os
from collections.abc import Callable, Iterator
from typing import Any

from jaxnmt.errors import UserError

SECONDS_TO_MISS_A_HOST = 60
_LONGEST_WAIT_MS = 14 * 24 * 3600 * 1000  # A lost host is found by its heartbeat, not by this.


@dataclasses.dataclass
class Hosts:
    """This process's place among the hosts, which must all make the same calls in one order.

    With a remote run folder, `publish` uploads this host's changes, and `refresh` fetches others'.
    """

    index: int = 0
    count: int = 1
    publish: Callable[[], None] = lambda: None
    refresh: Callable[[], None] = lambda: None
    _barriers: Iterator[int] = dataclasses.field(default_factory=itertools.count)

    def join(self, coordinator: str | None, process: tuple[int, int] | None) -> None:
        """Meets the other hosts. With neither argument, JAX finds a TPU pod's or a Slurm job's."""
        detection = _detection(coordinator)
        import jax

        jax.config.update("jax_enable_preemption_service", False)  # It would take SIGTERM.
        # Only host 0 fills the cache, and a program from it deadlocks against one compiled afresh.
        jax.config.update("jax_enable_compilation_cache", False)
        try:
            jax.distributed.initialize(
                coordinator,
                num_processes=process[1] if process else None,
                process_id=process[0] if process else None,
                cluster_detection_method=detection,
                heartbeat_timeout_seconds=SECONDS_TO_MISS_A_HOST,
            )
        except (ValueError, RuntimeError) as error:
            raise UserError(
                f"The hosts did not find each other: {error} "
                "Give each one --coordinator HOST:PORT and its own --process I/N."
            ) from None
        self.index, self.count = jax.process_index(), jax.process_count()

    @property
    def is_first(self) -> bool:
        """Whether this is the host that writes."""
        return self.index == 0

    def wait(self) -> None:
        """Blocks until every host is here. Unlike an exchange between devices, it may take days."""
        if self.count > 1:
            from orbax.checkpoint import multihost

            barrier = multihost.get_barrier_sync_fn()
            barrier(key=f"jaxnmt-{next(self._barriers)}", timeout_ms=_LONGEST_WAIT_MS)

    def gather(self, *numbers: float) -> list[list[float]]:
        """Returns each host's numbers, exactly."""
        if self.count == 1:
            return [list(numbers)]
        import numpy as np
        from jax.experimental.multihost_utils import process_allgather

        halves = process_allgather(np.array(numbers, np.float64).view(np.uint32))
        return np.ascontiguousarray(halves).view(np.float64).tolist()

    def in_turn(self, write: Callable[[], object], read: Callable[[], Any] = lambda: None) -> Any:
        """Has the first host call `write`. Then every host sees its files, and returns `read()`."""
        if self.is_first:
            write()
            self.publish()
        self.wait()
        if not self.is_first:
            self.refresh()
        result = read()
        self.wait()
        return result


def _detection(coordinator: str | None) -> str | None:
    """Left to itself, JAX tries each kind of cluster, and may ask a cloud's metadata server."""
    if coordinator:
        return "deactivate"
    if "SLURM_JOB_ID" not in os.environ:
        return None
    if "SLURM_STEP_NODELIST" not in os.environ:
        raise UserError("In a Slurm job, --distributed needs srun: write srun before the command.")
    return "slurm"
