import json

import pytest
import yaml
from support import pairs, write_config, write_corpus

from jaxnmt.config.sections import load_config
from jaxnmt.demo.grammar import conjugate, with_particle
from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.files import read_stored_lines, write_lines


@pytest.mark.slow
def test_the_whole_job_scores_four_systems_and_does_nothing_twice(jaxnmt, tmp_path):
    write_lines(tmp_path / "mono.en", (en for _, en in pairs(270)[240:]))
    config = write_config(tmp_path, data={"monolingual": ["mono.en"]}, search={"beam_size": 1})
    write_corpus(tmp_path / "test", [("<script>책</script>", "<b>A book</b>"), *pairs(225)[220:]])
    write_lines(tmp_path / "test.domain", ["<u>odd", *["plain"] * 5])
    first, run = jaxnmt("run", config, "--out", "run"), tmp_path / "run"
    assert any(line.startswith("ko-en: back-translation ") for line in first.lines)
    assert any(line.startswith("en-ko: self-training ") for line in first.lines)

    systems = json.loads((run / "results.json").read_text())["systems"]
    names = [f"{each['name']}.{each['direction']}" for each in systems]
    assert names == ["baseline.ko-en", "augmented.ko-en", "baseline.en-ko", "augmented.en-ko"]
    assert len({(run / "models" / x / "weights.safetensors").read_bytes() for x in names}) == 4
    told = jaxnmt("translate", run / "models" / names[1], "-i", "test.ko", "-o", "output.en").err
    assert f"{systems[1]['review']['listed']} of 6 lines need" in told
    assert -20 < ModelFolder.open(run / "models" / names[1]).unsure_below() < -1
    scored = jaxnmt("evaluate", "output.en", "--reference", "test.en", "--language", "en", "--json")
    assert json.loads(scored.out)[0]["chrf"] == systems[1]["chrf"] > 0

    report = (run / "report.html").read_text()
    assert "&lt;script&gt;책" in report
    assert "<script" not in report
    assert "Lines of test that need a person, ko-en" in report
    assert first.out.count("with the text rules, and ") == report.count("with the text rules") == 2
    assert "&lt;u&gt;odd" in report
    assert list(systems[0]["domains"]) == ["plain", "<u>odd"]
    assert systems[0]["synthetic_epochs"] is None
    record = yaml.safe_load((run / "config.yaml").read_text())
    assert "jax" in record["versions"]
    assert record["chosen"]["augmented.ko-en"]["tagged"] is True
    assert load_config(run / "config.yaml") == load_config(config)

    made = {path: path.stat().st_mtime_ns for path in run.glob("*/**/manifest.json")}
    assert jaxnmt("run", config, "--out", "run").out == first.out
    assert made == {path: path.stat().st_mtime_ns for path in made}

    recorded = (run / "config.yaml").read_text()
    assert jaxnmt("train", config, "--out", "run").lines
    assert (run / "config.yaml").read_text() == recorded

    write_corpus(tmp_path / "test", pairs(230)[226:])
    assert jaxnmt("run", config, "--out", "run").lines
    assert len(read_stored_lines(run / "translations" / names[0] / "output.en")) == 4


@pytest.mark.parametrize(
    ("stem", "joined", "forms"),
    [
        ("먹", "먹어", ["먹어요", "먹었어요", "먹을 거예요"]),
        ("마시", "마셔", ["마셔요", "마셨어요", "마실 거예요"]),
        ("팔", "팔아", ["팔아요", "팔았어요", "팔 거예요"]),
    ],
)
def test_the_demos_verbs_are_conjugated(stem, joined, forms):
    assert [conjugate(stem, joined, tense) for tense in ("present", "past", "future")] == forms


def test_the_demos_particles_follow_the_last_sound():
    assert [with_particle(noun, "을", "를") for noun in ("빵", "차")] == ["빵을", "차를"]
