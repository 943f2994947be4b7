import io
from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe
from support import CORPORA, english, needs_corpora

from jaxnmt.errors import UserError
from jaxnmt.storage.files import read_lines
from jaxnmt.tokenize.bpe import Codes
from jaxnmt.tokenize.segmenter import Segmenter
from jaxnmt.tokenize.tokenizer import Tokenizer

MERGES = "s u\nsu n</w>\nsu n\nn y</w>\n"
HEADER = "#version: 0.2\n"


def segment(codes, line):
    return Segmenter(Tokenizer("en", "none"), codes, None).segment(line)


def read(tmp_path, text):
    (tmp_path / "codes.bpe").write_bytes(text.encode())
    return Codes.read(tmp_path / "codes.bpe")


def test_our_codes_and_units_are_subword_nmts(tmp_path):
    lines, expected = english(300), io.StringIO()
    learn_bpe(lines, expected, 120)
    codes = Codes.learn(Counter(" ".join(lines).split()), 120)
    codes.write(tmp_path / "codes")
    assert (tmp_path / "codes").read_text() == expected.getvalue()
    theirs = BPE(expected)
    assert [segment(codes, line) for line in lines] == [theirs.segment(line) for line in lines]


@given(st.dictionaries(st.text("abc", min_size=1, max_size=7), st.integers(1, 9), max_size=12))
def test_each_merge_is_the_most_frequent_pair_when_counted_afresh(counts):
    merges = Codes.learn(counts, 100).merges
    for done in range(len(merges) + 1):
        pairs = Counter()
        for word, count in counts.items():
            *pieces, last = Codes(merges[:done]).split(word)
            for pair in pairwise([*pieces, f"{last}</w>"]):
                pairs[pair] += count
        repeated = sorted((count, pair) for pair, count in pairs.items() if count > 1)
        assert list(merges[done : done + 1]) == [pair for _, pair in repeated[-1:]]


@needs_corpora
def test_subword_nmts_reference_files_are_reproduced():
    folder = CORPORA / "subword-nmt-reference"
    lines = list(read_lines(folder / "corpus.en"))
    codes = Codes.learn(Counter(" ".join(lines).split()), 1000)
    assert codes == Codes.read(folder / "bpe.ref")
    assert [segment(codes, x) for x in lines] == list(read_lines(folder / "corpus.bpe.ref.en"))


@pytest.mark.parametrize(
    "text", [HEADER + MERGES, "\ufeff" + (HEADER + MERGES).replace("\n", " \r\n") + "\r\n"]
)
def test_codes_are_read_however_they_were_saved(tmp_path, text):
    assert segment(read(tmp_path, text), "sun sunny") == "sun sun@@ ny"


def test_codes_without_a_header_are_the_old_format_with_a_warning(tmp_path, caplog):
    codes = read(tmp_path, MERGES)
    assert segment(codes, "sun sunny") == BPE(io.StringIO(MERGES)).segment("sun sunny")
    assert "old format" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"), [("", r"codes\.bpe is empty"), (HEADER + "s u 40\n", r"bpe, line 2")]
)
def test_unusable_codes_are_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text)
