"""Loops: a model that has lost its way says the same thing again and again."""

from collections import Counter
from collections.abc import Iterator, Sequence

import regex

MIN_REPEATS = 3  # What is said so many times running is a loop.
LONGEST_PHRASE = 16  # In words.

# In a script without spaces, any run of letters may be a word. 哈哈哈哈 is still only a laugh.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}]"
_UNSPACED_LOOP = regex.compile(rf"(?|({_UNSPACED})\1{{5,}}|({_UNSPACED}[^\s\d]{{1,15}}?)\1{{3,}})")
_PUNCTUATION = ",.!?;:"
_SAME_MARKS = regex.compile(r"(\p{P})(?: ?\1){2,}")
_ELLIPSIS = 3  # Korean and Chinese write one with twice as many dots, which is no loop.


def has_loop(text: str, longest_phrase: int = LONGEST_PHRASE) -> bool:
    """Returns whether some words come three times running, whatever their case and punctuation."""
    return _most_repeats(text, longest_phrase) > 1


def loops(text: str, source: str) -> bool:
    """Returns whether a translation has a loop that repeats more often than any in its source."""
    if _cut_marks(text, source) != text:
        return True
    return (repeats := _most_repeats(text)) > 1 and repeats > _most_repeats(source)


def cut_loops(text: str, source: str) -> str:
    """Returns a translation with each loop said once, or as often as its source says anything."""
    most, text = _most_repeats(source), _cut_marks(text, source)
    words = _UNSPACED_LOOP.sub(lambda x: x[0][: len(x[1]) * most], text).split(" ")
    while run := next((x for x in _runs(words) if x[2] > most), None):
        start, size, repeats = run
        # The first word has the capital, and the last one the full stop.
        end, kept = start + size * repeats, size * most
        last = words[end - 1] if kept > 1 else _with_ending(words[start], words[end - 1])
        words[start + kept - 1 : end] = [last]
    return " ".join(words)


def _cut_marks(text: str, source: str) -> str:
    """Cuts each run of one punctuation mark that is over twice the source's longest to that."""
    if not _SAME_MARKS.search(text):
        return text
    most = max([_ELLIPSIS, *(x[0].count(x[1]) for x in _SAME_MARKS.finditer(source))])
    return _SAME_MARKS.sub(lambda x: x[1] * most if x[0].count(x[1]) > 2 * most else x[0], text)


def _most_repeats(text: str, longest: int = LONGEST_PHRASE) -> int:
    unspaced = () if text.isascii() else _UNSPACED_LOOP.finditer(text)
    repeats = [repeats for _, _, repeats in _runs(text.split(), longest)]
    return max([1, *repeats, *(len(x[0]) // len(x[1]) for x in unspaced)])


def _with_ending(word: str, other: str) -> str:
    return word.rstrip(_PUNCTUATION) + other[len(other.rstrip(_PUNCTUATION)) :]


def _runs(words: Sequence[str], longest: int = LONGEST_PHRASE) -> Iterator[tuple[int, int, int]]:
    """Yields each loop's first word, how many words it repeats, and how often.

    Digits and signs alone make no loop here, as those of "1 000 000 000" do not.
    """
    keys = [word.strip(_PUNCTUATION).lower() for word in words]
    # Each word of a loop comes at least three times, which few of a sentence's words do.
    frequent = sum(count for count in Counter(keys).values() if count >= MIN_REPEATS)
    for size in range(1, min(longest, frequent // MIN_REPEATS) + 1):
        same = 0
        for index, (key, later) in enumerate(zip(keys, [*keys[size:], None], strict=False)):
            if key == later:
                same += 1
                continue
            phrase = "".join(keys[index - size : index]) if same >= size * (MIN_REPEATS - 1) else ""
            # "Die, die die" and "nous, nous nous" are grammar.
            is_grammar = same == 2 and sum(x.endswith(",") for x in words[index - 2 : index]) == 1
            if any(map(str.isalpha, phrase)) and not is_grammar:
                yield index - same, size, same // size + 1
            same = 0
