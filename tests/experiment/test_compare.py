import json

import numpy as np
import pytest
import yaml
from support import pairs, write_config, write_corpus

from jaxnmt.errors import UserError
from jaxnmt.experiment.compare import compare, shared_folders
from jaxnmt.experiment.runner import Runner
from jaxnmt.experiment.variants import load_variants
from jaxnmt.model_store import ModelFolder
from jaxnmt.tokenize.dictionary import Dictionary

WORDS = {"segmentation": {"method": "words", "whole_words": 6}}
VARIANTS = [
    {"name": "<b>WUnk", **WORDS},
    {"name": "WDict/2", **WORDS, "search.unknown_words": "dictionary"},
]
COUNTED = [{"name": "characters", "segmentation.method": "characters"}]
SETTINGS = ["model.architecture=bahdanau_gru", "training.validate_every=15", "search.beam_size=1"]
HOME = "variants/_b_WUnk"


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    section = {"variants": VARIANTS, "segmentations": COUNTED, "rare_rank": 5, "frozen_steps": 2}
    config = write_config(folder, compare=section)
    write_corpus(folder / "test", [("<i>책</i>", "<script>"), *pairs(225)[220:]])
    compare(load_variants(config, SETTINGS), folder / "out", Runner())
    return config, folder / "out"


@pytest.mark.slow
@pytest.mark.long
def test_variants_are_scored_alone_and_as_ensembles(compared):
    results = json.loads((compared[1] / "results.json").read_text())
    unknown, backed_off = results["variants"]
    assert (unknown["members"], unknown["single"]["difference"]) == (2, None)
    gain = backed_off["ensemble"]["bleu"] - unknown["ensemble"]["bleu"]
    assert backed_off["ensemble"]["difference"]["bleu"] == pytest.approx(gain)
    written = [
        (compared[1] / "translations" / f"{name}.single" / "output.en").read_text()
        for name in ("_b_WUnk", "WDict_2")
    ]
    assert ["UNK" in text for text in written] == [True, False]
    words, _, characters = results["segmentations"]
    text = "".join(en for _, en in pairs(200)).replace(" ", "")
    assert words["tokens"] < characters["tokens"] == len(text)
    report = (compared[1] / "report.html").read_text()
    assert "&lt;b&gt;WUnk" in report
    assert "&lt;script&gt;" in report
    assert "<script" not in report


@pytest.mark.slow
@pytest.mark.long
def test_a_second_use_redoes_nothing_and_search_variants_share_a_model(compared, jaxnmt):
    config, out = compared
    made = {path: path.stat().st_mtime_ns for path in out.glob("*/**/manifest.json")}
    assert "F1 rare" in jaxnmt("compare", config, "--out", out, *SETTINGS).out
    stages = [path for path in made if not {"models", "checkpoints"} & set(path.parts)]
    assert all(made[path] == path.stat().st_mtime_ns for path in stages)
    assert sorted(x.name for x in out.glob("variants/*")) == ["_b_WUnk", "characters"]


@pytest.mark.slow
def test_a_variant_that_has_not_converged_is_named(go, tmp_path):
    real = "data.monolingual: null"
    brief = f"{{name: brief, {real}, training.patience: 0}}"
    variants = f"[{{name: whole, {real}}}, {{name: further}}, {brief}]"
    config = yaml.safe_load((tmp_path / "config.yaml").read_text())
    config["training"] |= {"patience": 1, "steps": 99}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    printed = go(f"compare.variants={variants}", command="compare").out
    caveat = "Training ended at training.steps for brief, and more"
    assert caveat in printed
    assert caveat in (tmp_path / "out/report.html").read_text("utf-8")
    found = json.loads((tmp_path / "out/results.json").read_text())["variants"]
    assert [each["converged"] for each in found] == [True, True, False]
    assert [each["continues"] for each in found] == [None, "baseline", None]


@pytest.mark.slow
@pytest.mark.long
def test_further_training_moves_all_but_the_embeddings(compared):
    before, after = (
        ModelFolder.open(compared[1] / HOME / path).read_network()
        for path in ("checkpoints/baseline.ko-en/15", "models/baseline-15-frozen.ko-en")
    )
    same = [name for name in before if np.array_equal(before[name], after[name])]
    assert sorted(same) == ["embeddings/source", "embeddings/target"]
    assert max(np.abs(before[name] - after[name]).max() for name in before) < 0.03


@pytest.mark.slow
@pytest.mark.long
def test_the_dictionary_has_learned_words_outside_the_vocabulary(compared):
    entries = Dictionary.read(compared[1] / HOME / "models/baseline.ko-en/dictionary.txt").entries
    assert "yesterday" in [unit.lower() for unit in entries["어제"][:2]]


@pytest.mark.slow
@pytest.mark.long
def test_checkpoints_are_averaged(compared, jaxnmt, tmp_path, model):
    paths = sorted((compared[1] / HOME).glob("checkpoints/*/*"))
    assert jaxnmt("average", *paths, "--out", "mean").lines == ["mean"]
    first, second, mean = (ModelFolder.open(x).read_weights() for x in [*paths, tmp_path / "mean"])
    for name, array in mean.items():
        np.testing.assert_allclose(array, (first[name] + second[name]) / 2)
    assert "not empty" in jaxnmt("average", *paths, "--out", "mean").code
    assert "differ in direction" in jaxnmt("average", paths[0], model, "--out", "other").code


def test_variants_share_the_work_on_which_their_settings_agree(tmp_path):
    text = {"data.monolingual": "mono.en"}
    variants = [
        {"name": "real"},
        {"name": "beam", **text},
        {"name": "plain", **text, "backtranslation.tagged": "false"},
        {"name": "sampled", **text, "backtranslation.method": "sampling"},
        {"name": "deep", **text, "model.layers": 2},
    ]
    plan = load_variants(write_config(tmp_path, compare={"variants": variants}))
    homes = list(shared_folders(plan.trained).values())
    assert homes[2:] == [["real", "beam", "plain"], ["real", "sampled", "sampled"], ["deep"] * 3]


def test_a_variant_keeps_its_sections_other_keys_and_overrides_win(tmp_path):
    variant = {"name": "a", "model": {"dropout": 0.5}, "training.steps": 7, "data": ""}
    config = write_config(tmp_path, compare={"variants": [variant]})
    found = load_variants(config, ["training.steps=9"]).trained["a"]
    assert (found.model.dropout, found.model.hidden_size, found.training.steps) == (0.5, 16, 9)


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("{}", "compare.variants is required"),
        ("{variants: [{name: a, compare.runs: 2}]}", "sets a `compare` key"),
        ("{variants: [a]}", "needs a name"),
        ("{variants: [{name: a/b}, {name: A b}]}", "share the folder"),
        ("{variants: [{name: a, model.layer: 1}]}", "variant a: .*Did you mean model.layers"),
        ("{variants: [{name: a}, {name: b, data.test: other}]}", "differ in their languages or"),
    ],
)
def test_a_fault_in_the_plan_is_named(tmp_path, section, message):
    with pytest.raises(UserError, match=message):
        load_variants(write_config(tmp_path, compare=yaml.safe_load(section)))
