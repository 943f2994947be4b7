import signal

import pytest
from support import STORED_MODEL, english, signal_when

from jaxnmt.storage.files import read_stored_lines, write_lines

pytestmark = pytest.mark.slow

FILES = ["synthetic.en", "synthetic.ko", "scores.txt", "skipped.tsv"]


@pytest.fixture
def job(tmp_path):
    write_lines(tmp_path / "mono.en", ["", *english(2999)])
    options = ["-i", tmp_path / "mono.en", "--chunk-size", 100, "--method", "sampling"]
    return lambda out: ["backtranslate", STORED_MODEL, "--out", tmp_path / out, *options]


def contents(folder):
    return [(folder / name).read_bytes() for name in FILES]


def test_a_killed_job_redoes_no_finished_chunk_and_ends_with_the_same_bytes(jaxnmt, job, tmp_path):
    chunk = tmp_path / "killed/chunks/000001.tsv"
    assert signal_when(job("killed"), chunk.exists, signal.SIGKILL) == -signal.SIGKILL
    assert "Missing:" in jaxnmt(*job("killed"), "--status").out
    written = chunk.stat().st_mtime_ns
    assert "3,000 lines" in jaxnmt(*job("killed")).out
    assert chunk.stat().st_mtime_ns == written
    jaxnmt(*job("whole"))
    assert contents(tmp_path / "killed") == contents(tmp_path / "whole")


def test_shards_share_a_folder_and_the_last_assembles(jaxnmt, job, tmp_path):
    jaxnmt(*job("shared"), "--shard", "2/3")
    assert (
        "20 of 30 chunks are done. Missing: 1 4 7" in jaxnmt(*job("shared"), "--shard", "0/3").out
    )
    assert not (tmp_path / "shared/synthetic.ko").exists()
    jaxnmt(*job("shared"), "--shard", "1/3")
    jaxnmt(*job("whole"))
    assert contents(tmp_path / "shared") == contents(tmp_path / "whole")


@pytest.mark.parametrize(("own", "foreign", "warnings"), [(95, 5, 0), (94, 6, 1), (102, 1, 0)])
def test_a_job_warns_of_the_language_only_past_a_few_stray_lines(
    jaxnmt, job, tmp_path, own, foreign, warnings
):
    write_lines(tmp_path / "mono.en", [*english(own), *["바람이 분다."] * foreign])
    assert jaxnmt(*job("out")).err.count("does not look like English") == warnings


def test_a_changed_setting_or_input_is_refused_by_name(jaxnmt, job, tmp_path):
    jaxnmt(*job("out"), "--shard", "0/30")
    assert "different search.seed" in jaxnmt(*job("out"), "--seed", 2).code
    write_lines(tmp_path / "mono.en", english(3000))
    assert "different input" in jaxnmt(*job("out")).code


def test_the_batch_size_may_change_until_a_chunk_is_done(jaxnmt, job):
    assert "0 of 30 chunks" in jaxnmt(*job("out"), "--shard", "30/31", "--batch-size", 9999).out
    assert "1 of 30 chunks" in jaxnmt(*job("out"), "--shard", "0/30").out
    assert "different search.batch_size" in jaxnmt(*job("out"), "--batch-size", 8).code


def test_blank_and_over_long_lines_keep_their_place_and_are_listed(jaxnmt, tmp_path):
    lines = ["The boy reads a book.", "", "book " * 600 + "end", "The girl eats rice."]
    text = "\n".join(lines).encode()
    options = "--out", "out", "--beam", 1, "--no-split"
    assert jaxnmt("backtranslate", STORED_MODEL, *options, stdin=text).lines
    originals, made, scores, skipped = (read_stored_lines(tmp_path / "out" / x) for x in FILES)
    assert originals == lines
    assert list(map(bool, made)) == [x != "nan" for x in scores] == [True, False, False, True]
    assert skipped == ["2\tblank", "3\ttoo_long"]
