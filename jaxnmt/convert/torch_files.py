"""The arrays in a file that `torch.save` wrote, without PyTorch, whose CUDA build can break JAX's.

Such a file is a pickle. It is given only the few names below, so nothing else in it can run.
"""

import collections
import pickle
import zipfile
from pathlib import Path
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np

from jaxnmt.errors import UserError

_TYPES = {
    "DoubleStorage": np.float64,
    "FloatStorage": np.float32,
    "HalfStorage": np.float16,
    "BFloat16Storage": ml_dtypes.bfloat16,
    "LongStorage": np.int64,
    "BoolStorage": np.bool_,
}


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


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Returns the arrays of a state dict, by name."""
    try:
        with path.open("rb") as stream:
            is_archive = stream.read(2) == b"PK"
            stream.seek(0)
            tensors, contents = _read_archive(stream) if is_archive else _read_stream(stream)
        return {name: each.of(contents[each.storage.key]) for name, each in tensors.items()}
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
