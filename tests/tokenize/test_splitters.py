import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from subword_nmt.apply_bpe import BPE
from support import english

from jaxnmt.batch import UNK
from jaxnmt.config.sections import SegmentationConfig
from jaxnmt.errors import UserError
from jaxnmt.storage.files import normalize
from jaxnmt.tokenize.languages import to_cyrillic, to_latin
from jaxnmt.tokenize.segmenter import learn_segmenters
from jaxnmt.tokenize.splitters import Compounds, Hyphenation, read_splitter
from jaxnmt.tokenize.tokenizer import Tokenizer

LINES = english(200)
METHODS = ["words", "characters", "ngrams", "compounds", "morfessor", "hyphenation"]


def learn(folder, merges=120, texts=None, **settings):
    counts = {
        Tokenizer(language, "none"): Counter(" ".join(lines).split())
        for language, lines in (texts or {"en": LINES}).items()
    }
    stored = learn_segmenters(folder, counts, SegmentationConfig(**settings), merges)
    return [each.load() for each in stored]


@pytest.fixture(scope="module", params=METHODS)
def segmenter(request, tmp_path_factory):
    return learn(tmp_path_factory.mktemp("units"), method=request.param)[0]


@given(st.text().map(normalize) | st.sampled_from([*LINES, "<unk> a@@ ￭b #method: <0x41>"]))
def test_every_method_gives_the_line_back(segmenter, line):
    assert segmenter.undo(segmenter.segment(line)) == line
    assert segmenter.has_unknown or UNK not in segmenter.encode(line)


def test_a_word_model_knows_its_most_frequent_words_alone(tmp_path):
    texts = {"en": ["a a a b b b c c d"]}
    (two,) = learn(tmp_path / "2", texts=texts, method="words", whole_words={"en": 2})
    (default,) = learn(tmp_path / "all", texts=texts, method="words")
    assert two.decode(two.encode("a c d b")) == "a UNK UNK b"
    assert default.decode(default.encode("a c d b")) == "a c UNK b"


def test_ngrams_are_cut_from_the_left_and_frequent_words_stay_whole(tmp_path):
    texts = {"en": ["garden garden gardens"]}
    (bigrams,) = learn(tmp_path, texts=texts, method="ngrams", whole_words=1)
    assert bigrams.segment("garden gardens") == "garden ga@@ rd@@ en@@ s"


def test_a_compound_is_cut_where_its_parts_are_more_frequent_than_it():
    counts = {"Arbeit": 90, "Zimmer": 40, "Arbeitszimmer": 5, "Freitag": 80, "frei": 99, "Tag": 50}
    split = Compounds.learn(counts).split
    assert split("Arbeitszimmer") == ["Arbeits", "zimmer"]
    assert split("Freitag") == ["Freitag"]  # The root of 99 times 50 is 70.
    assert split("Tagarbeitszimmer") == ["Tag", "arbeits", "zimmer"]
    assert split("Zimmerei") == ["Zimmerei"]


def test_morfessor_finds_endings_and_leaves_the_global_generator_alone(tmp_path):
    stems = ["walk", "jump", "paint", "climb", "cook", "wash", "print", "look"]
    texts = {"en": [stem + ending for stem in stems for ending in ("", "ing", "ed", "ers")]}
    before = random.getstate()
    (morphs,) = learn(tmp_path, texts=texts, method="morfessor")
    assert morphs.segment("painting") == "paint@@ ing"
    assert random.getstate() == before


def test_hyphenation_follows_the_language():
    assert Hyphenation.of("de").split("Wasserflasche") == ["Was", "ser", "fla", "sche"]
    with pytest.raises(UserError, match="cannot hyphenate ko"):
        Hyphenation.of("ko")


def test_the_vocabulary_threshold_cuts_as_subword_nmts(tmp_path):
    (ours,) = learn(tmp_path, vocabulary_threshold=12)
    with (tmp_path / "codes.en").open() as codes:
        plain = BPE(codes)
        counts = Counter(" ".join(map(plain.segment, LINES)).split())
        theirs = BPE(codes, vocab={unit for unit, count in counts.items() if count >= 12})
    found = list(map(ours.segment, LINES))
    assert found == list(map(theirs.segment, LINES)) != list(map(plain.segment, LINES))


def test_dropout_brings_back_only_characters_that_the_threshold_took_out(tmp_path):
    plain, dropped = (
        learn(tmp_path / str(x), vocabulary_threshold=12, dropout=x)[0].vocabulary for x in (0, 0.1)
    )
    assert {len(x.removesuffix("@@")) for x in dropped.units if x not in plain} == {1}


def test_through_iso_9_a_name_is_cut_alike_in_both_alphabets(tmp_path):
    texts = {"en": ["Marina Karina Irina Marta Marta"], "ru": ["Марина Карина Ирина Марта"]}
    latin, cyrillic = learn(tmp_path, 5, texts, transliterate=True)
    assert cyrillic.segment("Марина Карина") == to_cyrillic(latin.segment("Marina Karina"))
    assert len(cyrillic.segment("Марина").split()) < 4


@given(st.text("абвгдеёжзийклмнопрстуфхцчшщъыьэюяЖЩЮ "))
def test_iso_9_is_reversible(text):
    assert to_cyrillic(to_latin(text)) == text
    assert to_latin("Щука ест хлеб") == "Ŝuka est hleb"


def test_bpe_dropout_goes_from_plain_bpe_to_characters(tmp_path):
    (segmenter,), rng, text = learn(tmp_path, dropout=0.1), random.Random(0), " ".join(LINES)
    never, sometimes, always = (segmenter.sample(text, rate, rng) for rate in (0, 0.1, 1))
    assert never == segmenter.segment(text)
    assert len(never.split()) < len(sometimes.split()) < len(always.split())
    assert len(always.split()) == len(text.replace(" ", ""))
    assert segmenter.undo(sometimes) == text


@pytest.mark.parametrize("text", ["#method: ngrams 0", "#method: new", "#method: words\na b c"])
def test_a_damaged_file_is_named(tmp_path, text):
    (tmp_path / "codes.en").write_text(text)
    with pytest.raises(UserError, match="codes.en is damaged"):
        read_splitter(tmp_path / "codes.en")
