import http.client
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from support import COMMAND, STORED_MODEL, english

from jaxnmt.server.process import bind


@pytest.mark.slow
def test_it_compiles_before_it_is_ready_logs_no_text_and_finishes_on_sigterm(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    command = [*COMMAND, "serve", STORED_MODEL, "--port", "0", "--beam", "2", "--batch-size", "1"]
    log, variables = tmp_path / "log", os.environ | {"JAX_LOG_COMPILES": "1"}
    streams = {"stdout": subprocess.PIPE, "stderr": log.open("w"), "text": True}
    with subprocess.Popen(command, env=variables, **streams) as server:
        try:
            url = server.stdout.readline().split()[-1]
            at_start, texts = log.read_text(), [*english(3), "The <b>boy</b> " + "sees %s " * 45]
            asked = [{"q": x, "source": "en", "target": "ko", "alternatives": 1} for x in texts]

            def translated(parameters):
                return requests.post(f"{url}/translate", params=parameters).json()

            alone = list(map(translated, asked))
            assert all(each["translatedText"] for each in alone)
            assert list(ThreadPoolExecutor(4).map(translated, asked)) == alone

            pending = http.client.HTTPConnection(url.removeprefix("http://"))
            body = json.dumps(asked[0]).encode()
            pending.request("POST", "/translate", body[:5], {"Content-Length": len(body)})
            assert requests.get(f"{url}/health").json() == {"status": "ok"}
            server.terminate()
            pending.send(body[5:])
            assert json.load(pending.getresponse()) == alone[0]
            assert server.wait(60) == 0
        finally:
            server.kill()
    assert "search_batch" in at_start
    assert log.read_text() == at_start


def test_a_port_in_use_and_two_models_of_one_direction_are_refused(jaxnmt):
    with bind("127.0.0.1", 0) as taken:
        taken.listen()
        assert "in use" in jaxnmt("serve", STORED_MODEL, "--port", taken.getsockname()[1]).code
    assert "one model for each" in jaxnmt("serve", STORED_MODEL, STORED_MODEL, "--port", 0).code
