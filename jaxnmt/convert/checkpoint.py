"""A published model's arrays, from safetensors or PyTorch files, whole or in shards."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import safetensors

from jaxnmt.convert.repository import Repository, damaged
from jaxnmt.convert.torch_files import read_arrays
from jaxnmt.errors import UserError

_SAFETENSORS, _PYTORCH = "model.safetensors", "pytorch_model.bin"

Readers = dict[str, Callable[[], np.ndarray]]


class Checkpoint:
    """Arrays by name, as float32. Safetensors' are read when asked for, so no copy is held."""

    def __init__(self, repository: Repository) -> None:
        self._name, self._readers = repository.name, Readers()
        if files := _files(repository, _SAFETENSORS):
            read = _safetensors
        elif files := _files(repository, _PYTORCH):
            read = _pytorch
        else:
            raise UserError(f"{repository.name} has neither {_SAFETENSORS} nor {_PYTORCH}.")
        for file in files:
            found = read(repository.require(file))
            self._readers |= {name.removeprefix("model."): x for name, x in found.items()}

    def __contains__(self, name: str) -> bool:
        return name in self._readers

    def read(self, *names: str) -> np.ndarray:
        """Returns the first of these arrays that exists. Tied ones are stored only once."""
        for name in names:
            if name in self:
                return self._readers[name]().astype(np.float32, copy=False)
        raise UserError(
            f"{self._name} has no weights named {names[0]}. Give a whole translation model, "
            "with an encoder and a decoder."
        )


def _files(repository: Repository, whole: str) -> list[str]:
    """Returns the one file of this name, or else the shards that its index lists."""
    if repository.has(whole):
        return [whole]
    shards = repository.read_json(index := f"{whole}.index.json").get("weight_map", {})
    if not isinstance(shards, dict) or any(Path(str(x)).name != x for x in shards.values()):
        raise damaged(
            repository.folder / index, "it lists something other than the files beside it"
        )
    return sorted(set(shards.values()))


def _safetensors(path: Path) -> Readers:
    import ml_dtypes  # noqa: F401 (It teaches NumPy bfloat16.)

    try:
        stored = safetensors.safe_open(path, "numpy")
    except safetensors.SafetensorError as error:
        raise damaged(path, error) from None
    return {name: functools.partial(stored.get_tensor, name) for name in stored.offset_keys()}


def _pytorch(path: Path) -> Readers:
    return {name: array.copy for name, array in read_arrays(path).items()}
