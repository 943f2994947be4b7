"""gettext's PO and POT files, through polib."""

from pathlib import Path
from typing import Any

from jaxnmt.corpus.readers.po import parse_catalogue
from jaxnmt.inference.documents.base import Document, read_text
from jaxnmt.rules.arguments import unnumbered_arguments, without_numbers
from jaxnmt.rules.spans import find_spans
from jaxnmt.storage.files import display_name


def read_catalogue(path: Path, encoding: str) -> Document:
    """Returns each message that has no translation yet, not even a fuzzy one."""
    catalogue = parse_catalogue(read_text(path, encoding), display_name(path))
    entries = [(number, x) for number, x in enumerate(catalogue, 1) if not x.obsolete]
    gaps = [(number, entry, *gap) for number, entry in entries for gap in _gaps(entry)]

    def write(translations: list[str]) -> bytes:
        for (_, entry, form, source), text in zip(gaps, translations, strict=True):
            # Python's % knows no numbers, so its arguments must keep their order.
            if "python-format" in entry.flags and unnumbered_arguments(find_spans(source)):
                text = without_numbers(text)
            if form is None:
                entry.msgstr = text
            else:
                entry.msgstr_plural[form] = text
        catalogue.metadata["Content-Type"] = "text/plain; charset=UTF-8"
        return str(catalogue).encode()

    return Document([gap[-1] for gap in gaps], [gap[0] for gap in gaps], write, has_layout=True)


def _gaps(entry: Any) -> list[tuple[int | None, str]]:
    """The number of each plural form that is empty, or None, and its source."""
    if not entry.msgid_plural:
        return [] if entry.msgstr else [(None, entry.msgid)]
    forms = entry.msgstr_plural
    # A language with one form, such as Korean, uses it for any number.
    return [
        (form, entry.msgid if form == 0 and len(forms) > 1 else entry.msgid_plural)
        for form, text in forms.items()
        if not text
    ]
