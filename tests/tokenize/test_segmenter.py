from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import needs_java, pairs

from jaxnmt.batch import TAG
from jaxnmt.config.sections import SegmentationConfig
from jaxnmt.storage.files import normalize
from jaxnmt.tokenize.segmenter import learn_segmenters, segment_lines
from jaxnmt.tokenize.tokenizer import GLUE, Tokenizer

MARKERS = "so@@ near @-@ </s> <unk> <pad> <s> <synthetic> <0x41> ▁a ￭b c￭ @@ @@@ x</w>y"
AWKWARD = {
    "emoji": "고양이🐈가 왔어요 𝄢 ☕",
    "jamo": "와ㅋㅋㅋ ㅜㅜ ㄱㅅ ㅂㅏㅂ",
    "compatibility forms": "84㎡ 집은 20℃, ③ ¾ … ㈜ ㄷ",
    "names of several words": "어제 바람과 함께 사라지다를 봤어요",
    "contractions": "더워서 문을 열어 놨어요. 할수있어 할 수 있어",
    "rare syllables": "뷁쀍 즤 햏자가 똠방각하",
    "markers": MARKERS,
    "subtitles": "{\\an2}<i>- 어디야?</i>\\N- 집. 00:01:02,300",
    "punctuation": '"It\'s <b> &amp; co" , [she] said ( twice ) : a.example/x?y=1&z=2 !',
    "hangul in english": "The sign read 출입 금지, so we left.",
    "stress marks": "«Э́то мой ёж», — сказа́л он. № 7",
    "controls": "nul\0here bell\x07 esc\x1b[0m end\x1a",
    "one long word": "가나abc." * 700,
    "a megabyte": "오늘은 날씨가 좋아요. " * 33_000 + "끝",
}
TOKENIZERS = [
    pytest.param(Tokenizer("ko", "komoran"), marks=needs_java, id="komoran"),
    pytest.param(Tokenizer("ko", "kiwi"), id="kiwi"),
    pytest.param(Tokenizer("en", "moses"), id="moses"),
    pytest.param(Tokenizer("en", "none"), id="none"),
]


def learn(folder, tokenizer, lines):
    counts = Counter(token for line in lines for token in tokenizer.tokenize(line).split(" "))
    return learn_segmenters(folder, {tokenizer: counts}, SegmentationConfig(), 300)[0]


@pytest.fixture(scope="module", params=TOKENIZERS)
def stored(request, tmp_path_factory):
    lines = [side for pair in pairs(100) for side in pair] + [MARKERS] * 50
    return learn(tmp_path_factory.mktemp("codes"), request.param, lines)


def assert_round_trip(segmenter, line):
    ids = segmenter.encode(line)
    assert segmenter.undo(normalize(segmenter.segment(line))) == line
    assert segmenter.decode(ids) == line
    assert min(ids, default=TAG + 1) > TAG


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.slow
def test_awkward_text_round_trips_and_never_becomes_a_special_id(stored, name):
    assert_round_trip(stored.load(), AWKWARD[name])


@given(st.lists(st.text() | st.sampled_from([*MARKERS.split(), " ", "은", "\u0301", "\ufeff"])))
@pytest.mark.slow
def test_any_text_round_trips(stored, parts):
    assert_round_trip(stored.load(), normalize("".join(parts)))


@pytest.mark.parametrize("lines", [["a b c"], ["hello world"]])
def test_text_with_nothing_to_learn_gives_codes_that_work(tmp_path, lines):
    assert_round_trip(learn(tmp_path, Tokenizer("en", "moses"), lines).load(), "hello there")


@pytest.mark.parametrize("tokenizer", TOKENIZERS[:2])
def test_a_korean_stem_keeps_one_form_even_beside_an_emoji(tokenizer):
    tokens = tokenizer.tokenize("학교에서 🐈 학교를🐈").replace(GLUE, "+")
    assert tokens == "학교 +에서 🐈 학교 +를 +🐈"


def test_punctuation_carries_the_missing_space():
    tokens = Tokenizer("en", "moses").tokenize("(Don't go), Mr. Park.").replace(GLUE, "+")
    assert tokens == "(+ Don +'t go +) +, Mr. Park +."


@needs_java
def test_the_papers_tokenising_respells_morphemes():
    assert Tokenizer("ko", "komoran", False).tokenize("공부를 했어요") == "공부 를 하 았 어요"


def test_the_papers_english_is_plain_moses():
    moses = Tokenizer("en", "moses", False)
    assert moses.tokenize("Don't go, Tom & Co!") == "Don 't go , Tom & Co !"
    assert moses.detokenize("Don 't go , Tom & Co !") == "Don't go, Tom & Co!"


@needs_java
@pytest.mark.slow
def test_workers_started_after_komoran_give_the_same_units(tmp_path):
    lines = [ko for ko, _ in pairs(500)]
    stored = learn(tmp_path, Tokenizer("ko", "komoran"), lines)
    expected = list(map(stored.load().segment, lines))
    assert list(segment_lines(stored, lines * 80)) == expected * 80
