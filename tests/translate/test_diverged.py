"""A model whose output is NaN is named, by every way of using it."""

import re

import numpy as np
import pytest
from scripted import scripted
from support import STORED_MODEL

from jaxnmt import Translator, UserError, backtranslate
from jaxnmt.model_store import ModelFolder

pytestmark = pytest.mark.slow


@pytest.fixture
def diverged(tmp_path):
    whole, folder = ModelFolder.open(STORED_MODEL), tmp_path / "diverged"
    weights = {name: np.full_like(array, np.nan) for name, array in whole.read_weights().items()}
    ModelFolder(folder, whole.settings).save(STORED_MODEL, weights, [])
    (tmp_path / "in").write_text("\nThe boy reads a book. He is {name}.\n")
    (tmp_path / "in.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nThe boy reads a book.\n")
    return folder


@pytest.mark.parametrize(
    "command",
    [
        "translate diverged -i in -o out",
        "translate diverged -i in -o out --nbest 2 --alignment --review out.tsv",
        "translate diverged -i in -o out --method sampling --raw",
        "translate diverged -i in.srt -o out",
        "translate model diverged -i in -o out --beam 1",
        "backtranslate diverged -i in --out job",
        "score diverged --source in --target in -o out",
    ],
)
def test_a_command_names_the_model_and_writes_nothing(jaxnmt, model, diverged, tmp_path, command):
    assert re.fullmatch("Error: .* diverged gives .* NaN.*", jaxnmt(*command.split()).code)
    assert not [*tmp_path.glob("out*"), *tmp_path.glob("job/chunks/*")]


def test_the_api_raises_the_same_error(diverged, tmp_path):
    translator, message = Translator.load(diverged), "no translation of line 2.*has.* diverged"
    with pytest.raises(UserError, match=message):
        translator.translate(["", "The boy reads a book."])
    with pytest.raises(UserError, match=message):
        translator.translate_file(tmp_path / "in", tmp_path / "out")
    with pytest.raises(UserError, match=message):
        backtranslate(diverged, tmp_path / "in", tmp_path / "job")


def test_one_sentence_with_no_hypothesis_is_not_dropped_from_its_line(tmp_path):
    translator = scripted(tmp_path, "en-de", lambda text: [] if "bad" in text else "Gut.")
    with pytest.raises(UserError, match="no translation of line 2"):
        translator.translate(["It is good.", "It is good. It is bad."])
