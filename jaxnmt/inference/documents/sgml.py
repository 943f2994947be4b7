"""WMT's SGML. It escapes nothing, so no parser reads it, and all but its segments is copied."""

import re
from pathlib import Path

from jaxnmt.errors import UserError
from jaxnmt.inference.documents.base import Document, read_text, with_margins
from jaxnmt.storage.files import display_name

_SEGMENT_TAG = re.compile(r"(<seg\b[^<>]*>|</seg>)", re.IGNORECASE)


def read_sgml(path: Path, encoding: str) -> Document:
    """Returns what each `<seg>` holds."""
    parts = _SEGMENT_TAG.split("".join(f"{line}\n" for line in read_text(path, encoding)))
    closing = [tag.startswith("</") for tag in parts[1::2]]
    if not closing or closing != [False, True] * (len(closing) // 2):
        raise UserError(
            f"{display_name(path)} is not WMT's SGML: it must have segments, each between <seg> "
            "and </seg>."
        )

    def write(translations: list[str]) -> bytes:
        parts[2::4] = map(with_margins, parts[2::4], translations)
        return "".join(parts).encode()

    return Document(parts[2::4], list(range(1, len(closing) // 2 + 1)), write)
