import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SIZES, random_model

from jaxnmt.config.sections import TrainingConfig
from jaxnmt.errors import UserError
from jaxnmt.models.architectures import named_arrays
from jaxnmt.tokenize.units import MARKER_UNITS, RESERVED, Vocabulary
from jaxnmt.training.ngrams import NONE, Ngrams, ngram_ids, shared_ngrams


def test_units_share_their_text_whatever_their_case_and_marks():
    """Stored checkpoints have a row for each of these, in this order."""
    vocabulary = Vocabulary(["ox", "Ox@@", "￭x", "q"])
    of_ox = ["\x02o", "\x02ox", "\x04ox", "o", "ox"]
    assert shared_ngrams(vocabulary) == [[*of_ox, "x\x03", "x"], [*of_ox, "x"], ["x\x03", "x"], []]
    ids = [each[each != NONE].tolist() for each in ngram_ids(vocabulary).T]
    assert ids == [[0, 1, 2, 3, 4, 5, 6], [0, 1, 2, 3, 4, 6], [5, 6], []]


def test_bytes_and_markers_are_not_taken_for_text():
    assert not any(shared_ngrams(Vocabulary([*RESERVED, *MARKER_UNITS, "0x"])))


@given(st.lists(st.text("ab가", min_size=1, max_size=30), unique=True, min_size=1))
def test_no_unit_has_an_ngram_to_itself(units):
    ids = ngram_ids(Vocabulary(units))
    assert np.bincount(ids[ids != NONE]).min(initial=2) >= 2


@pytest.mark.parametrize("tied", ["target", "all"])
def test_an_ngram_moves_the_units_that_hold_it_and_nothing_else(tied):
    model = random_model(layers=1, tie_embeddings=tied)
    letters = [chr(0xAC00 + n) for n in range(max(SIZES))]
    source, target = (Vocabulary(["walk", "walks", *letters[: size - 2]]) for size in SIZES)
    ngrams, before = Ngrams.of(model, source, target), named_arrays(model)
    _, tables = ngrams.start(model)
    np.testing.assert_equal(jax.device_get(named_arrays(ngrams.whole((model, tables)))), before)
    moved = ngrams.whole((model, {name: x.at[0].set(1) for name, x in tables.items()}))
    for name, after in named_arrays(moved).items():
        rows = np.unique(np.nonzero(after != before[name])[0]).tolist()
        assert rows == ([0, 1] if name.startswith("embeddings/") else []), name
    # They share 4 letters, and 4, 3 and 2 longer n-grams from the word's start on.
    change = moved.embedding("target", np.array(0)) - model.embedding("target", np.array(0))
    np.testing.assert_allclose(change, 13**-0.5, rtol=1e-5)


@pytest.mark.parametrize("other", [{"freeze_embeddings": True}, {"lora_rank": 4}])
def test_ngrams_are_refused_where_the_embeddings_are_to_stay(other):
    with pytest.raises(UserError, match="character_ngrams"):
        TrainingConfig(character_ngrams=True, **other)
