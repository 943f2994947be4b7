"""Saving and resuming a run, through Orbax."""

import dataclasses
import logging
import shutil
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from jaxnmt.errors import UserError
from jaxnmt.models.architectures import named_arrays, with_arrays
from jaxnmt.runtime import parallel
from jaxnmt.storage.manifests import CHECKPOINT_MARK
from jaxnmt.training.history import History
from jaxnmt.training.step import TrainState

log = logging.getLogger(__name__)


class Checkpoints:
    """Keeps the last two checkpoints. Every host holds the whole state, so only one `writes`."""

    def __init__(self, folder: Path, writes: bool) -> None:
        self._folder, self._writes = folder, writes
        if writes:
            folder.mkdir(parents=True, exist_ok=True)
            for step in folder.glob("[0-9]*/"):
                if not (step / CHECKPOINT_MARK).exists():  # Its upload was cut.
                    shutil.rmtree(step)
        single_writer = ocp.options.MultiprocessingOptions(
            primary_host=jax.process_index(),
            active_processes={jax.process_index()} if jax.process_count() > 1 else None,
        )
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2,
            create=False,
            enable_async_checkpointing=False,
            cleanup_tmp_directories=writes,
            multiprocessing_options=single_writer,
        )
        self._manager = ocp.CheckpointManager(folder.resolve(), options=options)

    def save(self, state: TrainState, history: History) -> None:
        """Writes the history, and the state but for its frozen weights, unless that is done."""
        if not self._writes or history.step in self._manager.all_steps():
            return
        changing = named_arrays(state._replace(frozen=None))
        arrays = {name.replace("/", "."): x for name, x in changing.items()}
        if jax.process_count() > 1:  # Orbax refuses an array that is on only one host's devices.
            arrays = jax.device_get(arrays)
        items = ocp.args.Composite(
            state=ocp.args.StandardSave(arrays),
            history=ocp.args.JsonSave(dataclasses.asdict(history) | {"crc32": _checksum(arrays)}),
        )
        try:
            self._manager.save(history.step, args=items, force=True)
        except (ValueError, OSError) as error:
            raise UserError(
                f"A checkpoint could not be written in {self._folder}: {error!s:.200}. "
                "If the disk is full, make room. The same command goes on from the last one."
            ) from None

    def restore(self, shape: TrainState) -> tuple[TrainState, History] | None:
        """Returns the latest whole checkpoint, if there are any. `shape` holds no arrays."""
        damaged: list[int] = []
        for step in sorted(self._manager.all_steps(), reverse=True):
            try:
                with parallel.if_memory_runs_out("Resume on a device with more."):
                    restored = self._restore(step, shape._replace(frozen=None))
            except (UserError, MemoryError):
                raise
            except Exception as error:  # Orbax and TensorStore raise many kinds.
                log.warning("The checkpoint %s is damaged: %.200s", self._folder / str(step), error)
                damaged.append(step)
            else:
                for newer in damaged if self._writes else ():
                    self._manager.delete(newer)
                return restored
        if damaged:
            raise UserError(f"No checkpoint in {self._folder} is whole. Delete it to start again.")
        return None

    def _restore(self, step: int, like: TrainState) -> tuple[TrainState, History]:
        arrays = {
            name.replace("/", "."): jax.ShapeDtypeStruct(
                x.shape, x.dtype, sharding=parallel.replicated_sharding()
            )
            for name, x in named_arrays(like).items()
        }
        items = ocp.args.Composite(
            state=ocp.args.StandardRestore(arrays), history=ocp.args.JsonRestore()
        )
        found = self._manager.restore(step, args=items)
        if found["history"].pop("crc32", None) not in (None, _checksum(found["state"])):
            raise ValueError("its checksum is wrong")
        state = with_arrays(like, {name.replace(".", "/"): x for name, x in found["state"].items()})
        return state, History.from_json(found["history"])


def _checksum(arrays: Mapping[str, Any]) -> int:
    total = 0
    for name in sorted(arrays):
        total = zlib.crc32(np.ascontiguousarray(arrays[name]).data, total)
    return total
