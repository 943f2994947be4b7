import gc
import io
import logging
import os
import shutil
import sys
import tempfile
from importlib import metadata

import pytest
from hypothesis import settings
from support import STORED_MODEL, Outcome

from jaxnmt.cli.main import main
from jaxnmt.cli.process import tune_for_jax
from jaxnmt.runtime import progress

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Commands share one compilation cache, which is not the user's."""
    cache = tempfile.TemporaryDirectory()
    config.add_cleanup(cache.cleanup)
    os.environ |= {
        "JAX_PLATFORMS": "cpu",
        "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",  # Tiny models spend their time compiling.
        "XDG_CACHE_HOME": cache.name,
        "JAX_COMPILATION_CACHE_DIR": cache.name,
    }
    os.fsync = lambda descriptor: None  # Only a power cut would tell, and it is slow.
    tune_for_jax()  # Or this process would round differently from the commands that it starts.
    if metadata.version("jaxlib").startswith("0.10."):  # Later ones lack the flag, and would abort.
        os.environ["XLA_FLAGS"] += " --xla_cpu_use_fusion_emitters=false"  # It halves compiling.


@pytest.fixture(autouse=True, scope="module")
def forget_compiled_programs():
    """Each holds memory maps, and a process that passes Linux's 65,530 of them aborts."""
    yield
    if jax := sys.modules.get("jax"):
        jax.clear_caches()
        gc.collect()


@pytest.fixture
def model(tmp_path):
    """A copy of the stored English-Korean model, which translates without Java."""
    return shutil.copytree(STORED_MODEL, tmp_path / "model")


@pytest.fixture
def jaxnmt(capfd, monkeypatch, tmp_path):
    """Runs the command in this process, with `tmp_path` as the working folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["jaxnmt", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capfd.readouterr())

    silent = progress.display.get()
    yield run
    progress.display.set(silent)
    log = logging.getLogger("jaxnmt")
    log.handlers, log.propagate = [], True


@pytest.fixture
def simulate(monkeypatch):
    """Makes this process take the branches of the kind of device that it is given."""
    from jaxnmt.runtime import devices

    def choose(kind):
        monkeypatch.setenv(devices.SIMULATE, kind)
        devices.local_device.cache_clear()

    yield choose
    devices.local_device.cache_clear()
