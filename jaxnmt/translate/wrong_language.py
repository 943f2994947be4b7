"""Telling that text is not in the language that a model reads."""

from jaxnmt.tokenize.languages import is_wrong_script
from jaxnmt.tokenize.segmenter import Segmenter

TELLING_WORDS = 4  # That only the target's vocabulary has, beyond those that only the source's has.
STRAY_SHARE = 0.05  # Up to this share, foreign lines are code or quotations, and no wrong file.


def is_foreign(line: str, source: Segmenter, target: Segmenter) -> bool:
    """Returns whether a line is in another script than the source's, or in the target's words."""
    if is_wrong_script(line, source.tokenizer.language):
        return True
    own, other = source.vocabulary.ids, target.vocabulary.ids
    words = [word for word in line.split() if word.isalpha()]
    return sum((word in other) - (word in own) for word in words) >= TELLING_WORDS
