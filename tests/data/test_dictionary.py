import subprocess

import eflomal
import pytest
from support import small_config

from jaxnmt.data.dictionary import dictionary_files
from jaxnmt.data.prepare import prepare
from jaxnmt.errors import UserError
from jaxnmt.text.dictionary import Dictionary


def test_an_aligner_that_crashes_stops_only_what_needs_it(tmp_path, monkeypatch, caplog):
    def crash(*arguments, **options):
        raise subprocess.CalledProcessError(-4, "eflomal")

    shards, folder = prepare(small_config(tmp_path), tmp_path / "run").shards, tmp_path / "words"
    with monkeypatch.context() as patch:
        patch.setattr(eflomal, "align", crash)
        assert dictionary_files(shards, folder, is_needed=False) == []
        assert "Going on without a dictionary" in caplog.text
        with pytest.raises(UserError, match="eflomal failed with status -4"):
            dictionary_files(shards, folder, is_needed=True)
    (learned,) = dictionary_files(shards, folder, is_needed=True)
    assert Dictionary.read(learned).entries
