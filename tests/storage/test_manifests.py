import hashlib

from jaxnmt.experiment.run_folder import RunFolder
from jaxnmt.storage.manifests import changed_keys, checksum


def test_a_key_that_both_recipes_left_open_is_no_change():
    old = {"model": {"a": 1, "b": 1, "c": 1}, "text": ["x"], "unset": ["model.a", "model.b"]}
    new = {"model": {"a": 2, "b": 2, "c": 2}, "text": ("x",), "unset": ["model.a", "model.c"]}
    assert changed_keys(old, new) == ["model.b", "model.c"]


def test_a_newer_key_is_a_change_only_if_it_is_set():
    assert changed_keys({}, {"model": {"a": 1, "b": 1}, "unset": ["model.a"]}) == ["model.b"]


def test_a_large_file_that_is_replaced_is_hashed_again(tmp_path):
    for byte in (b"a", b"b"):
        (tmp_path / "new").write_bytes(content := byte * 2**21)
        path = (tmp_path / "new").replace(tmp_path / "file")
        assert checksum(path) == checksum(path) == hashlib.sha256(content).hexdigest()


def test_clearing_deletes_only_what_the_stage_writes(tmp_path):
    stage = RunFolder(tmp_path, ["en"]).stage("backtranslation", "en")
    stage.begin({"input": "a"})
    (stage.folder / "chunks").mkdir()
    for name in ("synthetic.en", "chunks/0.tsv", "notes", ".partial-0123abcd-synthetic.en"):
        (stage.folder / name).touch()
    stage.finish({})
    stage.clear()
    stage.remove()
    assert sorted(path.name for path in stage.folder.iterdir()) == ["notes", "recipe.json"]
    assert (stage.recipe(), stage.manifest()) == ({}, None)
