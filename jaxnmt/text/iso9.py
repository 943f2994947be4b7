"""ISO 9, which gives each letter of Russian a Latin letter of its own."""

_CYRILLIC = "абвгдеёжзийклмнопрстуфхцчшщыэюя"
_LATIN = "abvgdeëžzijklmnoprstufhcčšŝyèûâ"
# The hard and soft signs have no capitals in ISO 9.
_PAIRS = [
    *zip(_CYRILLIC + _CYRILLIC.upper() + "ЪЬъь", _LATIN + _LATIN.upper() + "ʺʹʺʹ", strict=True)
]
_TO_LATIN = str.maketrans(dict(_PAIRS))
_TO_CYRILLIC = str.maketrans({latin: cyrillic for cyrillic, latin in _PAIRS})

CYRILLIC_LANGUAGES = ("be", "bg", "mk", "ru", "uk")


def to_latin(text: str) -> str:
    return text.translate(_TO_LATIN)


def to_cyrillic(text: str) -> str:
    """q, w and x stand for no Russian letter, and stay."""
    return text.translate(_TO_CYRILLIC)
