"""ISO 9, which gives each Cyrillic letter a Latin one of its own.

Left out are ґ, ј, љ, њ and џ, for which Unicode has no single Latin character.
"""

_CYRILLIC = "абвгдеёжзийклмнопрстуфхцчшщыэюяєіїўѓќѕ"
_LATIN = "abvgdeëžzijklmnoprstufhcčšŝyèûâêìïŭǵḱẑ"
# The hard and soft signs have no capitals in ISO 9.
_PAIRS = [
    *zip(_CYRILLIC + _CYRILLIC.upper() + "ЪЬъь", _LATIN + _LATIN.upper() + "ʺʹʺʹ", strict=True)
]
_TO_LATIN = str.maketrans(dict(_PAIRS))
_TO_CYRILLIC = str.maketrans({latin: cyrillic for cyrillic, latin in _PAIRS})


def to_latin(text: str) -> str:
    """Returns the text with its Cyrillic letters in Latin ones."""
    return text.translate(_TO_LATIN)


def to_cyrillic(text: str) -> str:
    """Returns the text with its Latin letters in Cyrillic ones, but for q, w and x."""
    return text.translate(_TO_CYRILLIC)
