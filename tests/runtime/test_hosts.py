"""Two real processes on loopback."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
from support import STORED_MODEL, pairs, train, wait_until, write_config

from jaxnmt.config.sections import load_config
from jaxnmt.runtime.hosts import SECONDS_TO_MISS_A_HOST
from jaxnmt.storage.files import write_lines

pytestmark = [pytest.mark.slow, pytest.mark.long]

SETTINGS = ["training.steps=90", "training.validate_every=30", "training.checkpoint_every=7"]
# The command, with chunks so small that each host gets one of a short text.
SMALL_CHUNKS = "from jaxnmt.experiment.steps import translating; translating.BLOCK_LINES = 40"
COMMAND = [sys.executable, "-c", f"{SMALL_CHUNKS}; from jaxnmt.cli.main import main; main()"]
WORK = "training/baseline.ko-en"


@contextlib.contextmanager
def two_hosts(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    variables = {k: v for k, v in os.environ.items() if "proxy" not in k.lower()}
    variables["JAX_COORDINATOR_BIND_ADDRESS"] = address
    command = [*COMMAND, *map(str, arguments), "--coordinator", address, "--process"]
    with contextlib.ExitStack() as stack:
        hosts = [
            subprocess.Popen([*command, f"{i}/2"], env=variables, stderr=subprocess.PIPE, text=True)
            for i in range(2)
        ]
        for host in hosts:
            stack.enter_context(host)
            stack.callback(host.kill)
        yield hosts


def ends(host, seconds=600):
    log = host.communicate(timeout=seconds)[1]
    return host.returncode, log


def losses(run):
    history = json.loads((run / WORK / "manifest.json").read_text())["history"]
    return [each["loss"] for each in history["validations"]]


def test_two_hosts_stop_together_resume_and_follow_one_hosts_curve(tmp_path):
    write_lines(tmp_path / "mono.en", (en for _, en in pairs(300)[240:]))
    data, run = {"monolingual": [str(tmp_path / "mono.en")]}, tmp_path / "run"
    given = {"baselines": str(STORED_MODEL)}
    sections = {"search": {"beam_size": 1}, "backtranslation": given, "directions": ["ko-en"]}
    config = write_config(tmp_path, data=data, **sections)
    with two_hosts("train", config, "--out", run, *SETTINGS) as hosts:
        wait_until((run / WORK / "checkpoints/7").exists, hosts[1])
        hosts[1].terminate()
        assert [ends(host)[0] for host in hosts] == [-signal.SIGTERM] * 2
    with two_hosts("run", config, "--out", run, *SETTINGS) as hosts:
        for code, log in map(ends, hosts):
            assert code == 0, log
            assert re.search(r"baseline.ko-en: going on from step [12]0\.", log)
    assert len(json.loads((run / "results.json").read_text())["systems"]) == 2
    assert len(list(run.glob("backtranslation/en/chunks/*"))) == 2  # One from each host.

    longer = load_config(config, [*SETTINGS, "training.steps=120"])
    train(longer, run)
    train(longer, tmp_path / "alone")
    assert len(losses(run)) == 4
    np.testing.assert_allclose(losses(run), losses(tmp_path / "alone"), rtol=1e-3)


def test_a_lost_host_ends_the_other_with_a_message(tmp_path):
    with two_hosts("train", write_config(tmp_path), "--out", tmp_path / "run", *SETTINGS) as hosts:
        wait_until((tmp_path / "run" / WORK / "checkpoints/7").exists, hosts[1])
        hosts[1].kill()
        code, log = ends(hosts[0], 2 * SECONDS_TO_MISS_A_HOST)
    assert code != 0
    assert "If a host was lost" in log or "distributed service detected fatal errors" in log
