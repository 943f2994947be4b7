"""A published model's arrays, from safetensors or PyTorch files, whole or in shards.

PyTorch's pickles are read without PyTorch, whose CUDA build can break JAX's.
"""

import collections
import functools
import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

import ml_dtypes  # Importing it also teaches NumPy, and so safetensors, bfloat16.
import numpy as np
import safetensors

from jaxnmt.convert.repository import Repository, damaged
from jaxnmt.errors import UserError

_SAFETENSORS, _PYTORCH = "model.safetensors", "pytorch_model.bin"
_TYPES = {
    "DoubleStorage": np.float64,
    "FloatStorage": np.float32,
    "HalfStorage": np.float16,
    "BFloat16Storage": ml_dtypes.bfloat16,
    "LongStorage": np.int64,
    "BoolStorage": np.bool_,
}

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
    try:
        stored = safetensors.safe_open(path, "numpy")
    except safetensors.SafetensorError as error:
        raise damaged(path, error) from None
    return {name: functools.partial(stored.get_tensor, name) for name in stored.offset_keys()}


class Storage(NamedTuple):
    """A run of numbers in the file, which several tensors may share."""

    key: str
    dtype: np.dtype


class Tensor(NamedTuple):
    """A view of a storage. Its offset and strides count numbers, and not bytes."""

    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def of(self, content: bytes) -> np.ndarray:
        """Returns the array, given its storage's bytes. NumPy refuses a view that leaves them."""
        size = self.storage.dtype.itemsize
        strides = [stride * size for stride in self.strides]
        array: np.ndarray = np.ndarray(
            self.shape, self.storage.dtype, content, self.offset * size, strides
        )
        if array.nbytes > len(content):  # With a stride of 0, a small file could fill the memory.
            raise ValueError("a tensor is larger than its storage")
        return array


class _Unpickler(pickle.Unpickler):
    """It knows only the few names in `find_class`, so nothing else in a file can run."""

    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream)
        self.storages: dict[str, Storage] = {}

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name in _TYPES:
            return name
        return {
            ("collections", "OrderedDict"): collections.OrderedDict,
            ("torch._utils", "_rebuild_tensor_v2"): lambda *fields: Tensor(*fields[:4]),
            ("torch._utils", "_rebuild_parameter"): lambda tensor, *_: tensor,
        }[module, name]

    def persistent_load(self, saved: Any) -> Storage:
        return self.storages.setdefault(saved[2], Storage(saved[2], np.dtype(_TYPES[saved[1]])))


def _pytorch(path: Path) -> Readers:
    """Returns a reader for each array of the state dict that `torch.save` wrote."""
    try:
        with path.open("rb") as stream:
            is_archive = stream.read(2) == b"PK"
            stream.seek(0)
            tensors, contents = _read_archive(stream) if is_archive else _read_stream(stream)
        return {name: each.of(contents[each.storage.key]).copy for name, each in tensors.items()}
    except Exception:  # Unpickling can raise nearly anything.
        raise UserError(
            f"{path} is damaged, or holds more than weights. Nothing in it was run. "
            "Download it again, or use a copy in safetensors."
        ) from None


def _read_archive(stream: IO[bytes]) -> tuple[dict[str, Tensor], dict[str, bytes]]:
    """Since PyTorch 1.6, a file is an uncompressed zip of the pickle and of each storage."""
    with zipfile.ZipFile(stream) as archive:
        if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
            raise ValueError("it is compressed")
        (index,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
        tensors = (reader := _Unpickler(archive.open(index))).load()
        folder = index.removesuffix(".pkl")
        return tensors, {key: archive.read(f"{folder}/{key}") for key in reader.storages}


def _read_stream(stream: IO[bytes]) -> tuple[dict[str, Tensor], dict[str, bytes]]:
    """Before that, five pickles and then each storage after its length. OPUS-MT's are so."""
    for _ in ("magic number", "protocol", "system"):
        _Unpickler(stream).load()
    tensors, contents = (reader := _Unpickler(stream)).load(), {}
    for key in _Unpickler(stream).load():
        length = int.from_bytes(stream.read(8), "little")
        contents[key] = stream.read(length * reader.storages[key].dtype.itemsize)
    return tensors, contents
