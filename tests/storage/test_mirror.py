import contextlib
import json
import shutil
import signal
import tempfile
from pathlib import Path
from zlib import crc32

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from support import STORED_MODEL, english, write_config

from jaxnmt.config.sections import build_config
from jaxnmt.data.inputs import open_inputs
from jaxnmt.errors import UserError
from jaxnmt.experiment.external import localized
from jaxnmt.storage import claims
from jaxnmt.storage.files import write_lines
from jaxnmt.storage.mirror import LOCK, Mirror

SETTINGS = ["training.validate_every=10", "training.batch_tokens=256", "training.batch_size=999"]
MODEL = "models/baseline.ko-en/weights.safetensors"


@pytest.fixture
def bucket(monkeypatch, tmp_path_factory):
    """An empty store that, like a cloud's, cannot rename."""
    monkeypatch.setattr(MemoryFileSystem, "store", {})
    monkeypatch.setattr(MemoryFileSystem, "pseudo_dirs", [""])
    monkeypatch.setattr(MemoryFileSystem, "mv", None)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("temporary")))
    for name, seconds in {"RENEW": 0.02, "EXPIRE": 1.0, "SETTLE": 0.01}.items():
        monkeypatch.setattr(claims, f"SECONDS_TO_{name}", seconds)
    return fsspec.filesystem("memory")


@pytest.fixture
def mirror():
    with contextlib.closing(Mirror()) as mirror:
        yield mirror


@pytest.mark.slow
@pytest.mark.long
def test_a_new_machine_goes_on_from_an_upload_that_was_cut(jaxnmt, bucket, tmp_path, monkeypatch):
    config = write_config(tmp_path)
    for path in tmp_path.glob("*.*"):
        bucket.pipe(f"b/{path.name}", path.read_bytes().replace(bytes(tmp_path), b"memory://b"))
    command = ["train", "memory://b/config.yaml", "--out", "memory://b/run", *SETTINGS]
    put_file, cuts = MemoryFileSystem.put_file, ["checkpoints/20/state", "checkpoints/10/state"]

    def failing(system, source, key):
        if cuts and cuts[-1] in key:
            raise ConnectionError(cuts.pop())
        put_file(system, source, key)

    monkeypatch.setattr(MemoryFileSystem, "put_file", failing)
    for _ in range(2):
        assert "Error: memory://b/run/training/" in jaxnmt(*command).code
    resumed = jaxnmt(*command)
    assert resumed.lines == ["memory://b/run/models/baseline.ko-en"]
    assert "going on from step 10" in resumed.err
    assert jaxnmt("train", config, "--out", "local", *SETTINGS).lines
    assert crc32(bucket.cat(f"b/run/{MODEL}")) == crc32((tmp_path / "local" / MODEL).read_bytes())
    kept = bucket.find("b/run/training/baseline.ko-en/checkpoints")
    assert {name.split("/")[6] for name in kept} == {"20", "30"}


@pytest.mark.slow
def test_shards_with_disks_of_their_own_share_a_job(jaxnmt, bucket, tmp_path):
    bucket.put(str(STORED_MODEL), "b/model", recursive=True)
    for index in range(2):
        write_lines(tmp_path / f"{index}.en.gz", english(20)[index::2])
        bucket.put(str(tmp_path / f"{index}.en.gz"), f"b/text/{index}.en.gz")
    options = ["--beam", 1, "--chunk-size", 5]
    job = ["backtranslate", "memory://b/model", "-i", "memory://b/text/*.gz", *options]
    assert "Missing: 0 2" in jaxnmt(*job, "--out", "memory://b/job", "--shard", "1/2").out
    assert "Missing: 0 2" in jaxnmt(*job, "--out", "memory://b/job", "--status").out
    assert "in memory://b/job/synthetic.en" in jaxnmt(*job, "--out", "memory://b/job").out
    jaxnmt("backtranslate", STORED_MODEL, "-i", "*.gz", "--out", "job", *options)
    assert bucket.cat("b/job/synthetic.ko") == (tmp_path / "job/synthetic.ko").read_bytes()
    assert "did not write, such as 0.en.gz" in jaxnmt(*job, "--out", "memory://b/text").code


def test_inputs_and_outputs_of_the_small_commands_can_be_addresses(jaxnmt, bucket):
    bucket.pipe("b/내 글 [1].en", b"The boy reads a book.\r\n")
    text, units = "memory://b/내 글 [1].en", "memory://b/units"
    jaxnmt("segment", STORED_MODEL, "--language", "en", "-i", text, "-o", units)
    undone = jaxnmt("segment", STORED_MODEL, "--language", "en", "--undo", "-i", units)
    assert undone.lines == ["The boy reads a book."]
    scored = jaxnmt("evaluate", text, "--reference", text, "--language", "en", "--json")
    assert json.loads(scored.out)[0]["file"] == text
    assert "memory://b/no does not exist" in jaxnmt("translate", "m", "-i", "memory://b/no").code
    assert "nosuch://b/m cannot be reached" in jaxnmt("translate", "nosuch://b/m").code
    assert "no plain, full address" in jaxnmt("translate", "memory://b/../../m").code


def test_a_users_files_at_an_address_are_not_replaced(jaxnmt, bucket, tmp_path):
    names = ["a/results.json", "b/models/baseline.ko-en/weights", "c/text"]
    bucket.pipe(mine := {f"/b/{name}": b"mine" for name in names})
    for out in "ab":
        assert (
            "is yours" in jaxnmt("run", write_config(tmp_path), "--out", f"memory://b/{out}").code
        )
    both = ["-i", "memory://b/c/text", "-o", "memory://b/c/text"]
    assert "same file" in jaxnmt("translate", STORED_MODEL, *both).code
    assert bucket.cat(bucket.find("b")) == mine


def test_what_is_deleted_on_one_side_goes_on_the_other(bucket, mirror):
    bucket.pipe({"b/run/a/1": b"1", "b/run/b": b"2", "b/run/c": b"3", "b/running": b"4"})
    mirror.pull(folder := mirror.output("memory://b/run"))
    shutil.rmtree(folder / "a")
    bucket.rm("b/run/b")
    bucket.pipe("b/run/c", b"new")
    mirror.pull(folder)
    mirror.push()
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == {"c": b"new"}
    assert bucket.find("b") == ["/b/run/c", "/b/running"]


def test_the_lost_copy_of_an_input_deletes_nothing(bucket, mirror):
    bucket.pipe("b/input", b"1")
    mirror.output("memory://b/run")
    mirror.fetch("memory://b/input").unlink()
    mirror.push()
    assert bucket.find("b") == ["/b/input"]


def test_an_output_that_cannot_be_put_is_refused_early_or_else_kept(jaxnmt, bucket, monkeypatch):
    command = ["segment", STORED_MODEL, "--language", "en", "--undo", "-o"]
    assert "cannot be reached" in jaxnmt(*command, "nosuch://b/out", "-i", "missing").code
    monkeypatch.setattr(MemoryFileSystem, "put_file", None)
    message = jaxnmt(*command, "memory://b/out", stdin=b"book").code
    kept = Path(message.partition("is kept in ")[2].removesuffix("."))
    assert (kept / "memory/b/out").read_text() == "book\n"


def test_the_copies_of_a_killed_process_are_deleted(bucket, mirror):
    (old := Path(tempfile.mkdtemp(prefix="jaxnmt-mirror-"), LOCK)).touch()
    mirror.place("memory://b/run")
    assert not old.parent.exists()


def test_a_living_owner_keeps_its_folder_and_gives_it_up_on_sigterm(bucket, mirror):
    folder = mirror.output("memory://b/run")
    with pytest.raises(SystemExit), claims.exclusive(folder, mirror):
        with pytest.raises(UserError, match="Another jaxnmt"), claims.exclusive(folder, mirror):
            pass
        signal.raise_signal(signal.SIGTERM)
    assert not bucket.exists("b/run/.claim")


@pytest.mark.slow
def test_a_dead_owners_claim_expires_and_an_ousted_one_writes_nothing(bucket, mirror, monkeypatch):
    monkeypatch.setattr(claims, "SECONDS_TO_RENEW", 60)
    bucket.pipe("b/run/.claim", b"dead")
    folder = mirror.output("memory://b/run")
    with pytest.raises(UserError, match="Another jaxnmt"), claims.exclusive(folder, mirror):
        write_lines(folder / "late", [])
        bucket.pipe("b/run/.claim", b"successor")
        mirror.push()
    assert bucket.cat(bucket.find("b")) == {"/b/run/.claim": b"successor"}


def test_a_configs_files_are_fetched_however_it_names_them(bucket, mirror):
    files = {"a.spa": "Llueve.", "a.eng": "It rains.", "b.jsonl": '{"es": "Sí.", "en": "Yes."}'}
    for name, text in (files | {"c.txt": "It is raining."}).items():
        bucket.pipe(f"b/{name}", text.encode())
    dev = {"es": "memory://b/a.spa", "en": ["memory://b/a.eng", "memory://b/c.txt"]}
    data = {"train": ["memory://b/a", "memory://b/b.jsonl"], "dev": dev}
    config = build_config({"source": "es", "target": "en", "data": data})
    with open_inputs(localized(config, mirror)) as inputs:
        assert [x.sides for x in inputs.train] == [("Llueve.", "It rains."), ("Sí.", "Yes.")]
        assert inputs.other_references("dev") == [[], [["It is raining."]]]
