"""Korean particles, whose form depends on the last sound of the word before them."""

import re

# Each particle after a consonant, and after a vowel.
_PAIRS = [
    ("은", "는"),
    ("이", "가"),
    ("을", "를"),
    ("과", "와"),
    ("으로", "로"),
    ("이었", "였"),
    ("이에요", "예요"),
    *((f"이{rest}", rest) for rest in "나랑란라든며야"),
]
_FORMS = {form: pair for pair in _PAIRS for form in pair}
# A particle with all that may follow it in its word. 야드, 와트 and 나라 only begin like one.
# reStructuredText puts a backslash between markup and its particle.
_CHANGING = re.compile(
    r"""\\?( 이었 | 였 | (?:
        이에요 | 예요 | [이가을를] | 이?[란며] | [은는](?=요?(?![가-힣]))
      | 으?로 (?=(?:[는도만의서써]|부터){0,3}(?![가-힣]))
      | (?:[과와]|이?랑) (?=[는은도만의요]?(?![가-힣]))
      | 이?라 (?=(?:[고는도면서니][는도요]?)?(?![가-힣]))
      | 이?[나든야] (?=(?:[마지가]|말로)?(?![가-힣])) )
      (?:(?<=[은는로과와랑라나든야])|(?![가-힣])) )""",
    re.VERBOSE,
)
_ENDINGS = """
    은 는 이 가 을 를 과 와 의 에 도 만 로 으로 나 랑 란 라 든 며 야 요 다 고 들 서 써 께
    에게 한테 부터 까지 보다 처럼 마다 밖에 조차 마저 뿐 님 인 일 입니다 입니까 예요
    였 었 어 습니다 인가 면
"""
_PARTICLES = re.compile(rf"\\?(?:{'|'.join(_ENDINGS.split())}){{1,5}}(?![가-힣])")

_NONE, _RIEUL, _OTHER = 0, 8, 1  # A syllable's last consonant, as Unicode numbers them.
_DIGITS = dict(zip("0123456789", "영일이삼사오육칠팔구", strict=True))
_LETTERS = {"L": "엘", "M": "엠", "N": "엔", "R": "알"}
_LAST_WORD = re.compile(r"([가-힣]|[0-9]|[A-Za-z]{1,4})[\W_]{0,8}$")


def particle_length(text: str, start: int) -> int:
    """Returns how many characters from `start` to the word's end are particles, or else 0."""
    found = _PARTICLES.match(text, start)
    return len(found[0]) if found else 0


def agree(word: str, following: str) -> str:
    """Returns the text that follows a word, with its particle in the form that suits the word."""
    particle = _CHANGING.match(following)
    if not particle or (consonant := _last_consonant(word)) is None:
        return following
    after_consonant, after_vowel = _FORMS[particle[1]]
    is_open = consonant == _NONE or (consonant == _RIEUL and after_vowel == "로")
    form = after_vowel if is_open else after_consonant
    return following[: particle.start(1)] + form + following[particle.end(1) :]


def _last_consonant(word: str) -> int | None:
    """As the word is read aloud in Korean. For English, the spelling gives only a good guess."""
    if not (found := _LAST_WORD.search(word[-12:])):
        return None
    last = found[1]
    if last.isascii() and last.isalpha():
        if not (last.isupper() or len(last) == 1):
            if last.endswith(("l", "le")):
                return _RIEUL
            is_closed = re.search(r"([mn]e?|ng|ck|[^aeiou][aeiou][bpt]|ook)$", last)
            return _OTHER if is_closed else _NONE
        last = _LETTERS.get(last[-1].upper(), "이")
    return (ord(_DIGITS.get(last, last)) - ord("가")) % 28
