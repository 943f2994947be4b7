"""Runs that start from a model, or take their back-translation from outside."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from experiment.folders import ROWS, content, stamps, trained
from imported import PUBLISHED
from support import STORED_MODEL, needs_java, shifted, write_corpus

from jaxnmt.config.sections import SearchConfig
from jaxnmt.errors import UserError
from jaxnmt.experiment.steps.base import External
from jaxnmt.experiment.steps.translating import search_for
from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.files import read_stored_lines
from jaxnmt.training import system
from jaxnmt.training.validation import DevScores

NEW_WORDS = [
    ("펭귄은 얼음 위를 걷는다 ☃", "The penguin walks on ice ☃"),
    ("퀴즈 쇼가 곧 끝납니다.", "The quiz show ends soon."),
    ("짧은 꿈을 꿨어.", "I had a brief dream."),
    ("카페에 가요?", "Off to the café?"),
    ("값이 뚝 떨어졌다.", "Prices fell sharply."),
    ("튤립이 활짝 폈네!", "The tulips are wide open!"),
]
OTHER_UNITS = "segmentation.method=ngrams", "model.hidden_size=8", "data.monolingual=null"


def stored(path):
    return json.loads(Path(path).read_text())


def units(path):
    return ModelFolder.open(Path(path)).units()


@needs_java
@pytest.mark.slow
@pytest.mark.long
def test_a_model_trains_on_in_its_own_units_and_shape_on_any_text(jaxnmt, tmp_path):
    write_corpus(tmp_path / "tune", NEW_WORDS)
    Path("tune.yaml").write_text("{source: en, target: ko, data: {train: tune, dev: 2}}")
    start = f"training.init_from={STORED_MODEL}", "training.steps=5", "training.shapes=1"
    (path,) = jaxnmt("train", "tune.yaml", "--out", "t", *start).lines
    tuned, first = ModelFolder.open(Path(path)), ModelFolder.open(STORED_MODEL)
    assert (tuned.units(), tuned.settings.shape) == (first.units(), first.settings.shape)
    validations = stored("t/training/baseline.en-ko/manifest.json")["history"]["validations"]
    assert [each["step"] for each in validations] == [0, 5]
    sides = [
        map(
            first.segmenter(x).load().undo,
            read_stored_lines(Path(f"t/recut/en-ko/shards/00000.{x}")),
        )
        for x in ("ko", "en")
    ]
    dev = zip(*(read_stored_lines(Path(f"t/prepared/dev.{x}")) for x in ("ko", "en")), strict=True)
    assert sorted([*zip(*sides, strict=True), *dev]) == sorted(NEW_WORDS)


def test_training_that_only_harms_leaves_the_starting_weights(go, monkeypatch):
    go(*OTHER_UNITS, out="first")
    scores = iter(range(50, 0, -1))
    monkeypatch.setattr(system, "Validator", lambda *_: lambda model: DevScores(next(scores), 3.0))
    monkeypatch.setattr(system.TrainState, "create", lambda model, *_: state(model))
    start = ModelFolder.open(Path("first/models/baseline.ko-en"))
    assert go(f"training.init_from={start.path}", command="train").lines
    assert ModelFolder.open(Path("out/models/baseline.ko-en")).digest() == start.digest()
    assert not Path("out/checkpoints/baseline.ko-en/0").exists()


def state(model):
    return type("State", (), {"model": model, "eval_model": model})


@pytest.mark.slow
def test_each_direction_has_its_own_starting_model_and_a_row_for_it(go):
    go(*OTHER_UNITS, out="a")
    go("segmentation.method=bpe", "data.monolingual=null", out="b")
    starts = {"ko-en": "a/models/baseline.ko-en", "en-ko": "b/models/baseline.en-ko"}
    outcome = go(f"training.init_from={json.dumps(starts)}")
    assert "keeps its shape, whatever model.hidden_size is" in outcome.err
    for direction, start in starts.items():
        for name in ("baseline", "augmented", "best"):
            assert units(f"out/models/{name}.{direction}") == units(start)
        assert any(line.startswith(f"{direction}: fine-tuning") for line in outcome.lines)
    assert ModelFolder.open(Path("out/models/augmented.ko-en")).settings.shape.hidden_size == 8
    results = stored("out/results.json")
    assert [x["name"] for x in results["systems"]] == ["start", "baseline", "augmented"] * 2
    assert "<td>start</td>" in Path("out/report.html").read_text()
    as_list = go(f"training.init_from=[{', '.join(starts.values())}]", "--dry-run").lines
    assert {line.split()[0] for line in as_list} == {"reuse"}


@pytest.mark.slow
def test_a_direction_with_no_starting_model_trains_as_it_would_have(go):
    go(*OTHER_UNITS, out="a")
    go("data.monolingual=null")
    before, start = stamps(), "training.init_from=a/models/baseline.ko-en"
    assert "--redo" in go("data.monolingual=null", start).code
    assert go("data.monolingual=null", start, "--redo").lines
    assert "baseline.en-ko" not in trained(before)
    go("data.monolingual=null", start, out="fresh")
    assert content("out") == content("fresh")
    assert go("data.monolingual=null", "--redo").lines
    assert not list(Path("out").glob("recut/*"))


@pytest.mark.slow
def test_an_outside_model_translates_in_place_of_the_reverse_baseline(go):
    go(*OTHER_UNITS, out="a")
    model = "backtranslation.models={eng: a/models/baseline.en-ko, ko: null}"
    assert go(model).lines
    assert trained({}) == ["augmented.ko-en", "baseline.ko-en"]
    used = stored("out/backtranslation/en/recipe.json")["model"]
    assert used == ModelFolder.open(Path("a/models/baseline.en-ko")).digest()
    before = stamps()
    assert go(model, "directions=[ko-en, en-ko]").lines
    assert trained(before) == ["augmented.en-ko", "baseline.en-ko"]


def test_pairs_made_elsewhere_are_cleaned_and_kept_from_dev_and_test(go):
    leaks = [(ROWS[200][0], "A new line."), ("새 문장.", ROWS[220][1])]
    write_corpus(Path("made"), [*ROWS[340:380], ROWS[340], *leaks])
    lines = go("data.synthetic={en: made}", "data.monolingual=null").lines
    assert "Dropped from given synthetic from en: held_out 2, duplicates 1." in lines
    assert any(line.startswith("ko-en: back-translation") for line in lines)
    assert trained({}) == ["augmented.ko-en", "baseline.ko-en"]
    mixing = stored("out/training/augmented.ko-en/recipe.json")["backtranslation"]
    assert (mixing["ratio"], mixing["tagged"]) == ([5, 1], [False, True])
    write_corpus(Path("made"), ROWS[340:370])
    assert (
        "different data.synthetic" in go("data.synthetic={en: made}", "data.monolingual=null").code
    )


def test_pairs_made_elsewhere_share_the_synthetic_part_with_our_own(go):
    write_corpus(Path("made"), ROWS[340:350])
    assert go("data.synthetic.en=made", "backtranslation.ratio=2:1").lines
    mixing = stored("out/training/augmented.ko-en/recipe.json")["backtranslation"]
    assert (mixing["ratio"], mixing["tagged"]) == ([200, 80, 20], [False, True, True])


def test_pairs_made_elsewhere_that_are_misaligned_are_refused_before_training(go):
    rows = [(f"{'가나 ' * n}{i}", f"{'ab cd ' * n}{i}") for i in range(2000) if (n := i * i % 23)]
    write_corpus(Path("made"), shifted(rows, 900))
    assert "Realign them" in go("data.synthetic.eng=made", command="prepare").code
    assert not Path("out/training").exists()


@pytest.mark.parametrize(
    ("overrides", "command", "cause"),
    [
        (["training.init_from=model"], "train", "differs from this run in direction"),
        (["training.init_from=[model, model]"], "run", "is the second given for en-ko"),
        (["training.init_from=nowhere"], "train", "nowhere is not a model folder"),
        (["training.init_from=model", "segmentation.reversible=false"], "run", "reversible"),
        (["backtranslation.models={ko: model}"], "run", "translates en-ko, and is given for ko"),
        (["backtranslation.models=model", "data.monolingual=mono.ko"], "run", "has no en text"),
        (["data.synthetic={de: new}"], "run", "data.synthetic names de"),
        (
            [
                "data={synthetic: {en: new}, train: train, dev: dev}",
                "backtranslation.filters.round_trip=9",
            ],
            "run",
            "judge only what jaxnmt has translated",
        ),
    ],
)
def test_what_does_not_fit_is_refused_by_name(go, model, overrides, command, cause):
    assert cause in go(*overrides, command=command).code
    assert not Path("out/prepared").exists()


def test_prepare_may_come_before_the_models_that_a_config_names(go):
    assert go("training.init_from=later", "backtranslation.models=later", command="prepare").lines


@pytest.mark.slow
def test_the_best_model_is_chosen_on_dev_and_stands_alone(go, monkeypatch):
    references = dict(ROWS)

    def translate(self, lines):
        """The baseline alone gets dev right, and the augmented system test."""
        right = {ko for ko, _ in (ROWS[200:220] if self.key[0] == [baseline()] else ROWS[220:240])}
        return [references[line] if line in right else "No." for line in lines]

    def baseline():
        return ModelFolder.open(Path("out/models/baseline.ko-en")).digest()

    go("directions=ko-en")
    monkeypatch.setattr("experiment.stand_ins.Searcher.translate", translate)
    shutil.rmtree("out/translations")
    lines = go("directions=ko-en").lines
    assert "For ko-en, use out/models/best.ko-en, a copy of baseline" in "\n".join(lines)
    results, expected = stored("out/results.json"), baseline()
    assert [x["bleu"] > 99 for x in results["systems"]] == [False, True]
    assert results["best"][0]["model"] == "models/best.ko-en"
    Path("out/models/best.ko-en/weights.safetensors").write_text("cut")
    assert "best.ko-en/weights.safetensors is damaged" in go("directions=ko-en").code
    assert go("directions=ko-en", "--redo").lines
    shutil.rmtree("out/models/baseline.ko-en")
    assert ModelFolder.open(Path("out/models/best.ko-en")).digest() == expected


def test_the_best_model_stays_through_a_longer_run_and_goes_when_it_is_stale(go, monkeypatch):
    def fails(*arguments, **options):
        raise UserError("The power went.")

    go("data.monolingual=null")
    before = stamps("out/models/best.ko-en")
    with monkeypatch.context() as patch:
        patch.setattr(system, "train_system", fails)
        assert "power" in go().code
    assert stamps("out/models/best.ko-en") == before != {}
    assert go("--redo", "data.train=less", command="train").lines
    assert not list(Path("out/models").glob("best.*"))


def test_a_given_model_is_searched_without_the_dictionary_that_it_lacks(model):
    (model / "dictionary.txt").unlink(missing_ok=True)
    search = SearchConfig(shortlist=50, unknown_words="dictionary")
    assert not search_for(External(ModelFolder.open(model)), search).needs_dictionary
    (model / "dictionary.txt").write_text("")
    assert search_for(External(ModelFolder.open(model)), search) == search


@pytest.mark.slow
def test_a_starting_model_that_nothing_uses_is_never_passed_over_in_silence(go):
    go(*OTHER_UNITS, out="a")
    start, unused = "a/models/baseline.en-ko", "no en-ko system is trained here"
    only = f"training.init_from={start}", "data.monolingual=null"
    assert unused in go(*only, "compare.variants=[{name: a}]", command="compare").code
    assert unused in go(*only, "directions=ko-en").err
    given = go(*only, f"backtranslation.baselines={start}", out="b")
    assert unused in given.err and "fine-tuning" not in given.out


def test_a_model_that_the_user_put_in_the_place_of_the_best_is_kept(go, model):
    go("data.monolingual=null")
    shutil.copytree(model, "out/models/best.ko-en", dirs_exist_ok=True)
    assert "best.ko-en is yours" in go("--redo", "data.monolingual=null").code


def test_a_users_own_best_model_is_never_replaced(go, model):
    shutil.copytree(model, "out/models/best.ko-en")
    before = stamps()
    assert "best.ko-en is yours" in go("--redo").code
    assert stamps() == before


@pytest.mark.slow
def test_an_imported_model_is_fine_tuned_at_its_own_rate_and_keeps_its_origin(go, jaxnmt):
    languages = "--source", "ko", "--target", "en", "--prefix", "translate:"
    assert jaxnmt("import", PUBLISHED / "t5", *languages, "--out", "t5").lines
    settings = "training.init_from=t5", "training.batch_size=auto", "directions=ko-en"
    assert "has no BPE merges" in go(*settings, "segmentation={method: bpe, dropout: 0.1}").code
    assert go(*settings).lines
    start, tuned = (
        ModelFolder.open(Path(x)).settings for x in ("t5", "out/models/augmented.ko-en")
    )
    assert (tuned.origin, tuned.shape) == (start.origin, start.shape)
    chosen = yaml.safe_load(Path("out/config.yaml").read_text())["chosen"]
    rates = {
        name: (chosen[name]["batch_size"], chosen[name]["learning_rate"]) for name in trained({})
    }
    assert rates.pop("baseline.en-ko") == (64, 0.003)
    assert set(rates.values()) == {(32, 0.0001)}
    assert {line.split()[0] for line in go(*settings, "--dry-run").lines} == {"reuse"}
