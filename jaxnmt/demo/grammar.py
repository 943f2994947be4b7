"""A small grammar of polite Korean and its English, which writes the demo's corpus.

Beside everyday sentences, it has two genres about the same activities and places.
In a diary, Korean has one verb for every activity (하다) and one particle for every place (에서).
English chooses by the noun: play tennis but do yoga, on the farm but at the zoo. Sentences about
plans teach the nouns and none of these choices. So a model can put an English diary into Korean,
where there is nothing to choose, and the pairs that it makes teach the choices to the other model.
"""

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

_PLAYED = words(
    "축구 football, 야구 baseball, 농구 basketball, 배구 volleyball, 골프 golf, 테니스 tennis,"
    "배드민턴 badminton, 체스 chess, 하키 hockey, 럭비 rugby, 포커 poker, 핸드볼 handball"
)
_DONE = words(
    "요가 yoga, 태권도 taekwondo, 유도 judo, 발레 ballet, 체조 gymnastics, 에어로빅 aerobics,"
    "필라테스 Pilates, 검도 kendo, 서예 calligraphy, 복싱 boxing, 도예 pottery, 마술 magic"
)
_HAD = words(
    "파티 a party, 회의 a meeting, 식사 a meal, 대화 a conversation, 토론 a debate,"
    "결혼식 a wedding, 인터뷰 an interview, 리허설 a rehearsal, 데이트 a date, 시합 a match"
)
_GIVEN = words(
    "연설 a speech, 강의 a lecture, 발표 a presentation, 공연 a performance, 설교 a sermon,"
    "수업 a lesson, 브리핑 a briefing, 콘서트 a concert, 시연 a demonstration, 독주회 a recital"
)
_MADE = words(
    "결정 a decision, 약속 a promise, 실수 a mistake, 제안 a suggestion, 예약 a reservation,"
    "선택 a choice, 발견 a discovery, 요청 a request, 거래 a deal, 기부 a donation"
)
_VENUES = {
    "in": words(
        "정원 garden, 도시 city, 숲 forest, 마당 yard, 강당 hall, 광장 square, 계곡 valley,"
        "시골 countryside, 수도 capital, 사막 desert, 교실 classroom, 지하실 basement,"
        "천막 tent, 창고 warehouse, 골목 alley, 로비 lobby"
    ),
    "at": words(
        "공항 airport, 박물관 museum, 사원 temple, 교회 church, 동물원 zoo, 대학교 university,"
        "경기장 stadium, 항구 harbour, 호수 lake, 궁전 palace, 공장 factory, 도서관 library,"
        "병원 hospital, 리조트 resort, 극장 theatre, 대사관 embassy"
    ),
    "on": words(
        "농장 farm, 섬 island, 해변 beach, 옥상 rooftop, 언덕 hill, 산 mountain, 다리 bridge,"
        "유람선 cruise ship, 잔디밭 lawn, 무대 stage, 테라스 terrace, 목장 ranch, 해안 coast,"
        "부두 pier, 발코니 balcony, 갑판 deck"
    ),
}


def _verb_in_hada(noun: str, base: str, past: str, objects: list[tuple[str, str]]) -> Verb:
    return Verb(f"{noun}하", f"{noun}해", base, past, objects)


PLANS = Genre(
    [
        Verb("배우", "배워", "learn", "learned", _PLAYED + _DONE),
        Verb("가르치", "가르쳐", "teach", "taught", _PLAYED + _DONE),
        _verb_in_hada("준비", "prepare", "prepared", _HAD + _GIVEN),
        _verb_in_hada("계획", "plan", "planned", _HAD + _GIVEN),
        _verb_in_hada("언급", "mention", "mentioned", _MADE),
    ],
    [(f"{ko} 근처", f"near the {en}") for places in _VENUES.values() for ko, en in places],
    tenses=("past", "future"),
)
DIARY = Genre(
    [
        _verb_in_hada("", "play", "played", _PLAYED),
        _verb_in_hada("", "do", "did", _DONE),
        _verb_in_hada("", "have", "had", _HAD),
        _verb_in_hada("", "give", "gave", _GIVEN),
        _verb_in_hada("", "make", "made", _MADE),
    ],
    [(ko, f"{word} the {en}") for word, places in _VENUES.items() for ko, en in places],
    tenses=("past",),
    moods=("statement",),
)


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
