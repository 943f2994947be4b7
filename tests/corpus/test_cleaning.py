import io
from pathlib import Path

import pytest

from jaxnmt.config.sections import CleaningConfig
from jaxnmt.corpus.cleaning import Cleaner
from jaxnmt.corpus.entries import Record


def broken_rules(sides, languages=("ko", "en"), **settings):
    cleaner = Cleaner(CleaningConfig(**settings), languages, {}, io.BytesIO())
    list(cleaner.keep([Record(Path("a"), 1, sides)]))
    return list(cleaner.dropped)


@pytest.mark.parametrize("text", ["OK", "Wi-Fi", "%s / %d", "{count} GB", "New York", "12:30"])
def test_a_term_that_is_the_same_in_both_languages_is_kept(text):
    assert broken_rules((text, text)) == []


@pytest.mark.parametrize("text", ["Thank you", "The Day Is Long", "감사합니다", "Open %s now"])
def test_text_that_was_left_untranslated_is_dropped(text):
    assert broken_rules((text, text)) == ["copies"]


def test_every_spelling_of_a_code_has_its_script_checked():
    swapped = "It rains.", "下雨了。"
    assert broken_rules(swapped, ("zho", "fra")) == ["wrong_script"]
