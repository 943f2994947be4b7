"""The rules leave ordinary text alone, whatever its script."""

import pytest
from scripted import scripted

from jaxnmt.storage.files import normalize

# "I have 3 books", and two sentences whose spelling has more than letters.
SENTENCES = {
    "en": "I have 3 books.",
    "vi": "Tôi có 3 quyển sách.",
    "ru": "У меня есть 3 книги.",
    "el": "Έχω 3 βιβλία.",
    "hy": "Ես 3 գիրք ունեմ։",
    "ka": "მე მაქვს 3 წიგნი.",
    "chr": "3 ᏗᎪᏪᎵ ᏓᎩᎭ.",
    "ko": "나는 책이 3권 있다.",
    "zh": "我有3本书。",
    "ja": "本を３冊持っています。",
    "th": "ฉันมีหนังสือ ๓ เล่ม",
    "km": "ខ្ញុំ\u200bមាន\u200bសៀវភៅ ៣ ក្បាល។",
    "my": "ကျွန်တော့်မှာ စာအုပ် ၃ အုပ် ရှိတယ်။",
    "bo": "ང་ལ་དེབ་༣་ཡོད།",
    "hi": "मेरे पास ३ किताबें हैं।",
    "bn": "আমার ৩টি বই আছে।",
    "ta": "என்னிடம் 3 புத்தகங்கள் உள்ளன.",
    "am": "3 መጻሕፍት አሉኝ።",
    "iu": "3 ᐅᖃᓕᒫᒐᖃᖅᑐᖓ.",
    "he": "יש לי 3 ספרים.",
    "ar": "عندي ٣ كتب.",
    "dv": "އަހަރެންގެ 3 ފޮތް އެބަހުރި.",
    "fa": "من ۳ تا از کتاب\u200cها را دارم.",
    "lil": "Wa7 7ats'xenlhkán i púkwa.",
}


@pytest.mark.parametrize("language", SENTENCES)
@pytest.mark.parametrize("markers", [False, True])
@pytest.mark.slow
def test_a_sentence_reaches_a_model_and_comes_back_as_it_was(tmp_path, language, markers):
    line = normalize(SENTENCES[language])
    echo = scripted(tmp_path, f"{language}-{language}", str, text=line, markers=markers)
    assert echo.translate([line]) == [line]
    marked = "".join("⓵" if x.isdecimal() and language != "lil" else x for x in line)
    assert echo.searcher.read == [marked if markers else line]


def test_capitals_are_recased_only_into_letters_that_the_model_knows(tmp_path):
    echo = scripted(tmp_path, "en-de", str, text="Sendto5MB.")
    echo.translate(["SEND TOM 5 MB."])
    assert echo.searcher.read == ["Send Tom 5 MB."]
