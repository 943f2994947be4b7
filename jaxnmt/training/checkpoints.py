"""Saving and resuming a run, through Orbax."""

import dataclasses
import logging
from pathlib import Path

import jax
import orbax.checkpoint as ocp

from jaxnmt import parallel
from jaxnmt.errors import UserError
from jaxnmt.models.architectures import named_arrays, with_arrays
from jaxnmt.training.history import History
from jaxnmt.training.step import TrainState

log = logging.getLogger(__name__)


class Checkpoints:
    """Keeps the last two. The history's step is also the feed's position and the random state."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        self._manager = ocp.CheckpointManager(folder.resolve(), options=options)

    def save(self, state: TrainState, history: History) -> None:
        if history.step not in self._manager.all_steps():
            arrays = {name.replace("/", "."): x for name, x in named_arrays(state).items()}
            items = ocp.args.Composite(
                state=ocp.args.StandardSave(arrays),
                history=ocp.args.JsonSave(dataclasses.asdict(history)),
            )
            self._manager.save(history.step, args=items, force=True)

    def restore(self, shape: TrainState) -> tuple[TrainState, History] | None:
        """From the latest checkpoint that is whole, if there are any. `shape` holds no arrays."""
        damaged: list[int] = []
        for step in sorted(self._manager.all_steps(), reverse=True):
            try:
                restored = self._restore(step, shape)
            except Exception as error:  # Orbax and TensorStore raise many kinds.
                log.warning("The checkpoint %s is damaged: %.200s", self._folder / str(step), error)
                damaged.append(step)
            else:
                for newer in damaged:
                    self._manager.delete(newer)
                return restored
        if damaged:
            raise UserError(f"No checkpoint in {self._folder} is whole. Delete it to start again.")
        return None

    def _restore(self, step: int, like: TrainState) -> tuple[TrainState, History]:
        arrays = {
            name.replace("/", "."): jax.ShapeDtypeStruct(
                x.shape, x.dtype, sharding=parallel.everywhere()
            )
            for name, x in named_arrays(like).items()
        }
        items = ocp.args.Composite(
            state=ocp.args.StandardRestore(arrays), history=ocp.args.JsonRestore()
        )
        found = self._manager.restore(step, args=items)
        state = with_arrays(like, {name.replace(".", "/"): x for name, x in found["state"].items()})
        return state, History.from_json(found["history"])
