"""Two kinds of text about the same activities and places, of which the pairs have mostly one.

In a diary, Korean has one verb for every activity (하다) and one particle for every place (에서).
English chooses by the noun: play tennis but do yoga, on the farm but at the zoo. Sentences about
plans teach the nouns and none of these choices. So a model can put an English diary into Korean,
where there is nothing to choose, and the pairs that it makes teach the choices to the other model.
"""

from jaxnmt.demo.grammar import Genre, Verb, words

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
_PLACES = {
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
    [(f"{ko} 근처", f"near the {en}") for places in _PLACES.values() for ko, en in places],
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
    [(ko, f"{word} the {en}") for word, places in _PLACES.items() for ko, en in places],
    tenses=("past",),
    moods=("statement",),
)
