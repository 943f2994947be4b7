import hashlib
import json
import shutil

import pytest
from support import STORED

from jaxnmt import model_store
from jaxnmt.convert.averaging import average_models
from jaxnmt.errors import UserError
from jaxnmt.model_store import ModelFolder

TEXTS = ["codes.ko", "codes.en", "vocabulary.ko", "vocabulary.en", "dictionary.txt"]


@pytest.fixture
def saved(tmp_path):
    """The stored Transformer, saved again by this release."""
    return average_models([STORED / "transformer"], tmp_path / "saved").path


def edit_manifest(path, change):
    manifest = json.loads((path / "manifest.json").read_bytes())
    change(manifest)
    (path / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("name", TEXTS)
def test_a_file_that_is_cut_between_lines_or_lost_is_named(jaxnmt, saved, name):
    lines = (saved / name).read_bytes().splitlines(keepends=True)
    checksums = json.loads((saved / "manifest.json").read_bytes())["sha256"]
    assert checksums[name] == hashlib.sha256(b"".join(lines)).hexdigest()
    (saved / name).write_bytes(b"".join(lines[:-1]))
    assert f"{name} is damaged" in jaxnmt("translate", saved).code
    (saved / name).unlink()
    assert f"{name} is missing" in jaxnmt("translate", saved).code


def test_of_the_settings_only_search_may_be_edited(saved):
    edit_manifest(saved, lambda x: x["settings"]["search"].update(beam_size=9))
    assert ModelFolder.open(saved).settings.search.beam_size == 9
    edit_manifest(saved, lambda x: x["settings"]["model"].update(heads=4))
    with pytest.raises(UserError, match="manifest.json is damaged"):
        ModelFolder.open(saved)


@pytest.mark.parametrize("checksums", [[], {"../codes.en": "00"}, {"a\0": "00"}])
def test_malformed_checksums_are_refused(saved, checksums):
    edit_manifest(saved, lambda x: x.update(sha256=checksums))
    with pytest.raises(UserError, match="manifest.json is damaged"):
        ModelFolder.open(saved)


def test_saving_settings_does_not_vouch_for_a_damaged_file_but_a_user_may(saved):
    opened = ModelFolder.open(saved)
    (saved / "dictionary.txt").write_text("책 book\n", "utf-8")
    opened.update([])
    with pytest.raises(UserError, match="dictionary.txt is damaged.*delete its entry"):
        ModelFolder.open(saved)
    edit_manifest(saved, lambda x: x["sha256"].pop("dictionary.txt"))
    assert ModelFolder.open(saved) == opened


def test_a_kill_while_a_file_is_replaced_leaves_a_whole_model(saved, tmp_path, monkeypatch):
    def killed(source, target):
        shutil.copyfile(source, target)
        raise KeyboardInterrupt

    (new := tmp_path / "dictionary.txt").write_text("책 book\n", "utf-8")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(model_store, "_copy", killed)
        ModelFolder.open(saved).update([new])
    ModelFolder.open(saved).update([new])
    (saved / new.name).write_text("")
    with pytest.raises(UserError, match="dictionary.txt is damaged"):
        ModelFolder.open(saved)


def test_in_a_model_without_checksums_a_cut_inside_a_line_is_named(model):
    (model / "codes.en").write_bytes((model / "codes.en").read_bytes()[:-3])
    with pytest.raises(UserError, match="codes.en is damaged"):
        ModelFolder.open(model)
