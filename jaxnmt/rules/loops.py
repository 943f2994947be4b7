"""Loops: a model that has lost its way says the same thing again and again."""

from collections import Counter
from collections.abc import Iterator, Sequence

import regex

TURNS = 3  # What is said so many times running is a loop.
LONGEST_PHRASE = 16  # In words.

# In a script without spaces, any run of letters may be a word. 哈哈哈哈 is still only a laugh.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}]"
_UNSPACED_LOOP = regex.compile(rf"(?|({_UNSPACED})\1{{5,}}|({_UNSPACED}[^\s\d]{{1,15}}?)\1{{3,}})")
_PUNCTUATION = ",.!?;:"


def has_loop(text: str, longest_phrase: int = LONGEST_PHRASE) -> bool:
    """Returns whether some words come three times running, whatever their case and punctuation."""
    return _most_turns(text, longest_phrase) > 1


def loops(text: str, source: str) -> bool:
    """Returns whether a translation has a loop of more turns than any in its source."""
    return (turns := _most_turns(text)) > 1 and turns > _most_turns(source)


def cut_loops(text: str, source: str) -> str:
    """Returns a translation with each loop said once, or as often as its source says anything."""
    most = _most_turns(source)
    words = _UNSPACED_LOOP.sub(lambda x: x[0][: len(x[1]) * most], text).split(" ")
    while run := next((x for x in _runs(words) if x[2] > most), None):
        start, size, turns = run
        # The first word has the capital, and the last one the full stop.
        end, kept = start + size * turns, size * most
        last = words[end - 1] if kept > 1 else _with_ending(words[start], words[end - 1])
        words[start + kept - 1 : end] = [last]
    return " ".join(words)


def _most_turns(text: str, longest: int = LONGEST_PHRASE) -> int:
    unspaced = () if text.isascii() else _UNSPACED_LOOP.finditer(text)
    turns = [turns for _, _, turns in _runs(text.split(), longest)]
    return max([1, *turns, *(len(x[0]) // len(x[1]) for x in unspaced)])


def _with_ending(word: str, other: str) -> str:
    return word.rstrip(_PUNCTUATION) + other[len(other.rstrip(_PUNCTUATION)) :]


def _runs(words: Sequence[str], longest: int = LONGEST_PHRASE) -> Iterator[tuple[int, int, int]]:
    """Yields each loop's first word, how many words it repeats, and its turns.

    Digits and signs alone make no loop, as those of "1 000 000 000" do not.
    """
    keys = [word.strip(_PUNCTUATION).lower() for word in words]
    # Each word of a loop comes at least three times, which few of a sentence's words do.
    repeats = sum(count for count in Counter(keys).values() if count >= TURNS)
    for size in range(1, min(longest, repeats // TURNS) + 1):
        same = 0
        for index, (key, later) in enumerate(zip(keys, [*keys[size:], None], strict=False)):
            if key == later:
                same += 1
                continue
            phrase = "".join(keys[index - size : index]) if same >= size * (TURNS - 1) else ""
            # "Die, die die" and "nous, nous nous" are grammar.
            is_grammar = same == 2 and words[index - 2].endswith(",") != words[index - 1].endswith(
                ","
            )
            if any(map(str.isalpha, phrase)) and not is_grammar:
                yield index - same, size, same // size + 1
            same = 0
