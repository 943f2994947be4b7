import json
import shutil

import pytest
from support import STORED, pairs, write_config, write_corpus

from jaxnmt.storage.files import read_stored_lines, write_lines


def test_prepare_counts_the_lines_that_test_shares_with_dev(jaxnmt, tmp_path):
    config, dev = write_config(tmp_path), pairs(203)[200:]
    assert "shares" not in jaxnmt("prepare", config, "--out", "run").out
    shared = [dev[0], ("새 문장.", dev[1][1].upper()), (dev[2][0], "A new sentence.")]
    write_corpus(tmp_path / "dev", [*dev, ("", "")])
    write_corpus(tmp_path / "test", [*shared, ("", ""), pairs(240)[-1]])
    assert "Test shares 3 of its lines with dev" in jaxnmt("prepare", config, "--out", "run").out


@pytest.mark.parametrize(("command", "name"), [("run", "finished-run"), ("compare", "comparison")])
@pytest.mark.slow
def test_the_output_the_report_and_the_results_count_them_too(jaxnmt, tmp_path, command, name):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    # Only the prepared dev is edited, so that nothing has to be trained.
    for prepared in (tmp_path / name).glob("**/prepared"):
        dev, test = (read_stored_lines(prepared / f"{each}.en") for each in ("dev", "test"))
        write_lines(prepared / "dev.en", test[:2] + dev[2:])
    caveat = "Test shares 2 of its lines with dev"
    assert caveat in jaxnmt(command, f"{name}.yaml", "--out", name).out
    assert caveat in (tmp_path / name / "report.html").read_text("utf-8")
    assert json.loads((tmp_path / name / "results.json").read_bytes())["test_lines_in_dev"] == 2
