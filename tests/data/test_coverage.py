import json
import random
import tracemalloc
import unicodedata
from itertools import islice
from pathlib import Path

import pytest
from support import CORPORA, needs_corpora

from jaxnmt.corpus.entries import AlignedFiles, Record
from jaxnmt.data.coverage import BLOCK_LINES, NGRAM, CoverageCounter, TextCoverage


def records(name, lines):
    path = Path(name)
    return (Record(path, number, (line,)) for number, line in enumerate(lines, 1))


def measure(dev, real, **files):
    counter = CoverageCounter("en", dev, iter(real))
    given = [record for name, lines in files.items() for record in records(name, lines)]
    assert list(counter.counting(iter(given))) == given
    return counter.result()


def plain_ngrams(lines):
    for line in lines:
        text = "".join(x * (1 + (unicodedata.east_asian_width(x) == "W")) for x in line.lower())
        yield from (text[max(0, end - NGRAM) : end] for end in range(1, len(text) + 1))


def plain_percentage(dev, lines):
    seen, ngrams = set(plain_ngrams(lines)), list(plain_ngrams(dev))
    return 100 * sum(each in seen for each in ngrams) / len(ngrams)


@pytest.mark.parametrize(
    ("words", "space"),
    [
        ("The the cat cats sat on a mat İs under it and slept", " "),
        ("나는 너는 책을 물을 읽어요 마셔요 어제 오늘 API를 집에서", " "),
        ("我 你们 今天 喜欢 看书 喝茶 在家 学校 😀 不", ""),
    ],
)
def test_the_figures_agree_with_sets_of_strings(words, space):
    rng = random.Random(0)
    dev, real, first, second = (
        [space.join(rng.choices(words.split(), k=rng.randrange(9))) for _ in range(size)]
        for size in (60, BLOCK_LINES + 5, 2 * BLOCK_LINES + 5, 300)
    )
    found = measure(dev, real, first=first, second=second)
    for each, lines in zip(
        (*found.files, found.together), (first, second, first + second), strict=True
    ):
        assert each.lines == len(lines)
        assert each.real == pytest.approx(plain_percentage(dev, real))
        assert each.real + each.added == pytest.approx(plain_percentage(dev, real + lines))
        assert each.added > 0
    names = ["blank", *(each.name for each in found.files)]
    assert TextCoverage.from_json(json.loads(json.dumps(found.to_json(names))), names) == found


def test_more_of_what_the_pairs_hold_is_warned_of():
    found = measure(["one cat", "six dog"], ["One cat"], old=["one cat", "two hens"])
    assert found.describe() == [
        "With old, the share of dev's character sequences that training sees goes "
        "from 50.0% to 50.0%."
    ]
    assert "the monolingual en text is unlikely to help" in found.warning()


def test_small_files_are_judged_together():
    dev = [chr(0xAC00 + number) for number in range(100)]
    found = measure(dev, [], **{f"part{x}": dev[x : x + 2] for x in range(9)})
    assert [(x.added, x.is_gain_unlikely) for x in found.files] == [(2, True)] * 9
    assert (found.together.added, found.warning()) == (10, None)
    assert len(found.describe()) == 10


def test_a_blank_dev_is_covered_by_nothing():
    found = measure([""], ["Yes."], text=["No.", ""]).together
    assert (found.real, found.added) == (0, 0)


def test_memory_does_not_grow_with_the_texts():
    def peak(size):
        real, text = ((f"{name} {x:07}" for x in range(size)) for name in ("Pair", "Line"))
        tracemalloc.start()
        try:
            counter = CoverageCounter("en", ["Line 0000001"], real)
            assert sum(1 for _ in counter.counting(records("text", text))) == size
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(30 * BLOCK_LINES) < 1.2 * peak(3 * BLOCK_LINES)


@needs_corpora
@pytest.mark.parametrize(
    ("corpus", "ending", "pairs", "lines", "is_warned_of"),
    [
        ("pydocs", "en.gz", 5000, 20_000, False),
        ("pydocs", "ko.gz", 5000, 20_000, False),
        ("koen", "en", None, None, False),
        ("koen", "ko", None, None, True),
    ],
)
@pytest.mark.slow
def test_only_real_text_of_another_domain_is_warned_of(corpus, ending, pairs, lines, is_warned_of):
    def read(name, most=None):
        rows = AlignedFiles((CORPORA / corpus / f"{name}.{ending}",), "utf-8", (ending[:2],))
        return [row[1] for row in islice(rows, most)]

    found = measure(read("dev"), read("train", pairs), mono=read("mono", lines))
    assert bool(found.warning()) == is_warned_of
