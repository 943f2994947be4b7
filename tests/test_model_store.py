import hashlib
import json
import shutil

import pytest
from support import STORED

from jaxnmt import model_store
from jaxnmt.convert.averaging import average_models
from jaxnmt.errors import UserError
from jaxnmt.model_store import ModelFolder
from jaxnmt.training.history import History
from jaxnmt.training.saved import SavedModels

TEXTS = ["codes.ko", "codes.en", "vocabulary.ko", "vocabulary.en", "dictionary.txt"]


@pytest.fixture
def sealed(tmp_path):
    """The stored Transformer, saved again by this release."""
    return average_models([STORED / "transformer"], tmp_path / "sealed").path


def edit_manifest(path, change):
    manifest = json.loads((path / "manifest.json").read_bytes())
    change(manifest)
    (path / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("name", TEXTS)
def test_a_file_that_is_cut_between_lines_or_lost_is_named(jaxnmt, sealed, name):
    lines = (sealed / name).read_bytes().splitlines(keepends=True)
    seals = json.loads((sealed / "manifest.json").read_bytes())["sha256"]
    assert seals[name] == hashlib.sha256(b"".join(lines)).hexdigest()
    (sealed / name).write_bytes(b"".join(lines[:-1]))
    assert f"{name} is damaged" in jaxnmt("translate", sealed).code
    (sealed / name).unlink()
    assert f"{name} is missing" in jaxnmt("translate", sealed).code


def test_of_the_settings_only_search_may_be_edited(sealed):
    edit_manifest(sealed, lambda x: x["settings"]["search"].update(beam_size=9))
    assert ModelFolder.open(sealed).settings.search.beam_size == 9
    edit_manifest(sealed, lambda x: x["settings"]["model"].update(heads=4))
    with pytest.raises(UserError, match="manifest.json is damaged"):
        ModelFolder.open(sealed)


@pytest.mark.parametrize("seals", [[], {"../codes.en": "00"}, {"a\0": "00"}])
def test_malformed_seals_are_refused(sealed, seals):
    edit_manifest(sealed, lambda x: x.update(sha256=seals))
    with pytest.raises(UserError, match="manifest.json is damaged"):
        ModelFolder.open(sealed)


def test_saving_settings_does_not_vouch_for_a_damaged_file_but_a_user_may(sealed):
    opened = ModelFolder.open(sealed)
    (sealed / "dictionary.txt").write_text("책 book\n", "utf-8")
    opened.update([])
    with pytest.raises(UserError, match="dictionary.txt is damaged.*delete its entry"):
        ModelFolder.open(sealed)
    edit_manifest(sealed, lambda x: x["sha256"].pop("dictionary.txt"))
    assert ModelFolder.open(sealed) == opened


def test_a_kill_while_a_file_is_replaced_leaves_a_whole_model(sealed, tmp_path, monkeypatch):
    def killed(source, target):
        shutil.copyfile(source, target)
        raise KeyboardInterrupt

    (new := tmp_path / "dictionary.txt").write_text("책 book\n", "utf-8")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(model_store, "_copy", killed)
        ModelFolder.open(sealed).update([new])
    ModelFolder.open(sealed).update([new])
    (sealed / new.name).write_text("")
    with pytest.raises(UserError, match="dictionary.txt is damaged"):
        ModelFolder.open(sealed)


def test_in_a_model_without_seals_a_cut_inside_a_line_is_named(model):
    (model / "codes.en").write_bytes((model / "codes.en").read_bytes()[:-3])
    with pytest.raises(UserError, match="codes.en is damaged"):
        ModelFolder.open(model)


def test_a_run_restores_a_damaged_text_file_and_keeps_its_best_weights(sealed, tmp_path, caplog):
    best = ModelFolder.open(sealed)
    before, others = best.content(), {name: 2 * x for name, x in best.read_weights().items()}
    ModelFolder(tmp_path / "last/10", best.settings).save(sealed, others, [])
    (sealed / "codes.en").write_text("#version: 0.2\n")
    SavedModels(best, tmp_path / "last", 1, tmp_path, sealed).refresh(History())
    assert "codes.en is damaged" in caplog.text
    assert ModelFolder.open(sealed).content() == before
