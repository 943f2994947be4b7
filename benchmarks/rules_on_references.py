"""What the rules of `translate` do to people's translations, and what `check` finds in them.

    python -m benchmarks.rules_on_references en-de test.en test.de [--lines 999:1997] [--show]

Each translation is given to the rules as if a model had written it. `check` is then tried on the
translations as they are, with one number changed, and cut to a third.
"""

import random
import re
from pathlib import Path

import numpy as np

from benchmarks import harness
from jaxnmt.rules.checks import check
from jaxnmt.rules.masking import mask
from jaxnmt.rules.restoring import restore
from jaxnmt.rules.spans import Sentence, find_spans, find_syntax
from jaxnmt.rules.values import has_numeral
from jaxnmt.storage.files import read_aligned
from jaxnmt.tokenize.languages import split_direction

Languages = tuple[str, str]


def through_rules(source: str, translation: str, languages: Languages) -> str:
    """Returns what the rules make of a translation, with no hint of a missing piece's place."""
    masked = mask(Sentence(source, find_syntax(source, languages[0])))
    attention = np.ones((len(translation), len(masked.text)))
    return restore(masked, translation, languages, attention).text


def digits(text: str) -> str:
    """Returns the digits of a text's prose, which a change of separators leaves as they are."""
    return re.sub(r"\D", "", Sentence(text, find_spans(text)).prose())


def with_wrong_number(text: str, rng: random.Random) -> str | None:
    """Returns the text with one digit of its prose changed, or None if it has none."""
    places = [x.start() for x in re.finditer("[0-9]", Sentence(text, find_spans(text)).prose())]
    if not places:
        return None
    place = rng.choice(places)
    return text[:place] + rng.choice("123456789".replace(text[place], "")) + text[place + 1 :]


def share(name: str, hits: list[bool]) -> str:
    """Returns a count, its total and its percentage."""
    return f"{name} {sum(hits)} of {len(hits)} ({100 * sum(hits) / max(len(hits), 1):.2f}%)"


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("direction")
    parser.add_argument("files", nargs=2, type=Path)
    parser.add_argument(
        "--lines", type=harness.line_range, default=":", help="A slice, counted from 0."
    )
    parser.add_argument("--show", action="store_true", help="Print what is changed or listed.")
    options = parser.parse_args()
    if not (languages := split_direction(options.direction)):
        parser.error("Name two languages, as in en-de.")
    pairs = list(zip(*read_aligned(options.files), strict=True))[options.lines]

    spanned = [(a, b) for a, b in pairs if find_spans(a) or has_numeral(a)]
    written = [(a, b, through_rules(a, b, languages)) for a, b in spanned]
    reasons = [check(a, b, languages) for a, b in pairs]
    rng = random.Random(1)
    wrong = [(a, changed) for a, b in pairs if (changed := with_wrong_number(b, rng))]
    print(
        options.direction,
        share("changed", [old != new for _, old, new in written]),
        share("in their digits", [digits(old) != digits(new) for _, old, new in written]),
        share("listed", list(map(bool, reasons))),
        share("wrong numbers found", ["value" in check(*x, languages) for x in wrong]),
        share("thirds found", [bool(check(a, b[: len(b) // 3], languages)) for a, b in pairs]),
        sep="; ",
    )
    for row in (x for x in written if options.show and x[1] != x[2]):
        print("CHANGED", *row, sep="\n  ")
    for found, pair in zip(reasons, pairs, strict=True):
        if options.show and found:
            print(", ".join(found), *pair, sep="\n  ")


if __name__ == "__main__":
    main()
