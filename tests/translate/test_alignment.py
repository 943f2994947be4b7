import numpy as np
import pytest
from support import STORED, STORED_MODEL

from jaxnmt.batch import UNK
from jaxnmt.config.sections import SearchConfig
from jaxnmt.rules.masking import mask
from jaxnmt.rules.spans import Sentence
from jaxnmt.storage.files import read_stored_lines, write_lines
from jaxnmt.tokenize.dictionary import Dictionary
from jaxnmt.tokenize.segmenter import StoredSegmenter
from jaxnmt.tokenize.splitters import Words
from jaxnmt.tokenize.tokenizer import Tokenizer
from jaxnmt.tokenize.units import RESERVED
from jaxnmt.translate.alignment import Alignment
from jaxnmt.translate.postprocess import Hypothesis, Postprocessor
from jaxnmt.translate.preprocess import TextSettings


def test_attention_between_units_is_summed_into_words():
    sides = ["학교", "￭에", "<0xEA>", "<0xB0>", "<0x80>", "￭요"], ["go@@", "ing", "there", "￭."]
    weights = np.eye(6)[[2, 5, 0, 3]]
    found = Alignment.of(("학교에 가요", "going there."), sides, weights)
    np.testing.assert_allclose(found.weights, [[0, 1], [0.5, 0.5]])
    assert str(found) == "1-0 0-1"


def write(folder, tokenizers, mode, line, weights, aligns=False):
    """What a word model that knows no word makes of two unknown ones with this attention."""
    for each in tokenizers:
        Words().write(folder / f"codes.{each.language}")
        write_lines(folder / f"vocabulary.{each.language}", RESERVED)
    Dictionary({"cat": ["кошка", "кот"]}).write(folder / "dictionary")
    sides = (StoredSegmenter.at(folder, each) for each in tokenizers)
    settings = TextSettings(*sides, SearchConfig(unknown_words=mode), folder / "dictionary")
    return Postprocessor(settings, aligns).finish_sentence(
        mask(Sentence(line)), Hypothesis([UNK, UNK], 0.0, weights)
    )


@pytest.mark.parametrize(
    ("language", "mode", "expected"),
    [
        ("ru", "keep", "UNK UNK"),
        ("ru", "dictionary", "Борис кошка"),
        ("de", "copy", "Boris cat"),
    ],
)
def test_an_unknown_word_backs_off_through_attention(tmp_path, language, mode, expected):
    tokenizers = [Tokenizer(x, "none") for x in ("en", language)]
    assert write(tmp_path, tokenizers, mode, "cat of Boris", np.eye(3)[[2, 0]]).text == expected


def test_links_count_the_users_words_whatever_the_tokeniser_does(tmp_path):
    tokenizers = [Tokenizer(x, "moses", False) for x in ("en", "de")]
    found = write(tmp_path, tokenizers, "copy", "a dog/cat runs .", np.eye(6)[[4, 3]], aligns=True)
    assert (found.text, str(found.alignment)) == ("runs cat", "2-0 1-1")


@pytest.mark.slow
def test_translate_prints_a_link_for_each_word_and_draws_hangul(jaxnmt, tmp_path, recwarn):
    sources = [*read_stored_lines(STORED / "sentences.en")[:2], "", "$ж^$ costs $"]
    write_lines(tmp_path / "in", sources)
    options = "-i", "in", "--alignment", "--attention-plot", "plot.png", "--nbest", 2
    rows = [line.split("\t") for line in jaxnmt("translate", STORED_MODEL, *options).lines]
    assert [int(row[0]) for row in rows] == [1, 1, 2, 2, 3, 4, 4]
    assert [rows[0][2], rows[2][2]] == read_stored_lines(STORED / "sentences.ko")[:2]
    for number, _, text, links in rows:
        source = sources[int(number) - 1]
        found = [tuple(map(int, link.split("-"))) for link in links.split()]
        assert [target for _, target in found] == list(range(len(text.split())))
        assert all(word < len(source.split()) for word, _ in found)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert not [each for each in recwarn if "Glyph" in str(each.message)]
