"""A command that succeeds leaves what it would leave in a fresh folder. A refusal leaves all."""

import json
import random
import shutil
from pathlib import Path

import pytest
import yaml
from experiment import stand_ins
from experiment.folders import ROWS, content, stamps, trained
from support import write_corpus

from jaxnmt.config import presets, sections
from jaxnmt.data import prepare
from jaxnmt.errors import UserError
from jaxnmt.experiment.pipeline import run
from jaxnmt.experiment.runner import Runner
from jaxnmt.storage.files import read_stored_lines, write_lines

SYSTEMS = [f"{x}.{y}" for x in ("augmented", "baseline") for y in ("en-ko", "ko-en")]
NEW_TEXT = ("data.monolingual=[mono.en, mono.ko]",)


def recipe(place):
    return json.loads(Path("out", place, "recipe.json").read_text())


class Killed(BaseException):
    pass


EDITS = {
    "training.steps": [5, 3, 8, 9],
    "training.learning_rate": ["auto", 0.003, 0.01],
    "training.patience": [4, 1],
    "model.layers": [1, 2],
    "data.train": ["train", "less"],
    "data.test": ["test", "new", "null"],
    "data.monolingual": ["mono.en", "more.en", "[mono.en, mono.ko]", "null"],
    "cleaning.max_words": [100, 90, 7],
    "search.beam_size": [5, 2],
    "backtranslation.max_lines": ["auto", 20],
    "backtranslation.rounds": [1, 2],
    "backtranslation.train_on": ["true", "false"],
    "backtranslation.tagged": ["auto", "true", "false"],
    "backtranslation.fine_tune_steps": [0, 3],
    "backtranslation.filters.repetition": ["false", "true"],
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
@pytest.mark.long
def test_any_edits_and_kills_end_as_a_fresh_folder_does(go, monkeypatch, seed):
    def attempt(folder, redo, changes_left=-1):
        def killing(change):
            def counted(*arguments, **options):
                nonlocal changes_left
                if not (changes_left := changes_left - 1):
                    raise Killed
                return change(*arguments, **options)

            return counted

        config = sections.load_config(Path("config.yaml"), [f"{k}={x}" for k, x in chosen.items()])
        with monkeypatch.context() as patch:
            for name in ("replace", "unlink"):
                patch.setattr(Path, name, killing(getattr(Path, name)))
            run(config, Path(folder), Runner(redo=redo))

    rng, chosen = random.Random(seed), {}
    for turn in range(6):
        chosen |= {key: rng.choice(EDITS[key]) for key in rng.sample(sorted(EDITS), 2)}
        before, changes_left = stamps(), rng.choice([-1, rng.randint(1, 60), rng.randint(1, 400)])
        try:
            try:
                attempt("out", False, changes_left)
            except UserError as refusal:
                assert "--redo" in str(refusal) and stamps() == before
                attempt("out", True, changes_left)
        except Killed:
            if turn < 5 and rng.random() < 0.5:
                continue  # The next edit meets a half-done folder.
            attempt("out", True)
        attempt(f"fresh-{turn}", False)
        assert content("out") == content(f"fresh-{turn}"), chosen


@pytest.mark.slow
def test_a_dry_run_prints_the_plan_and_writes_nothing(go, jaxnmt):
    assert "make     training/augmented.ko-en" in go("--dry-run").lines
    assert jaxnmt("run", "--out", "out", "--dry-run", "segmentation.tokenizers.ko=none").lines
    assert not Path("out").exists()
    go()
    before = stamps()
    assert {line.split()[0] for line in go("--dry-run").lines} == {"reuse"}
    changed = "training/augmented.ko-en was made with a different backtranslation.ratio"
    assert f"conflict {changed}" in go("--dry-run", "backtranslation.ratio=1:3").lines
    assert f"remake   {changed}" in go("--dry-run", "--redo", "backtranslation.ratio=1:3").lines
    assert stamps() == before


def test_a_refusal_lists_every_conflict(go):
    go()
    Path("out/report.html").write_text("mine")
    before, message = stamps(), go("model.layers=2", "data.train=less").code
    assert "report.html is yours" in message
    assert "baseline.en-ko was made with a different data.train." in message
    assert "backtranslation/en comes from training/baseline.en-ko" in message
    assert all(f"training/{name} " in message for name in SYSTEMS)
    assert "is yours" in go("--redo", "model.layers=2").code
    assert stamps() == before


@pytest.mark.parametrize(
    ("overrides", "remade"),
    [
        (["backtranslation.noise=0.1"], ["augmented.ko-en"]),
        (["data.monolingual=more.en"], SYSTEMS[:2]),
        (NEW_TEXT, ["augmented.en-ko"]),
        (["training.steps=9"], SYSTEMS),
    ],
)
@pytest.mark.slow
def test_redo_remakes_only_what_is_stale(go, overrides, remade):
    go()
    before = stamps()
    assert "--redo" in go(*overrides).code
    assert go("--redo", *overrides).lines
    after = stamps(pattern="training/*/manifest.json")
    assert sorted(x.parent.name for x in after if after[x] != before[x]) == remade


@pytest.mark.parametrize("first", ["test", "null", "20", "overlapping"])
@pytest.mark.slow
def test_a_new_test_set_is_scored_with_no_training(go, first):
    write_corpus(Path("overlapping"), [ROWS[3], ROWS[250], ROWS[399]])
    go(f"data.test={first}")
    before = stamps()
    for name in ("new", "test"):
        assert go(f"data.test={name}").lines
        output = read_stored_lines(Path("out/translations/augmented.ko-en/output.en"))
        assert (len(output), trained(before)) == (len(read_stored_lines(Path(f"{name}.en"))), [])


@pytest.mark.slow
def test_a_new_test_set_that_was_trained_on_is_a_conflict(go):
    go()
    write_corpus(Path("new"), [("새 문장.", ROWS[3][1].upper()), ROWS[399]])
    stale = "training/baseline.ko-en was made from lines that are in the new data.test"
    assert stale in go("data.test=new").code
    go("data.test=new", "--redo")
    go("data.test=new", out="fresh")
    assert content("out") == content("fresh")


@pytest.mark.slow
def test_a_new_test_line_in_the_monolingual_text_costs_only_what_was_trained_on_it(go):
    go()
    write_corpus(Path("new"), [("새 문장.", ROWS[250][1].upper()), ROWS[399]])
    before, stale = stamps(), "augmented.ko-en was made from lines that are in the new data.test"
    assert stale in go("data.test=new").code
    assert "Dropped from synthetic from en: held_out 1" in go("data.test=new", "--redo").out
    assert trained(before) == SYSTEMS[:2]
    assert stamps(pattern="backtranslation/**/*").items() <= before.items()
    assert json.loads(Path("out/results.json").read_text())["test_lines_in_training"] == 0


@pytest.mark.slow
def test_pairs_in_a_starting_models_units_are_checked_for_a_new_test_set_too(go):
    go("segmentation.method=ngrams", "data.monolingual=null", out="other")
    go("data.monolingual=null", "data.test=20", "directions=en-ko")
    start = "data.monolingual=null", "training.init_from=other/models/baseline.ko-en"
    assert go(*start, "data.test=new").lines
    assert "ko-en was made from lines that are in the new" in go(*start, "data.test=20").code


def test_a_dropped_line_that_a_spreadsheet_would_misread_is_no_leak(go):
    write_corpus(Path("train"), [*ROWS[:200], ("-", "=")])
    write_corpus(Path("new"), [("-", "="), ROWS[399]])
    assert "were trained on" not in "".join(go("data.test=new").lines)


@pytest.mark.parametrize("more", [{"command": "prepare"}, {}])
@pytest.mark.slow
def test_redo_keeps_other_work_whose_inputs_come_out_the_same(go, more):
    go("data.monolingual=null")
    before = stamps(pattern="models/baseline*/weights.*")
    settings = "data.monolingual=null", "cleaning.max_words=500", "directions=ko-en"
    assert "--redo" in go(*settings, **more).code
    assert go(*settings, "--redo", **more).lines
    assert stamps(pattern="models/baseline*/weights.*") == before


@pytest.mark.slow
def test_an_ensembles_members_outlive_text_that_is_made_again(go):
    settings = "compare={variants: [{name: a}], frozen_steps: 1}", "data.monolingual=null"
    go(*settings, command="compare")
    before = stamps(pattern="**/weights.*")
    shutil.rmtree("out/variants/a/prepared")
    assert go(*settings, command="compare").lines
    assert go(*settings, "cleaning.max_words=500", "--redo", command="compare").lines
    assert stamps(pattern="**/weights.*") == before


def test_a_language_may_be_respelled_before_any_training(go):
    respelled = "target=eng", "segmentation.tokenizers={ko: none}"
    assert go(command="prepare").lines and go(*respelled, command="prepare").lines
    assert [path.name for path in sorted(Path("out/prepared").glob("test.*"))] == [
        "test.eng",
        "test.ko",
    ]


@pytest.mark.slow
def test_a_drawn_test_set_may_shrink_but_not_grow(go):
    go("data.test=20")
    before = stamps()
    assert "in the new data.test" in go("data.test=21").code
    assert "were trained on" not in go("data.test=10").out and trained(before) == []


def test_test_lines_that_cleaning_was_told_to_keep_are_counted(go):
    write_corpus(Path("new"), [ROWS[3], ("새 문장.", ROWS[4][1].upper()), ROWS[399]])
    assert "near copies of 2 of test's lines" in go("data.test=new", "cleaning.held_out=no").out


@pytest.mark.parametrize("name", ["train.en", "dev.ko", "test.en", "mono.en"])
@pytest.mark.slow
def test_the_same_text_saved_in_another_way_is_no_change(go, name):
    go()
    before = stamps(pattern="[mpt]*/**/*.??")
    Path(name).write_bytes("\ufeff".encode() + Path(name).read_bytes().replace(b"\n", b"\r\n"))
    assert go().lines
    changed = {path.name for path, _ in stamps(pattern="[mpt]*/**/*.??").items() - before.items()}
    assert changed <= {"test.ko", "test.en"}


def test_spelling_out_what_was_chosen_is_no_change(go):
    bpe = "segmentation.method=bpe", "training.validate_every=auto"
    go(*bpe)
    chosen = yaml.safe_load(Path("out/config.yaml").read_text())["chosen"]
    keys = {key.rpartition(".")[2]: key for key in sections.schema.keys_of(sections.Config)}
    keys["precision"] = "training.precision"
    spelled = chosen["augmented.ko-en"] | {"merges": chosen["merges"]}
    overrides = [f"{keys[key]}={value}" for key, value in spelled.items() if value is not None]
    assert len(overrides) > 10
    assert {line.split()[0] for line in go("--dry-run", *bpe, *overrides).lines} == {"reuse"}


def test_leaving_open_a_key_that_was_set_to_something_else_is_a_change(go):
    go("model.architecture=transformer", "training.warmup_steps=0")
    assert "different training.warmup_steps" in go("model.architecture=transformer").code


@pytest.mark.slow
def test_a_release_with_other_defaults_makes_nothing_stale(go, jaxnmt, monkeypatch):
    go()
    newer = {"CleaningConfig": "max_words", "TrainingConfig": "patience", "SearchConfig": "seed"}
    for section, key in newer.items():
        monkeypatch.setitem(getattr(sections, section).__init__.__kwdefaults__, key, 50)
    monkeypatch.setitem(sections.Config.__init__.__kwdefaults__, "search", sections.SearchConfig())
    tiny = presets.PRESETS["luong_lstm"]["tiny"]._replace(learning_rate=0.1)
    monkeypatch.setitem(presets.PRESETS["luong_lstm"], "tiny", tiny)
    monkeypatch.setattr(sections.BacktranslationConfig, "weights", lambda *_: (9, 9))
    assert {line.split()[0] for line in go("--dry-run").lines} == {"reuse"}
    assert "different training.patience" in go("training.patience=50").code
    assert go().lines
    kept = sections.load_config(Path("out/config.yaml"))
    assert (kept.cleaning.max_words, kept.training.patience, kept.search.seed) == (100, 4, 1)

    # New work takes the new defaults, and then the systems are all tested by them.
    before = stamps()
    assert go("--redo", "backtranslation.noise=0.1").lines
    assert trained(before) == ["augmented.ko-en"]
    assert recipe("training/augmented.ko-en")["training"]["patience"] == 50
    assert {recipe(f"translations/{name}")["search"]["seed"] for name in SYSTEMS} == {50}
    models = {x: stand_ins.ModelFolder.open(Path("out/models", x)) for x in SYSTEMS[1::2]}
    assert [model.settings.search.seed for model in models.values()] == [50, 1]
    assert {
        x.split()[0] for x in jaxnmt("run", "out/config.yaml", "--out", "out", "--dry-run").lines
    } == {"reuse"}


@pytest.mark.slow
def test_one_direction_trains_only_what_it_needs(go):
    lines = go("directions=ko-en", *NEW_TEXT).lines
    assert trained({}) == SYSTEMS[1:] and not any(line.startswith("en-ko") for line in lines)
    assert [path.name for path in Path("out/backtranslation").iterdir()] == ["en"]
    before = stamps()
    go(*NEW_TEXT)
    assert go("directions=[ko-en]", *NEW_TEXT).lines == lines
    assert trained(before) == ["augmented.en-ko"]
    assert "directions names de-en" in go("directions=de-en").code


@pytest.mark.parametrize(
    ("directions", "wanted"), [("en-ko", "en-ko"), ("[en-ko, ko-en]", "ko-en")]
)
def test_train_follows_a_lone_direction(go, directions, wanted):
    go(f"directions={directions}", command="train")
    assert trained({}) == [f"baseline.{wanted}"]


@pytest.mark.slow
def test_train_and_prepare_answer_only_for_what_they_change(go):
    go()
    before = stamps()
    assert go("data.monolingual=null", "search.beam_size=9", command="train").lines
    assert go("model.layers=2", *NEW_TEXT, command="prepare").lines
    assert trained(before) == []
    assert "baseline.en-ko was made with a different data.train" in (
        go("data.train=less", command="prepare").code
    )
    go()
    assert go("training.steps=9", command="train").lines  # Nothing was made from it.
    assert not Path("out/results.json").exists()


@pytest.mark.slow
def test_deleted_text_is_made_again_and_no_model_is(go):
    go()
    expected, before = content("out"), stamps()
    for name in ("prepared", "monolingual", "synthetic"):
        shutil.rmtree(f"out/{name}")
    assert go().lines
    assert (content("out"), trained(before)) == (expected, [])


@pytest.mark.parametrize(
    "name",
    [
        "models/baseline.ko-en/weights.safetensors",
        "models/augmented.en-ko/vocabulary.ko",
        "prepared/shards/00000.en",
        "prepared/test.en",
        "monolingual/en/text.en",
        "translations/baseline.ko-en/output.en",
    ],
)
@pytest.mark.slow
def test_damage_is_named_and_only_redo_mends_it(go, name):
    go()
    expected, path = content("out"), Path("out", name)
    path.write_bytes(path.read_bytes()[:-4] + b"ab\n")
    before = stamps()
    assert f"{name} is damaged" in go().code and stamps() == before
    assert go("--redo").lines and content("out") == expected
    assert trained(before) == [path.parent.name] * name.startswith("models")


@pytest.mark.slow
def test_a_finished_run_writes_no_report_again_unless_its_labels_change(go):
    first, before = go().out, stamps(pattern="re*.*")
    assert (go().out, stamps(pattern="re*.*")) == (first, before)
    write_lines(Path("test.domain"), ["news"] * 20)
    go()
    assert list(json.loads(Path("out/results.json").read_text())["systems"][0]["domains"]) == [
        "news"
    ]


@pytest.mark.slow
def test_a_users_files_among_a_stages_own_outlive_it(go):
    go()
    places = ["prepared", "prepared/shards", "models/augmented.ko-en", "backtranslation/en"]
    for place in places:
        Path("out", place, "test.py").write_text("mine")
    assert go("--redo", "data.train=less", "data.monolingual=null").lines
    assert len(stamps(pattern="**/test.py")) == len(places)
    assert not Path("out/models/augmented.ko-en/weights.safetensors").exists()


@pytest.mark.slow
def test_rounds_and_fine_tuning_train_on_the_systems_before_them(go):
    go("backtranslation={rounds: 2, fine_tune_steps: 2, noise: 0.1}", "directions=ko-en")

    def model(name):
        return stand_ins.ModelFolder.open(Path("out/models", name)).digest()

    noise = {name: recipe(f"training/{name}")["backtranslation"]["noise"] for name in trained({})}
    assert noise == dict.fromkeys(SYSTEMS[1:], [0]) | {
        "round-1-mixed.en-ko": [0, 0],
        "round-1.en-ko": [0],
        "round-1-mixed.ko-en": [0, 0.1],
        "round-1.ko-en": [0],
        "augmented-mixed.ko-en": [0, 0.1],
    }
    assert recipe("backtranslation/en.2")["model"] == model("round-1.en-ko")
    tuned = recipe("training/augmented.ko-en")["training"]
    assert (tuned["init_from"], tuned["learning_rate"]) == (model("augmented-mixed.ko-en"), 0.00075)


@pytest.mark.slow
def test_a_given_model_and_job_take_the_place_of_their_steps(go, jaxnmt):
    go(out="first")
    given = (
        "backtranslation={baselines: first/models/baseline.en-ko, jobs: first/backtranslation/en}"
    )
    assert go(given, "data.monolingual=null").lines
    assert trained({}) == [*SYSTEMS[:2], "baseline.ko-en"]
    weights = "models/augmented.ko-en/weights.safetensors"
    assert content("out")[weights] == content("first")[weights]


@pytest.mark.slow
def test_a_comparison_plans_all_its_variants_at_once(go):
    variants = "compare.variants=[{name: real, data.monolingual: null}, {name: more}]"
    options = {"command": "compare"}
    assert go(variants, "compare.frozen_steps=1", **options).lines
    before, message = stamps(), go(variants, "model.layers=2", **options).code
    assert "real/training/baseline.ko-en" in message and "more/training/augmented.ko-en" in message
    assert stamps() == before
    go(variants, "model.layers=2", "--redo", **options)
    go(variants, "model.layers=2", out="fresh", **options)
    assert content("out") == content("fresh")


@pytest.mark.slow
def test_the_report_scores_against_every_reference(go, tmp_path):
    def counts(*more):
        signatures = [line.split() for line in go(*more).lines if " BLEU: nrefs" in line]
        return {direction: signature[:7] for direction, _, signature in signatures}

    write_lines(tmp_path / "other.en", (en for _, en in ROWS[340:360]))
    several = "data.test={ko: test.ko, en: [test.en, other.en]}"
    assert counts(several) == {"ko-en": "nrefs:2", "en-ko": "nrefs:1"}
    assert counts() == {"ko-en": "nrefs:1", "en-ko": "nrefs:1"}


@pytest.mark.slow
def test_more_runs_of_a_comparison_keep_the_first_runs_further_training(go):
    settings = "compare={variants: [{name: a}], frozen_steps: 1}", "data.monolingual=null"
    go(*settings, command="compare")
    before = stamps(pattern="**/weights.*")
    assert go(*settings, "compare.runs=2", command="compare").lines
    assert before.items() < stamps(pattern="**/weights.*").items()


@pytest.mark.slow
def test_a_kill_while_a_new_test_set_is_put_in_place_costs_no_model(go, monkeypatch):
    def killed(*arguments, **options):
        raise Killed

    go("data.test=20")
    before = stamps()
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(prepare, "write_held_out", killed)
        go("data.test=new")
    assert go("data.test=new").lines and trained(before) == []


@pytest.mark.slow
def test_a_model_is_replaced_only_by_redo_and_never_while_it_is_an_input(go):
    go()
    given = "backtranslation.baselines=out/models/baseline.en-ko", "data.train=less", "--redo"
    weights = stamps(pattern="**/baseline.en-ko/**/weights.*")
    go(*given, command="train")
    assert stamps(pattern="**/baseline.en-ko/**/weights.*") == weights
    go("--redo")
    shutil.rmtree("out/training/augmented.ko-en")
    for place in ("models", "checkpoints"):
        shutil.rmtree(f"out/{place}/augmented.en-ko")
    before, message = stamps(), go().code
    assert "augmented.ko-en is gone, and its model would be replaced" in message
    assert "models/augmented.en-ko is not a model folder" in message
    assert go("--redo", "training.keep_last=1").lines and trained(before) == SYSTEMS[:2]
    assert len(stamps(pattern="checkpoints/baseline.ko-en/*/weights.*")) == 2
