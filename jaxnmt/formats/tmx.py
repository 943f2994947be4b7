"""Sentence pairs from a translation memory in TMX."""

from collections.abc import Iterator

from jaxnmt.formats import xml
from jaxnmt.formats.pairs import KeyedFile, Texts


class Tmx(KeyedFile):
    """Its keys are its variants' languages. The markup that a segment holds is read as text."""

    def records(self) -> Iterator[Texts]:
        """Yields each translation unit's line, and its first segment in each language."""
        for unit in xml.elements(self.path, ("tmx",), "tu"):
            texts: dict[str, str] = {}
            for variant in unit.iterchildren("{*}tuv"):
                language = variant.get(xml.XML_LANG) or variant.get("lang", "")  # TMX 1.1.
                texts.setdefault(language, xml.text_of(variant.find("{*}seg"), self.path))
            yield unit.sourceline, texts
