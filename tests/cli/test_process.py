"""The commands' compiler flags, and their compilation cache beside programs with no limit on it."""

import os
import subprocess
import sys

import pytest

from jaxnmt.cli.process import add_xla_flags

COMPILE = "import jax; jax.jit(lambda x: x + {})(1)"
AS_COMMAND = "from jaxnmt.cli.process import tune_for_jax; tune_for_jax(); "


def run(code, home, **variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("JAX_COMPILATION_CACHE")}
    environment = inherited | {"XDG_CACHE_HOME": str(home), "HOME": str(home)} | variables
    subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", code], env=environment, check=True
    )


@pytest.mark.parametrize("limit", [{}, {"JAX_COMPILATION_CACHE_MAX_SIZE": "1000000"}])
@pytest.mark.slow
def test_a_folder_that_was_used_with_no_limit_still_takes_new_programs(tmp_path, limit):
    folder = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
    run(COMPILE.format(1), tmp_path, **folder, JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0")
    before = set(tmp_path.glob("*-cache"))
    run(AS_COMMAND + COMPILE.format(2), tmp_path, **folder, **limit)
    assert before and before < set(tmp_path.glob("*-cache"))


@pytest.mark.slow
def test_an_entry_that_a_kill_left_with_no_access_time_does_not_stop_the_cache(tmp_path):
    run(AS_COMMAND + COMPILE.format(1), tmp_path)
    before = set(tmp_path.rglob("*-cache"))
    next(tmp_path.rglob("*-atime")).unlink()
    run(AS_COMMAND + COMPILE.format(2), tmp_path)
    assert before < set(tmp_path.rglob("*-cache"))


@pytest.mark.parametrize(
    ("given", "width"),
    [
        ("", "512"),
        ("--xla_gpu_deterministic_ops=true", "512"),
        ("--xla_cpu_prefer_vector_width=256", "256"),
    ],
)
def test_the_users_compiler_flags_join_ours_and_win(monkeypatch, given, width):
    monkeypatch.setenv("XLA_FLAGS", given)
    add_xla_flags()
    add_xla_flags()  # As a process that the command starts does.
    flags = os.environ["XLA_FLAGS"].split()
    assert set(given.split()) <= set(flags)
    assert [x for x in flags if "vector_width" in x] == [f"--xla_cpu_prefer_vector_width={width}"]


def test_a_file_of_compiler_flags_stays_as_it_is(monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "flags.txt")
    add_xla_flags()
    assert os.environ["XLA_FLAGS"] == "flags.txt"
