import math
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxnmt.data import lookup

LINES = st.lists(st.text("abc 가", min_size=1, max_size=9), min_size=1, max_size=7)


def cosines(query, lines):
    def ngrams(line):
        padded = f" {line} ".ljust(4)
        return {padded[i : i + 4] for i in range(len(padded) - 3)}

    counts = Counter(x for line in lines for x in ngrams(line))

    def weight(found):
        return sum(math.log((len(lines) + 1) / counts[x]) ** 2 for x in found)

    return [weight(ngrams(query) & ngrams(x)) / math.sqrt(weight(ngrams(x))) for x in lines]


@settings(max_examples=15)
@given(LINES, LINES)
def test_it_agrees_with_the_plain_computation_across_blocks(queries, lines):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lookup, "_BLOCK_LINES", 3)
        found = lookup.nearest(queries, lines)
    for query, row in zip(queries, found, strict=True):
        expected = cosines(query, lines)
        assert (0 if row is None else expected[row]) == pytest.approx(max(expected))


def test_a_rare_word_outweighs_common_ones_and_nothing_shared_finds_nothing():
    lines = ["the man and the dog", "the man and the cat", "the man and the boy", "a PENGUIN"]
    assert lookup.nearest(["the man and the penguin", "☃☃☃", ""], lines) == [3, None, None]
