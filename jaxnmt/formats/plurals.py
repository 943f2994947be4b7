"""gettext's plural forms, and which of a message's two texts each of them translates."""

import contextlib
import functools
import gettext
import re
from collections.abc import Sequence
from typing import NamedTuple

from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from jaxnmt.rules.messages import Message
from jaxnmt.rules.spans import find_spans
from jaxnmt.tokenize.languages import base_language

MOST_FORMS = 10
_COUNTS = (*range(1, 200), 0, 1_000_000)  # Every language's forms all show among these.


class Plurals(NamedTuple):
    """How many forms a language has, and C's expression for the one that a count `n` takes."""

    size: int
    expression: str

    @classmethod
    def parse(cls, field: str) -> "Plurals | None":
        """Returns what a Plural-Forms field says, or None if it is blank or a template's."""
        found = re.fullmatch(r"\s*nplurals\s*=\s*(\d\d?)\s*;\s*plural\s*=([^;]+)[;\s]*", field)
        with contextlib.suppress(ValueError, ArithmeticError):
            if found and 0 < int(found[1]) <= MOST_FORMS and _forms(found[2]):
                return cls(int(found[1]), found[2].strip())
        return None

    @classmethod
    def of(cls, language: str) -> "Plurals":
        """Returns a language's usual forms, or English's if Babel does not know it."""
        with contextlib.suppress(UnknownLocaleError, ValueError):
            found = get_plural(base_language(language))
            return cls(found.num_plurals, found.plural_expr)
        return cls(2, "(n != 1)")

    def __str__(self) -> str:
        return f"nplurals={self.size}; plural={self.expression};"

    def pairs(self, singular: str, plural: str, forms: Sequence[str]) -> list[tuple[str, str]]:
        """Returns each form that a person wrote, after the text that it translates."""
        one = _forms(self.expression)[0] if self.size > 1 else None
        is_singular = (n == one and _have_same_syntax(x, singular) for n, x in enumerate(forms))
        return [(singular if x else plural, y) for x, y in zip(is_singular, forms, strict=True)]

    def sources(self, singular: str, plural: str) -> list[Message]:
        """Returns the text that each form translates, with a count that takes that form.

        A form that serves more than 1, as Russian's first serves 21, cannot be "One file".
        """
        is_alike = _have_same_syntax(singular, plural)
        found = []
        for form in range(self.size):
            counts = [n for n, x in zip(_COUNTS, _forms(self.expression), strict=True) if x == form]
            is_singular = counts == [1] or (1 in counts and 2 not in counts and is_alike)
            count = 1 if is_singular else next((n for n in counts if n != 1), None)
            # The usual stand-ins are counts such as 27, which are less often spelled out.
            count = None if 27 in counts else count
            found.append(Message(singular if is_singular else plural, count))
        return found


def _have_same_syntax(first: str, second: str) -> bool:
    return {x.key for x in find_spans(first)} == {x.key for x in find_spans(second)}


@functools.lru_cache(16)
def _forms(expression: str) -> list[int]:
    """gettext's own parser takes only arithmetic, and so runs nothing that a file says."""
    return list(map(gettext.c2py(expression), _COUNTS))
