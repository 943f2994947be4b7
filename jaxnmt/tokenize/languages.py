"""The one place that knows languages: their codes, names, scripts and transliteration.

A code may be spelled in any standard way. `ko`, `kor`, `ko-KR` and `kor_Hang` are all Korean.
"""

import functools
import re
from collections.abc import Iterable, Sequence

import langcodes
import regex

CYRILLIC_LANGUAGES = ("be", "bg", "mk", "ru", "uk")
# Cleaning drops text in any other script, so only languages that keep to one are listed.
_LANGUAGES_OF_SCRIPT = {
    "Kore": "ko",
    "Latn": "ca cs da de en es et fi fr hr hu id it lt lv nl no pl pt ro sk sl sv sw tr vi",
    "Cyrl": " ".join(CYRILLIC_LANGUAGES),
    "Grek": "el",
    "Arab": "ar fa ur",
    "Hebr": "he",
    "Deva": "hi mr ne",
    "Thai": "th",
    "Hani": "zh",
    "Jpan": "ja",
}
# ISO 15924 has codes for mixtures and variants, which Unicode does not.
_UNICODE_SCRIPTS = {"Kore": "Hang", "Jpan": "Hani Hira Kana", "Hans": "Hani", "Hant": "Hani"}
_UNSPACED_SCRIPTS = ("Hani", "Hans", "Hant", "Jpan", "Khmr", "Laoo", "Mymr", "Thai", "Tibt")
_LITERAL_CODES = {"kor": "ko", "eng": "en", "deu": "de", "rus": "ru"}
_FEWEST_IDENTIFIED, _MOST_IDENTIFIED = 500, 10_000  # Characters.
_CODE = re.compile(r"[a-z]{2,3}([-_][a-z0-9]{1,8}){0,2}", re.IGNORECASE)
_LETTER = regex.compile(r"\p{L}")

# ISO 9 gives each Cyrillic letter one Latin letter. Left out are ґ, ј, љ, њ and џ, for which
# Unicode has no single Latin character.
_CYRILLIC = "абвгдеёжзийклмнопрстуфхцчшщыэюяєіїўѓќѕ"
_LATIN = "abvgdeëžzijklmnoprstufhcčšŝyèûâêìïŭǵḱẑ"
# The hard and soft signs have no capitals in ISO 9.
_ISO_9 = [
    *zip(_CYRILLIC + _CYRILLIC.upper() + "ЪЬъь", _LATIN + _LATIN.upper() + "ʺʹʺʹ", strict=True)
]
_TO_LATIN = str.maketrans(dict(_ISO_9))
_TO_CYRILLIC = str.maketrans({latin: cyrillic for cyrillic, latin in _ISO_9})


@functools.lru_cache(4096)
def _parse(code: str) -> langcodes.Language:
    """Returns a code's language, and its script and territory if it spells them out."""
    try:
        tag = langcodes.Language.get(code).prefer_macrolanguage()
    except langcodes.LanguageTagError:
        start = re.split("[-_]", code)[0]
        return langcodes.Language.make(code.lower()) if start == code else _parse(start)
    language = tag.language or code.lower()
    return langcodes.Language.make(language, script=tag.script, territory=tag.territory)


def base_language(code: str, *, standard: bool = True) -> str:
    """Returns the language's shortest code, without script or region: `zh` for `cmn_Hans`.

    Without `standard`, the only three-letter codes that are shortened are kor, eng, deu and rus.
    """
    if standard:
        return _parse(code).language or ""
    start = re.split("[-_]", code)[0]
    return _LITERAL_CODES.get(start, start)


def standard_code(code: str) -> str:
    """Returns a code as BCP 47 spells it: `pt-BR` for `por_br`."""
    return langcodes.standardize_tag(code) if langcodes.tag_is_valid(code) else code


def is_code(text: str) -> bool:
    """Returns whether the text has the form of a language code, registered or not."""
    return bool(_CODE.fullmatch(text))


def is_same_language(first: str, second: str) -> bool:
    """Returns whether two codes can mean the same: `pt` and `por_BR` do, but not with `pt_PT`."""
    if not (is_code(first) and is_code(second)):
        return False
    one, other = _parse(first), _parse(second)
    if one.language != other.language or len({one.territory, other.territory} - {None}) > 1:
        return False
    if all(tag.script or tag.territory for tag in (one, other)):
        scripts = (usual_script(code).replace("Hang", "Kore") for code in (first, second))
        return len(set(scripts)) == 1
    return True


def language_of(code: str, languages: Sequence[str]) -> str | None:
    """Returns the one of `languages` that a code names best, or None if that is not clear."""
    found = matching_labels(code, (x for x in languages if is_same_language(code, x)))
    return found[0] if len(found) == 1 else None


def names_both(text: str, languages: Sequence[str]) -> bool:
    """Returns whether the text is a code of each language with a hyphen between, as `de-en` is."""
    return {language_of(code, languages) for code in text.split("-")} == set(languages)


def split_direction(text: str) -> tuple[str, str] | None:
    """Returns the two codes of a direction such as `en-pt-BR`, or None unless they are clear."""
    cuts = (found.start() for found in re.finditer("-", text[:40]))
    pairs = [(text[:cut], text[cut + 1 :]) for cut in cuts]
    found = [pair for pair in pairs if all(map(is_code, pair))]
    if len(found) > 1:
        found = [x for x in found if all(map(langcodes.tag_is_valid, x)) and x[1][:2].islower()]
    return found[0] if len(found) == 1 else None


def matching_labels(code: str, labels: Iterable[str]) -> list[str]:
    """Returns those of a file's headings, keys or extensions that best name a language.

    The code itself is best, then another spelling of it, then a variety or the language's name.
    """
    ranked = [(rank, label) for label in labels if (rank := _closeness(code, label))]
    return [label for rank, label in ranked if rank == max(ranked)[0]]


def _closeness(code: str, label: str) -> int:
    label = label.strip().casefold()
    if label == code.casefold():
        return 3
    if is_same_language(code, label):
        return 2 if _parse(code) == _parse(label) else 1
    if len(label) > 60:
        return 0
    plain = re.sub(r"\s*[(\[].*[)\]]$", "", label)  # English (US)
    plain = re.sub(r"^([a-z]{2}) ([a-z]{2})$", r"\1-\2", _FILLER.sub("", plain))  # En Us
    return int(plain in _names(base_language(code)) or is_same_language(code, plain))


_FILLERS = "text|sentence|source|target|src|tgt|translation|문장"
_FILLER = re.compile(rf"^(?:{_FILLERS})[ _:-]+|[ _-]+(?:{_FILLERS})$")  # As in text_en.


@functools.cache
def _names(language: str) -> set[str]:
    """Returns a language's name in English, in Korean and in itself, in lower case."""
    tag = langcodes.Language.make(language)
    names = {tag.language_name(each).casefold() for each in ("en", "ko", language)}
    return names | {"한글"} if language == "ko" else names


def english_name(code: str) -> str:
    """Returns the language's name, as in Korean."""
    return langcodes.Language.make(base_language(code)).language_name()


@functools.lru_cache(4096)
def usual_script(code: str) -> str:
    """Returns the ISO 15924 code of the script that the code names, or else of the commonest."""
    return _parse(code).maximize().script or "Latn"


def is_written_without_spaces(code: str) -> bool:
    """Returns whether words run together, as in Chinese, Japanese and Thai."""
    return usual_script(code) in _UNSPACED_SCRIPTS


def is_wrong_script(text: str, code: str) -> bool:
    """Returns whether the text has letters, but none of the language's script.

    That is never so for a language of several scripts, unless its code names one, as `sr_Latn`.
    """
    return not _required_letter(code).search(text) and bool(_LETTER.search(text))


@functools.cache
def _required_letter(code: str) -> "regex.Pattern[str]":
    if script := _parse(code).script:
        return _letter_of(script)
    for script, languages in _LANGUAGES_OF_SCRIPT.items():
        if base_language(code) in languages.split():
            return _letter_of(script)
    return _LETTER


def letter_of_usual_script(code: str) -> "regex.Pattern[str]":
    """Returns a pattern that matches a letter of the script in which a language is written."""
    return _letter_of(usual_script(code))


def _letter_of(script: str) -> "regex.Pattern[str]":
    names = _UNICODE_SCRIPTS.get(script, script).split()
    try:
        return regex.compile("|".join(rf"\p{{Script={name}}}" for name in names))
    except regex.error:  # Not a script that Unicode has.
        return _LETTER


def _country_language(code: str) -> str | None:
    """Returns the language of the country with this code, if its script sets it apart.

    That is `ko` for `kr` and `ja` for `jp`, but None for `de` and `ru`.
    """
    if len(code) != 2:
        return None
    language = langcodes.Language.make(territory=code.upper()).maximize().language or code
    return None if usual_script(language) in (usual_script(code), "Latn") else language


def meant_language(code: str, lines: Iterable[str]) -> str | None:
    """Returns the language of lines that are labelled with their country's code, or else None."""
    if not (meant := _country_language(code)):
        return None
    letter = letter_of_usual_script(meant)
    fits = [bool(letter.search(line)) for line in lines]
    return meant if 2 * sum(fits) > len(fits) else None


def describe_mistaken_code(code: str, meant: str) -> str:
    """Returns a sentence that says what `meant_language` found."""
    return f"The text labelled {code} is {english_name(meant)}, whose code is {meant}."


def language_fit(lines: Sequence[str], code: str) -> int:
    """Returns how surely the lines are in a language: 0 if they are not, and 3 at best.

    It is 1 if only the script can tell, as for little text or a language that langid lacks.
    """
    if 2 * sum(is_wrong_script(line, code) for line in lines) >= len(lines):
        return 0
    import py3langid

    text, language = " ".join(lines)[:_MOST_IDENTIFIED], base_language(code)
    ranked = [name for name, _ in py3langid.rank(text)]
    if language in ranked[:2]:
        return 3 - ranked.index(language)
    is_known = language in ranked and not _parse(code).script
    return 0 if is_known and len(text) >= _FEWEST_IDENTIFIED and usual_script(code) == "Latn" else 1


def to_latin(text: str) -> str:
    """Returns the text with its Cyrillic letters in Latin ones, by ISO 9."""
    return text.translate(_TO_LATIN)


def to_cyrillic(text: str) -> str:
    """Returns the text with its Latin letters in Cyrillic ones, but for q, w and x."""
    return text.translate(_TO_CYRILLIC)
