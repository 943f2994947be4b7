"""A small grammar of polite Korean and its English, which writes the demo's corpus."""

import random
from collections.abc import Iterator
from typing import Literal, NamedTuple

Tense = Literal["present", "past", "future"]
Mood = Literal["statement", "negative", "question"]

_FIRST_SYLLABLE, _FINALS = 0xAC00, 28
_RIEUL, _SSANG_SIOT = 8, 20  # ㄹ and ㅆ as final consonants.


def words(entries: str) -> list[tuple[str, str]]:
    """Returns the Korean and the English of each entry of a list such as `빵 bread, 책 a book`."""
    return [(ko, en) for ko, en in (entry.strip().split(" ", 1) for entry in entries.split(","))]


class Verb(NamedTuple):
    """`joined` is the stem with 아 or 어, which contracts in ways best listed."""

    stem: str
    joined: str
    base: str
    past: str
    objects: list[tuple[str, str]]


class Genre(NamedTuple):
    """What one kind of text talks about, and how. A place's Korean is given without 에서."""

    verbs: list[Verb]
    places: list[tuple[str, str]]
    tenses: tuple[Tense, ...] = ("present", "past", "future")
    moods: tuple[Mood, ...] = ("statement", "statement", "negative", "question")


_PEOPLE = words(
    "학생 the student, 의사 the doctor, 친구 my friend, 요리사 the cook, 기자 the reporter,"
    "가수 the singer, 화가 the painter, 농부 the farmer, 군인 the soldier, 이웃 my neighbour,"
    "사촌 my cousin, 간호사 the nurse, 소년 the boy, 소녀 the girl, 작가 the writer"
)
_PLACES = words(
    "집 at home, 학교 at school, 공원 in the park, 시장 at the market, 역 at the station,"
    "호텔 at the hotel, 사무실 in the office, 마을 in the village, 서울 in Seoul, 부산 in Busan"
)
_FOOD = words("빵 bread, 밥 rice, 김치 kimchi, 국수 noodles, 과일 fruit, 생선 fish, 치즈 cheese")
_DRINKS = words("물 water, 차 tea, 커피 coffee, 우유 milk, 주스 juice")
_TEXTS = words("책 a book, 편지 a letter, 소설 a novel, 시 a poem, 보고서 a report")
_THINGS = words("가방 a bag, 모자 a hat, 우산 an umbrella, 의자 a chair, 인형 a doll, 지도 a map")
_SKILLS = words("한국어 Korean, 영어 English, 수학 maths, 역사 history, 과학 science")
_VERBS = [
    Verb("먹", "먹어", "eat", "ate", _FOOD),
    Verb("마시", "마셔", "drink", "drank", _DRINKS),
    Verb("읽", "읽어", "read", "read", _TEXTS),
    Verb("쓰", "써", "write", "wrote", _TEXTS),
    Verb("사", "사", "buy", "bought", _FOOD + _DRINKS + _THINGS),
    Verb("팔", "팔아", "sell", "sold", _FOOD + _DRINKS + _THINGS),
    Verb("만들", "만들어", "make", "made", _THINGS),
    Verb("찾", "찾아", "find", "found", _THINGS),
    Verb("배우", "배워", "learn", "learned", _SKILLS),
    Verb("만나", "만나", "meet", "met", _PEOPLE),
]
_TIMES: dict[Tense, list[tuple[str, str]]] = {
    "present": words("매일 every day, 주말마다 every weekend, 아침마다 every morning"),
    "past": words("어제 yesterday, 지난주에 last week, 작년에 last year"),
    "future": words("내일 tomorrow, 내년에 next year, 나중에 later"),
}
EVERYDAY = Genre(_VERBS, _PLACES)


def with_particle(noun: str, after_consonant: str, after_vowel: str) -> str:
    """Returns the noun with the form of a particle that suits its last sound."""
    return noun + (after_consonant if _final(noun) else after_vowel)


def conjugate(stem: str, joined: str, tense: Tense) -> str:
    """Returns a verb in this tense, in the polite 해요 style."""
    if tense == "present":
        return f"{joined}요"
    if tense == "past":
        return f"{_close(joined, _SSANG_SIOT)}어요"
    if not _final(stem):
        return f"{_close(stem, _RIEUL)} 거예요"
    return f"{stem} 거예요" if _final(stem) == _RIEUL else f"{stem}을 거예요"


def sentence_pairs(seed: int, genre: Genre = EVERYDAY) -> Iterator[tuple[str, str]]:
    """Yields distinct pairs of a Korean sentence and its English, drawn from this seed."""
    rng, seen = random.Random(seed), set()
    while True:
        if (pair := _sentence(rng, genre)) not in seen:
            seen.add(pair)
            yield pair


def _sentence(rng: random.Random, genre: Genre) -> tuple[str, str]:
    verb, tense = rng.choice(genre.verbs), rng.choice(genre.tenses)
    mood = rng.choice(genre.moods)
    subject = rng.choice(_PEOPLE)
    thing = rng.choice([each for each in verb.objects if each != subject])
    place, time = (
        rng.choice(x) if rng.random() < 0.6 else ("", "") for x in (genre.places, _TIMES[tense])
    )

    stem, joined = (f"{verb.stem}지 않", f"{verb.stem}지 않아") if mood == "negative" else verb[:2]
    korean = [
        with_particle(subject[0], *("이가" if mood == "question" else "은는")),
        time[0],
        place[0] and f"{place[0]}에서",
        with_particle(thing[0], "을", "를"),
        conjugate(stem, joined, tense),
    ]
    auxiliary = {"present": "does", "past": "did", "future": "will"}[tense]
    plain = {"present": f"{verb.base}s", "past": verb.past, "future": f"will {verb.base}"}[tense]
    opening = {
        "statement": f"{subject[1]} {plain}",
        "negative": f"{subject[1]} {auxiliary} not {verb.base}",
        "question": f"{auxiliary} {subject[1]} {verb.base}",
    }[mood]
    english = [opening[0].upper() + opening[1:], thing[1], place[1], time[1]]
    stop = "?" if mood == "question" else "."
    return " ".join(filter(None, korean)) + stop, " ".join(filter(None, english)) + stop


def _final(word: str) -> int:
    """Returns the number of the last syllable's final consonant, or 0 if it ends in a vowel."""
    return (ord(word[-1]) - _FIRST_SYLLABLE) % _FINALS


def _close(word: str, final: int) -> str:
    return word[:-1] + chr(ord(word[-1]) + final)
