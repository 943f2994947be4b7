"""Right translations pass and are left alone, and wrong ones are listed for their reason."""

import datetime
from decimal import Decimal

import pytest
from babel import dates, numbers, units
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxnmt.rules.checks import check
from jaxnmt.rules.glossary import Glossary
from jaxnmt.rules.masking import mask
from jaxnmt.rules.restoring import restore
from jaxnmt.rules.spans import Sentence, find_syntax
from jaxnmt.storage.files import normalize

RIGHT = [
    ("en-de", "Expect 4 to 6 inches.", "Erwartet 10 bis 15 Zentimeter."),
    ("en-de", "It is 50°F outside.", "Draußen sind es 10 °C."),
    ("en-de", "We leave at 7:15 p.m.", "Wir gehen um 19.15 Uhr."),
    ("en-de", "We leave at 7 p.m.", "Wir gehen um 7 Uhr abends."),
    ("en-ko", "We leave at 7:15 pm.", "오후 7시 15분에 떠난다."),
    ("en-ru", "They paid £3.5m.", "Они дали 3,5 млн фунтов."),
    ("en-de", "They won 3-0 there.", "Sie gewannen dort 3:0."),
    ("en-de", "It was on May 4, 2021.", "Es war am 4.5.2021."),
    ("en-de", "Get version 3.10 now.", "Hol dir Version 3.10."),
    ("en-de", "Add ½ cup of it.", "Gib 1/2 Tasse dazu."),
    ("en-ko", "It has 100 watts.", "그것은 100와트다."),
    ("en-ko", "It is from 70-90%.", "그것은 70~90%이다."),
    ("en-ko", "It was in July.", "그것은 7월이었다."),
    ("en-ko", "2 to 3 million came.", "200만~300만 명이 왔다."),
    ("ko-en", "철수는 4점을 얻었다.", "Cheolsu got four points."),
    ("ko-en", "예산은 1조 원이다.", "It is 1,000,000,000,000 won."),
    ("ko-en", "2억 5천만 명이 산다.", "250 million people live there."),
    ("ko-en", "1차 세계 대전 때였다.", "It was during WW1."),
    ("hi-en", "मेरे पास १,२५,००० हैं।", "I have 125,000."),
    ("en-de", "Well, I do not know.", "Nun...... keine Ahnung."),
    ("de-en", "3. Oktober ist frei.", "October 3 is off."),
    ("tr-en", "Fiyatlar %5 arttı.", "Prices rose by 5%."),
    ("en-de", "Use a 5% solution.", "Nimm eine 5 %ige Lösung."),
    ("en-de", "Those who help her came.", "Die, die die Frau stützen, kamen."),
    ("en-zh", "That is so funny.", "哈哈哈哈，真好笑。"),
    ("en-zh", "Come at 8 p.m.", "请在晚上8点来。"),
    ("en-fr", "Come at 9:30 p.m.", "Viens à 21h30."),
    ("en-de", "It is on May 7 now.", "Es ist jetzt am 7.5."),
    ("en-de", "It fell to -5 then.", "Es fiel auf minus 5."),
    ("en-de", "100 people came.", "Hundert Leute kamen."),
    ("en-de", "It emits CO2.", "Es stößt CO₂ aus."),
    ("ko-en", "제3조 1항을 보라.", "See Article 3, paragraph 1."),
    ("en-de", "In 2020 millions left.", "2020 gingen Millionen."),
    ("lil-en", "Wa7 7ats'xenlhkán.", "I can see it."),
    ("en-de", "%s has %d cats.", "%2$d Katzen hat %1$s."),
]
WRONG = [
    ("en-de", "It has 135 rooms.", "Es hat 153 Zimmer.", "value"),
    ("en-de", "It has 1,250 rooms.", "Es hat 1,250 Zimmer.", "value"),
    ("en-de", "It has four rooms.", "Es hat 5 Zimmer.", "value"),
    ("de-en", "Es hat 6 Zimmer.", "It has sixteen rooms.", "value"),
    ("en-de", "Expect 3 inches.", "Erwartet 3 Zentimeter.", "value"),
    ("en-de", "Take 50 µg of it.", "Nimm 50 g davon.", "value"),
    ("en-de", "We paid ¥300.", "Wir zahlten 300 Euro.", "value"),
    ("en-de", "We paid ₹300 today.", "Wir zahlten heute 300.", "value"),
    ("en-de", "It is -5 outside.", "Draußen sind es 5.", "value"),
    ("en-de", "It has 10⁶ cells.", "Es hat 106 Zellen.", "value"),
    ("en-de", "It cost 2 billion.", "Es kostete 2 Billionen.", "value"),
    ("en-de", "Come at 9:30 p.m.", "Komm um 9:30 Uhr.", "value"),
    ("en-ko", "Come at 9 a.m.", "오후 9시에 와.", "value"),
    ("en-de", "Come on May 4.", "Komm am 4. Juni.", "value"),
    ("en-de", "Come on 5 May.", "Komm am 5. Juni.", "value"),
    ("en-de", "It weighs 1 kg.", "Es wiegt 1 km.", "value"),
    ("en-de", "It rose by 5%.", "Es stieg um 5.", "value"),
    ("en-de", "Keep it < 5 now.", "Halte es > 5.", "value"),
    ("de-en", "Es kamen 10 Leute.", "Tennis people came.", "value"),
    ("en-de", "<b>Come</b> in.", "</b>Komm<b> rein.", "syntax"),
    ("en-de", "Hello {name}, come.", "Hallo Name, komm.", "syntax"),
    ("en-de", "%s has %d cats.", "%d Katzen hat %s.", "syntax"),
    ("en-de", "&Print it", "Drucke es", "syntax"),
    ("en-de", "{n, plural, other {# cats}}", "{n, Plural, andere {# Katzen}}", "syntax"),
    ("en-de", "Open the door.", "Open the door.", "untranslated"),
    ("en-de", "Open the door, and let the cat out.", "Öffne.", "short"),
    ("en-de", "Yes.", "", "short"),
    ("en-de", "Open it.", "Öffne es, und lass dann bitte die Katze hinaus.", "long"),
    ("en-de", "We are going home now.", "Wir gehen gehen gehen heim.", "loop"),
]


def through_rules(source, translation, languages):
    found = restore(
        mask(Sentence(source, find_syntax(source, languages[0]))), translation, languages
    )
    return found.text, found.reasons


@pytest.mark.parametrize(("direction", "source", "translation"), RIGHT)
def test_a_right_translation_passes_in_both_directions(direction, source, translation):
    languages = tuple(direction.split("-"))
    assert check(source, translation, languages) == ()
    assert check(translation, source, languages[::-1]) == ()
    assert "%" in source or through_rules(source, translation, languages) == (translation, set())


@pytest.mark.parametrize(("direction", "source", "translation", "reason"), WRONG)
def test_a_wrong_translation_is_listed_for_its_reason(direction, source, translation, reason):
    assert check(source, translation, tuple(direction.split("-"))) == (reason,)


@pytest.mark.parametrize(
    ("direction", "source", "translation"),
    [
        ("en-de", "See section 3.125 there.", "Siehe Abschnitt 3.125 dort."),
        ("de-en", "Siehe Artikel 5.100 dort.", "See Article 5.100 there."),
        ("en-zh", "Come at 8 p.m.", "请你今晚8点来。"),
    ],
)
def test_what_may_be_right_is_listed_and_not_mended(direction, source, translation):
    languages = tuple(direction.split("-"))
    assert through_rules(source, translation, languages) == (translation, {"value"})


def test_a_missing_term_is_listed_and_its_digits_are_no_value():
    glossary, source = Glossary({"Form 7": "Antrag 12"}), "Send Form 7 today."
    assert check(source, "Sende heute Antrag 12.", ("en", "de"), glossary) == ()
    assert check(source, "Sende heute den Bogen.", ("en", "de"), glossary) == ("term",)


FRAMES = {
    "en": "We noted {} there.",
    "de": "Wir notierten dort {} .",
    "fr": "Nous avons noté {} ici.",
    "ru": "Мы записали {} там.",
    "ko": "우리는 거기서 {} 를 적었다.",
    "ja": "そこで {} と記した。",
    "hi": "हमने वहाँ {} लिखा था।",
}
WRITERS = [
    lambda n, locale: numbers.format_decimal(n, locale=locale),
    lambda n, locale: numbers.format_decimal(Decimal(n) / 1000, locale=locale),
    lambda n, locale: numbers.format_currency(Decimal(n) / 100, "EUR", locale=locale),
    lambda n, locale: units.format_unit(n, "length-kilometer", locale=locale),
    lambda n, locale: numbers.format_compact_decimal(
        n % 997 * 10**6, format_type="long", locale=locale, fraction_digits=3
    ),
    lambda n, locale: dates.format_time(datetime.time(n % 11 + 13, n % 60), "short", locale=locale),
    lambda n, locale: dates.format_date(
        datetime.date.fromordinal(730_000 + n % 9000), "long", locale
    ),
]


@settings(max_examples=300)
@given(st.permutations(list(FRAMES)), st.sampled_from(WRITERS), st.integers(2, 10**9))
@pytest.mark.slow
def test_a_value_in_each_languages_own_way_is_untouched_and_another_is_not_passed(order, write, n):
    def sentence(number, language):
        return normalize(FRAMES[language].format(write(number, language)))

    languages = first, second = tuple(order[:2])
    source, translation = sentence(n, first), sentence(n, second)
    assert through_rules(source, translation, languages) == (translation, set())
    wrong = sentence(n + 401, second)
    assert through_rules(source, wrong, languages) == (wrong, {"value"})
