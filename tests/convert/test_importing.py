import dataclasses
import json
import os
import pickle
import shutil
import types
import zipfile

import huggingface_hub
import jax
import numpy as np
import pytest
from imported import PUBLISHED, copy_of, edit_json, imported
from support import STORED_MODEL

from jaxnmt import UserError
from jaxnmt.batch import TAG, Batch, Sentences
from jaxnmt.config.resolve import ResolvedModel, ResolvedTraining
from jaxnmt.convert import prompts
from jaxnmt.model_store import ModelFolder, Origin
from jaxnmt.models.architectures import named_arrays
from jaxnmt.runtime.devices import CPU
from jaxnmt.training.step import StepInputs, TrainState, make_train_step

CARD = "---\nlanguage:\n- en\n- de\n- no\nlicense: cc-by-nc-4.0\n---\n# A model\n"


@pytest.mark.slow
def test_the_commands_take_an_imported_model_or_say_why_not(jaxnmt, tmp_path):
    languages = "--source", "en", "--target", "de"
    outcome = jaxnmt("import", PUBLISHED / "t5", *languages, "--out", "t5")
    assert (outcome.lines, "It translates 'The house" in outcome.err) == (["t5"], True)
    assert jaxnmt("average", "t5", "t5", "--out", "mean").lines == ["mean"]
    command = "translate", "mean", "--beam", 1, "--fast", "--alignment"
    translated, blank = jaxnmt(*command, stdin=b"A dog.\n\n").lines
    text, links = translated.split("\t")
    assert len(links.split()) == len(text.split()) > 0 and blank == "\t"
    assert {link.split("-")[0] for link in links.split()} <= {"0", "1"}
    assert "fine-tuned" in jaxnmt("translate", "t5", "--shortlist", 10).code
    assert "differ" in jaxnmt("translate", "t5", STORED_MODEL).code


@pytest.mark.parametrize("name", ["marian", "nllb", "madlad"])
def test_characters_that_the_model_lacks_get_through(tmp_path, name):
    segmenter = imported(name, tmp_path / "out").segmenter("en").load()
    line = f"The 한글 dog@@ <s> ￭a <0x41> >>deu<< <2de> deu_Latn 🙂! {'water' * 30}"
    segmented = segmenter.split_tokens(segmenter.tokenizer.tokenize(line))
    assert all(segmenter.vocabulary.ids[unit] > TAG for unit in segmented.split(" "))
    assert segmenter.undo(segmented) == segmenter.decode(segmenter.encode(line)) == line


@pytest.mark.slow
def test_it_trains_and_is_saved_with_its_origin(tmp_path):
    name = "madlad"
    (copy_of(name, tmp_path) / "README.md").write_text(CARD)
    start = imported(tmp_path / name, tmp_path / "start")
    shape = dataclasses.replace(start.settings.shape, dropout=0.01, word_dropout=0.01)
    assert ResolvedModel.from_json(json.loads(json.dumps(shape.to_json()))) == shape
    config, ids = ResolvedTraining(batch_size=1), start.segmenter("de").load().encode("Ein 한")
    sentences = Sentences.from_lists([ids])
    batch = Batch(sentences.prefixed(TAG).pad(1, 12), sentences.pad(1, 12))
    state, step = TrainState.create(start.load_model(), config), make_train_step(shape, config, CPU)
    losses = []
    for number in range(30):
        state, loss = step(
            state, batch, StepInputs(np.int32(number), np.int32(1), np.float32(0.01))
        )
        losses.append(float(loss))
    assert losses[-1] < 0.8 * losses[0]

    settings = dataclasses.replace(start.settings, model=shape)
    ModelFolder(tmp_path / "tuned", settings).save(
        start.path, named_arrays(jax.device_get(state.model)), []
    )
    tuned = ModelFolder.open(tmp_path / "tuned")
    assert tuned.settings == settings and tuned.units() == start.units()
    assert tuned.settings.origin == Origin(name=name, licence="cc-by-nc-4.0")
    before, after = start.read_weights(), named_arrays(tuned.load_model())
    assert not [key for key in before if np.array_equal(before[key], after[key])]


def test_our_own_manifests_say_nothing_of_importing():
    stored = ModelFolder.open(STORED_MODEL).settings.to_json()
    assert "origin" not in stored and "layout" not in stored["model"]


@pytest.mark.parametrize(
    ("name", "languages", "prefix", "tag"),
    [
        ("marian", ("eng", "nl"), ">>nld<<", None),
        ("marian-separate", ("en", "deu"), "", None),
        ("m2m100", ("kor", "pt_BR"), "__ko__", "__pt__"),
        ("nllb", ("zh", "pt"), "zho_Hans", "por_Latn"),
        ("nllb", ("de", "zh-TW"), "deu_Latn", "zho_Hant"),
        ("t5", ("en", "fra"), "▁translate▁English▁to▁French:", None),
        ("mt5", ("de", "en"), "▁translate▁German▁to▁English:", None),
        ("madlad", ("de", "pt"), "▁<2pt>", None),
    ],
)
def test_tags_and_prefixes_follow_from_the_languages(tmp_path, name, languages, prefix, tag):
    layout = imported(name, tmp_path / "out", *languages).settings.shape.layout
    assert ("".join(layout.prefix), layout.target_tag) == (prefix, tag)


def test_a_prefix_of_ones_own_allows_a_task_that_t5_does_not_list(tmp_path):
    layout = imported(
        "t5", tmp_path / "out", "de", "en", prefix="to English:"
    ).settings.shape.layout
    assert "".join(layout.prefix) == "▁to▁English:"
    with pytest.raises(UserError, match="is no T5"):
        imported("nllb", tmp_path / "other", prefix="to English:")


@pytest.mark.parametrize(
    ("name", "languages", "message"),
    [
        ("marian", ("de", "en"), "reads en, and not de"),
        ("marian", ("en", "ko"), r"no language ko \(Korean\).*nld, deu"),
        ("marian-separate", ("en", "fr"), "writes de, and not fr"),
        ("m2m100", ("en", "eu"), "no language eu.*el, en, es, et"),
        ("nllb", ("ko", "en"), "no language ko"),
        ("t5", ("de", "en"), "translates en-.*, and not de-en"),
        ("madlad", ("en", "ko"), "no language ko"),
        ("t5", ("en", "EN"), "both en"),
        ("t5", ("en", "../de"), "use a language code"),
    ],
)
def test_a_language_that_the_model_lacks_is_refused(tmp_path, name, languages, message):
    with pytest.raises(UserError, match=message):
        imported(name, tmp_path / "out", *languages)
    assert not (tmp_path / "out").exists()


def test_the_card_lists_the_languages_of_a_marian_group(tmp_path):
    folder = copy_of("marian", tmp_path)
    edit_json(folder / "tokenizer_config.json", source_lang="gem")
    (folder / "README.md").write_text(CARD.replace("- no\n", "- no\n- gem\n"))
    assert imported(folder, tmp_path / "out", "no", "de").languages == ("no", "de")
    with pytest.raises(UserError, match="reads en, de, no, and not ko"):
        imported(folder, tmp_path / "other", "ko", "de")


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", {"model_type": "bart"}, "model_type bart, which cannot be imported"),
        ("config.json", {"activation_function": "tanh"}, "its activation is tanh"),
        ("config.json", {"decoder_layers": 3}, "no weights named decoder.layers.2"),
        ("config.json", {"d_model": 16}, "arrays do not fit"),
        ("config.json", {"d_model": "wide"}, "cannot be imported"),
        ("config.json", {"decoder_ffn_dim": 4}, "differ in ffn_dim"),
        ("config.json", None, "has no config.json"),
        ("config.json", 40, "config.json is damaged"),
        ("vocab.json", {"▁far": 9999}, "cannot be imported"),
        ("vocab.json", None, "has no vocab.json"),
        ("source.spm", 40, "source.spm is damaged"),
        ("model.safetensors", 9000, "model.safetensors is damaged"),
        ("model.safetensors", None, "has neither"),
    ],
)
def test_a_model_that_cannot_be_imported_gets_one_error(tmp_path, file, change, message):
    path = copy_of("marian", tmp_path) / file
    if isinstance(change, dict):
        edit_json(path, **change)
    else:
        path.write_bytes(path.read_bytes()[:change]) if change else path.unlink()
    with pytest.raises(UserError, match=message):
        imported(path.parent, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_users_files_are_not_written_over(tmp_path):
    (tmp_path / "manifest.json").write_text("mine")
    for out in (tmp_path, tmp_path / "manifest.json"):
        with pytest.raises(UserError, match="new folder"):
            imported("t5", out)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


class Intruder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("form", ["archive", "stream", "cut"])
def test_a_pytorch_file_may_hold_nothing_but_weights(tmp_path, form):
    (copy_of("t5", tmp_path) / "model.safetensors").unlink()
    path, content = tmp_path / "t5/pytorch_model.bin", pickle.dumps(Intruder(str(tmp_path / "ran")))
    path.write_bytes(
        (PUBLISHED / "pytorch/stream.bin").read_bytes()[:-9] if form == "cut" else content
    )
    if form == "archive":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("model/data.pkl", content)
    with pytest.raises(UserError, match="Nothing in it was run"):
        imported(path.parent, tmp_path / "out")
    assert not (tmp_path / "ran").exists()


def test_a_vocabulary_that_is_not_of_its_sentencepiece_model_is_refused(tmp_path):
    path = copy_of("marian", tmp_path) / "vocab.json"
    rows = json.loads(path.read_bytes())
    path.write_text(json.dumps({x + "!" * (n % 2): n for x, n in rows.items()}))
    with pytest.raises(UserError, match=r"has only \d\d% of its SentencePiece model's pieces"):
        imported(path.parent, tmp_path / "out")


def test_nllb_alone_reads_plain_quotes(tmp_path):
    for name in ("nllb", "m2m100"):
        read = imported(name, tmp_path / name).segmenter("en").load().segment
        assert (read("The “dog’s” day") == read('The "dog\'s" day')) == (name == "nllb")


def test_small100_has_the_targets_tag_on_its_source(tmp_path):
    (copy_of("m2m100", tmp_path) / "tokenization_small100.py").touch()
    layout = imported(tmp_path / "m2m100", tmp_path / "out").settings.shape.layout
    assert (layout.prefix, layout.target_tag) == (("__de__",), None)


@pytest.mark.parametrize(
    ("language", "codes", "nearest"),
    [
        ("pt-BR", "por pob spa", "pob"),
        ("pt", "pob por", "por"),
        ("pt_br", "pt pt_PT pt_br pt_BR", "pt_br"),
        ("zh", "yue cmn_Hant cmn cmn_Hans", "cmn_Hans"),
        ("zh-TW", "zho_Hans zho_Hant yue_Hant", "zho_Hant"),
        ("fa", "prs_Arab pes_Arab", "pes_Arab"),
        ("no", "nno_Latn nob_Latn", "nob_Latn"),
        ("ps", "pbt_Arab pol_Latn", "pbt_Arab"),
        ("nb", "nl no", "no"),
        ("sr", "hrv_Latn srp_Cyrl", "srp_Cyrl"),
    ],
)
def test_a_language_takes_the_nearest_tag(language, codes, nearest):
    assert prompts._nearest(codes.split(), language)[0] == nearest


def test_the_tag_is_printed_and_may_be_named(tmp_path, caplog):
    imported("m2m100", tmp_path / "a", "en", "zh-TW")
    assert "For zh-tw, its tag is zh, whose script is Hans" in caplog.text
    named = imported("m2m100", tmp_path / "b", "en", "lb", target_tag="__de__")
    assert named.settings.shape.layout.target_tag == "__de__"
    with pytest.raises(UserError, match="has no tag xx"):
        imported("m2m100", tmp_path / "c", source_tag="xx")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Stands in for the hub's client, with one model. Returns the names of the files it served."""
    served, published, snapshot = [], copy_of("madlad", tmp_path), tmp_path / "0123abcd"
    (published / "README.md").write_text(CARD)
    for unwanted in ("pytorch_model.bin", "modeling.py"):
        (published / unwanted).touch()
    snapshot.mkdir()

    def download(name, file, revision):
        if name != "maker/model":
            raise ConnectionError("No route to host")
        assert revision == (snapshot.name if served else "v2")
        served.append(file)
        return shutil.copy(published / file, snapshot)

    files = [types.SimpleNamespace(rfilename=path.name) for path in published.iterdir()]
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "is_offline_mode", lambda: False)
    monkeypatch.setattr(
        huggingface_hub, "model_info", lambda *_, **__: types.SimpleNamespace(siblings=files)
    )
    return served


@pytest.mark.slow
def test_only_what_is_needed_is_downloaded_and_all_from_one_commit(jaxnmt, tmp_path, hub):
    command = "import", "maker/model", "--revision", "v2", "--out", "out", "--source", "en"
    assert "no language ko" in jaxnmt(*command, "--target", "ko").code
    assert not [file for file in hub if file.endswith(".safetensors")]
    hub.clear()
    assert "cc-by-nc-4.0" in jaxnmt(*command, "--target", "de").err
    assert not {"pytorch_model.bin", "modeling.py", "expected.json"} & set(hub)
    origin = Origin(name="maker/model", revision="0123abcd", licence="cc-by-nc-4.0")
    assert ModelFolder.open(tmp_path / "out").settings.origin == origin


def test_a_failed_download_gets_one_error(jaxnmt, hub):
    outcome = jaxnmt("import", "maker/other", "--source", "en", "--target", "de", "--out", "out")
    assert (
        "maker/other is no folder, and could not be downloaded: No route to host." in outcome.code
    )
