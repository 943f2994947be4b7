import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import small_config

from jaxnmt.config.sections import SegmentationConfig
from jaxnmt.metrics.scores import default_tokenizer
from jaxnmt.model_store import ModelFolder, ModelSettings
from jaxnmt.tokenize import languages
from jaxnmt.tokenize.tokenizer import GLUE, Tokenizer


@pytest.mark.parametrize("code", ["ko", "kor", "kor_hang", "ko-kr"])
def test_each_spelling_of_korean_is_tokenised_cleaned_and_scored_alike(code):
    assert Tokenizer.of(code, SegmentationConfig()).name == default_tokenizer(code) == "komoran"
    assert languages.is_wrong_script("Hello", code)
    assert not languages.is_wrong_script("TV를 봐요", code)


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("zh", "cmn_Hans", True),
        ("zho_CN", "zh-Hans", True),
        ("zh_TW", "zh-Hans", False),
        ("pt", "por_BR", True),
        ("pt_PT", "pt_BR", False),
        ("kor_Hang", "ko-KR", True),
        ("de", "ger", True),
        ("ko", "kr", False),
    ],
)
def test_which_codes_are_one_language(first, second, is_same):
    assert languages.is_same_language(first, second) == is_same


def test_a_language_of_several_scripts_is_held_to_one_only_if_its_code_says_so():
    assert not languages.is_wrong_script("Dobar dan", "srp")
    assert languages.is_wrong_script("Dobar dan", "srp_cyrl")


@given(st.from_regex(r"[a-z]{2,3}([-_][a-z0-9]{1,8}){0,2}", fullmatch=True))
@pytest.mark.slow
def test_any_code_that_a_config_allows_has_an_answer(code):
    assert languages.matching_labels(code, ["notes", code.upper()]) == [code.upper()]
    assert default_tokenizer(code) in ("13a", "zh", "char", "komoran")
    assert not languages.is_wrong_script("12", code)
    assert languages.meant_language(code, ["Plain text."]) is None


def test_moses_has_its_rules_for_fra_unless_the_model_is_from_the_first_release(model, tmp_path):
    def cut(tokenizer):
        return tokenizer.tokenize("l'eau").replace(GLUE, "")

    manifest = json.loads((model / "manifest.json").read_bytes())
    manifest["settings"]["source"] = "fra"
    manifest.pop("crc32", None)
    (model / "manifest.json").write_text(json.dumps(manifest))
    for name in ("codes", "vocabulary"):
        (model / f"{name}.en").rename(model / f"{name}.fra")
    stored = ModelFolder.open(model)
    assert cut(stored.segmenter("fr").tokenizer) == "l ' eau"
    config = small_config(tmp_path, "target=fra")
    source, target = (Tokenizer.of(each, config.segmentation) for each in ("fra", "ko"))
    settings = ModelSettings.of(source, target, stored.settings.model, config.search)
    new = ModelFolder(model, settings)
    assert cut(new.segmenter("fra").tokenizer) == cut(Tokenizer("fr", "moses")) == "l' eau"


def test_the_setting_does_not_part_tokenisers_that_cut_alike():
    assert Tokenizer("eng", "moses", True, False) == Tokenizer("eng", "moses")
    assert Tokenizer("fra", "moses", True, False) != Tokenizer("fra", "moses")
