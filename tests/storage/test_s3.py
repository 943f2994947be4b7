"""Remote folders on a real S3 server, moto's, on loopback."""

import json

import fsspec
import pytest
from experiment import stand_ins
from moto.server import ThreadedMotoServer
from support import pairs, write_config

from jaxnmt.storage import claims
from jaxnmt.storage.files import write_lines

pytestmark = pytest.mark.slow


@pytest.fixture
def s3(monkeypatch, tmp_path):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    variables = {
        "AWS_ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port()),
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "none"),
        "no_proxy": "127.0.0.1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": variables["AWS_ENDPOINT_URL"]})
    monkeypatch.setattr(claims, "SECONDS_TO_SETTLE", 0.01)
    (system := fsspec.filesystem("s3")).mkdir("bucket")
    yield system
    server.stop()


def test_a_run_on_s3_is_planned_refused_and_redone_as_a_local_one(
    jaxnmt, s3, tmp_path, monkeypatch
):
    def stored():
        s3.invalidate_cache()
        return {key: x["ETag"] for key, x in s3.find("bucket/run", detail=True).items()}

    stand_ins.install(monkeypatch)
    write_lines(tmp_path / "mono.en", (en for _, en in pairs(270)[240:]))
    sections = {"data": {"monolingual": str(tmp_path / "mono.en")}, "directions": "ko-en"}
    sections["backtranslation"] = {"max_lines": 10}
    config = write_config(tmp_path, training={"steps": 2, "keep_last": 0}, **sections)
    for path in tmp_path.glob("*.*"):
        s3.pipe(f"bucket/{path.name}", path.read_bytes().replace(bytes(tmp_path), b"s3://bucket"))
    command = "run", "s3://bucket/config.yaml", "--out", "s3://bucket/run"
    assert "The report is s3://bucket/run/report.html" in jaxnmt(*command).lines
    before, change = stored(), "backtranslation.max_lines=auto"
    assert "Nothing was changed in s3://bucket/run" in jaxnmt(*command, change).code
    assert stored() == before

    assert jaxnmt(*command, change, "--redo").lines
    assert jaxnmt("run", config, "--out", "run", change).lines
    local = {
        f"bucket/{x.relative_to(tmp_path)}" for x in tmp_path.glob("run/**/[!.]*") if x.is_file()
    }
    assert set(stored()) == local
    results = json.loads(s3.cat("bucket/run/results.json"))
    assert results == json.loads((tmp_path / "run/results.json").read_bytes())
