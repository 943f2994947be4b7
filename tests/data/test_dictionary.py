import subprocess

import eflomal
import pytest
from support import prepare, small_config

from jaxnmt.data.dictionary import learn_dictionary
from jaxnmt.errors import UserError
from jaxnmt.tokenize.dictionary import Dictionary


def test_an_aligner_that_crashes_stops_only_what_needs_it(tmp_path, monkeypatch, caplog):
    def crash(*arguments, **options):
        raise subprocess.CalledProcessError(-4, "eflomal")

    shards, path = prepare(small_config(tmp_path), tmp_path / "run").shards, tmp_path / "words"
    with monkeypatch.context() as patch:
        patch.setattr(eflomal, "align", crash)
        learn_dictionary(shards, path, is_needed=False)
        assert not path.exists()
        assert "Going on without a dictionary" in caplog.text
        with pytest.raises(UserError, match="eflomal failed with status -4"):
            learn_dictionary(shards, path, is_needed=True)
    learn_dictionary(shards, path, is_needed=True)
    assert Dictionary.read(path).entries
