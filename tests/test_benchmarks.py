"""The benchmarks take too long to run here, so these only keep them from rotting unseen."""

import importlib
import os
import sys

import pytest
from support import ROOT

PEER_LIBRARIES = ("torch", "transformers")
FILES = sorted((ROOT / "benchmarks").rglob("[a-z]*.py"))
MODULES = [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in FILES]
COMMANDS = [x.stem for x in FILES if x.parent.name == "benchmarks" and "def main" in x.read_text()]


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    """Some benchmarks set JAX's variables as they are imported."""
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.syspath_prepend(ROOT)


def test_every_module_imports_unless_it_needs_a_peer_library():
    missing = set()
    for name in MODULES:
        try:
            importlib.import_module(name)
        except ModuleNotFoundError as error:
            missing.add(error.name)
    assert MODULES and missing <= set(PEER_LIBRARIES)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_benchmarks_help_says_how_to_run_it(name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, "--help"])
    with pytest.raises(SystemExit, match="0"):
        importlib.import_module(f"benchmarks.{name}").main()
    assert f"python -m benchmarks.{name}" in capsys.readouterr().out
