"""Settings for the whole process. Only the command makes them: a library must not."""

import contextlib
import ctypes
import hashlib
import importlib.metadata
import logging
import os
import platform
import shutil
from pathlib import Path

import platformdirs

from jaxnmt.runtime.workers import collect_garbage_rarely

log = logging.getLogger(__name__)

COMPILATION_CACHE_BYTES = 2**30
LARGEST_KEPT_BYTES = 2**30
_CACHE_FOLDER, _CACHE_LIMIT = "JAX_COMPILATION_CACHE_DIR", "JAX_COMPILATION_CACHE_MAX_SIZE"
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -3, -4, -8
# A program that comes with each maker's driver, and how JAX is given the use of its cards.
_DRIVERS = {
    "nvidia-smi": ("NVIDIA", "Install the `cuda` extra, or `cuda12` for a driver older than 580."),
    "rocm-smi": ("AMD", "Install JAX's ROCm plug-in."),
}


def tune_for_jax() -> None:
    """Call before JAX or TensorFlow is imported. The user's own variables win."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # It only prints a notice here.
    add_xla_flags()
    collect_garbage_rarely()
    _keep_freed_memory()
    _cache_compilations()


def add_xla_flags() -> None:
    """Adds to `XLA_FLAGS` those that suit the installed JAX, but for any that it names already."""
    flags = {"--xla_cpu_prefer_vector_width": "512"}  # Where there are any.
    # Python 3.11 gets this version, whose Triton cannot tile some of a Transformer's products.
    if importlib.metadata.version("jax").startswith("0.10."):
        flags["--xla_gpu_enable_triton_gemm"] = "false"
    given = os.environ.get("XLA_FLAGS", "").strip()
    if not given or given.startswith("--"):  # XLA takes anything else for a file of flags.
        added = (f"{name}={value}" for name, value in flags.items() if name not in given)
        os.environ["XLA_FLAGS"] = " ".join([given, *added]).strip()


def unused_card() -> str | None:
    """Returns a message if the machine has a GPU's driver, and JAX sees only the CPU.

    It starts JAX where there is a driver, so call it after the hosts have joined.
    """
    for program, (maker, cure) in _DRIVERS.items():
        if shutil.which(program):
            import jax

            if jax.default_backend() != "cpu":
                return None
            if os.environ.get("JAX_PLATFORMS") == "cpu":
                cure = "Unset JAX_PLATFORMS to use it."
            return f"There is an {maker} driver, but JAX sees no GPU and uses the CPU. {cure}"
    return None


def warn_of_unused_card() -> None:
    """Logs `unused_card`'s message, if it has one."""
    if message := unused_card():
        log.warning("%s", message)


def _keep_freed_memory() -> None:
    """glibc gives XLA's large buffers back after each step, and faults their pages in again.

    The very largest still go back, or a huge model's step would leave a hole of its own size.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        if not mallopt(_M_MMAP_THRESHOLD, LARGEST_KEPT_BYTES):  # Older glibc allows only 32 MB.
            mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        mallopt(_M_ARENA_MAX, 1)


def _cache_compilations() -> None:
    """Turns JAX's compilation cache on.

    A folder that the user names gets no size limit from here, since other programs may fill it
    too, and a limit would evict their entries.
    """
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    with contextlib.suppress(OSError):
        if _CACHE_FOLDER not in os.environ and os.access(folder := _default_cache(), os.W_OK):
            os.environ[_CACHE_FOLDER] = str(folder)
            os.environ.setdefault(_CACHE_LIMIT, str(COMPILATION_CACHE_BYTES))
        if os.environ.get(_CACHE_FOLDER) and _CACHE_LIMIT in os.environ:
            _add_missing_access_times(Path(os.environ[_CACHE_FOLDER]))


def _default_cache() -> Path:
    """Makes and returns the cache folder for this kind of processor."""
    from numpy._core._multiarray_umath import __cpu_features__

    # Machines that share a home folder must not run each other's machine code.
    processor = hashlib.sha256(repr(__cpu_features__).encode()).hexdigest()[:12]
    folder = platformdirs.user_cache_path("jaxnmt") / f"compiled-{processor}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _add_missing_access_times(folder: Path) -> None:
    """Gives each cache entry an `-atime` file. An empty one marks it as the oldest.

    Under a size limit, JAX stores nothing more while one is missing. A process that had no limit,
    or that was killed, leaves such entries.
    """
    for entry in folder.glob("*-cache"):
        access_time = entry.with_name(entry.name.removesuffix("-cache") + "-atime")
        if not access_time.exists():
            access_time.touch()
