"""Teaching a model to carry markers, by putting them into some of its training pairs."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice, product

from jaxnmt.rules.masking import with_values
from jaxnmt.rules.spans import Sentence, find_spans
from jaxnmt.tokenize.tokenizer import Tokenizer, unglue
from jaxnmt.tokenize.units import MARKERS

Pair = tuple[str, str]

# Of the pairs that could have markers. The rest teach the text itself, which a model reads
# in `score`, and with protection off.
SPAN_SHARE = 0.6
# Most corpora have too few spans to learn from, so words that translate each other stand in.
MARKED_SHARE = 0.12  # Of all pairs, the least that get markers, if such words can be found.
LEXICON_PAIRS, LEAST_COUNT, LEAST_DICE = 2000, 3, 0.6


def with_markers(pairs: Sequence[Pair], tokenizers: Sequence[Tokenizer], seed: int) -> list[Pair]:
    """Returns tokenised pairs, in some of which a marker replaces the same thing on both sides."""
    (first, second), rng, texts = tokenizers, random.Random(seed), {}
    languages = first.language, second.language
    for row, pair in enumerate(pairs):
        if rng.random() < SPAN_SHARE and (marked := _mark_spans(pair, languages, rng)):
            texts[row] = marked
    if len(texts) < (wanted := int(MARKED_SHARE * len(pairs))):
        lexicon = _lexicon(rng.sample(pairs, min(len(pairs), LEXICON_PAIRS)))
        rows = [row for row in rng.sample(range(len(pairs)), len(pairs)) if row not in texts]
        found = ((row, x) for row in rows if (x := _mark_words(pairs[row], lexicon, rng)))
        texts.update(islice(found, wanted - len(texts)))
    changed = {row: (first.tokenize(a), second.tokenize(b)) for row, (a, b) in texts.items()}
    return [changed.get(row, pair) for row, pair in enumerate(pairs)]


def _mark_spans(pair: Pair, languages: Pair, rng: random.Random) -> Pair | None:
    """The text with markers for the spans that both sides have equally often, if there are any."""
    source, target = map(unglue, pair)
    first = with_values(Sentence(source, find_spans(source)), languages)
    first = Sentence(source, [x for x in first.spans if x.is_word and x.kind != "escape"])
    if not first.spans:
        return None
    second = with_values(Sentence(target, find_spans(target)), (languages[1], languages[1]))
    wanted, found = (Counter(span.text for span in side.spans) for side in (first, second))
    markers = _assign_markers([text for text in wanted if wanted[text] == found[text]], rng)

    def marked(side: Sentence) -> str:
        return side.replace_spans(lambda x: markers.get(x.text, side.text[x.start : x.end]))

    return (marked(first), marked(second)) if markers else None


def _mark_words(pair: Pair, lexicon: Mapping[str, str], rng: random.Random) -> Pair | None:
    """The text with markers for the words that come once, as their translations do."""
    source, target = (side.split(" ") for side in pair)
    known = [x for x in source if x in lexicon and source.count(x) == target.count(lexicon[x]) == 1]
    markers = _assign_markers(known, rng)
    translated = {lexicon[word]: marker for word, marker in markers.items()}
    a = unglue(" ".join(markers.get(token, token) for token in source))
    b = unglue(" ".join(translated.get(token, token) for token in target))
    return (a, b) if markers else None


def _assign_markers(texts: Sequence[str], rng: random.Random) -> dict[str, str]:
    """In turn from a random one, so that all markers are learned equally well."""
    return {x: MARKERS[n % len(MARKERS)] for n, x in enumerate(texts, rng.randrange(len(MARKERS)))}


def _lexicon(pairs: Sequence[Pair]) -> dict[str, str]:
    """Words that mostly come together, by Dice's coefficient. Most of them are nouns and names."""
    sides = [[set(filter(str.isalpha, side.split(" "))) for side in pair] for pair in pairs]
    sources, targets = (Counter(x for words in sides for x in words[side]) for side in (0, 1))
    together = Counter(both for source, target in sides for both in product(source, target))
    ranked = sorted(
        (2 * count / (sources[a] + targets[b]), a, b)
        for (a, b), count in together.items()
        if count >= LEAST_COUNT
    )
    best = {b: (dice, a) for dice, a, b in ranked if dice >= LEAST_DICE}
    return {a: b for b, (_, a) in sorted(best.items(), key=lambda item: item[1])}
