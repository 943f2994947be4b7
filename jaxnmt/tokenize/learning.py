"""From token counts to each language's stored splitter and vocabulary."""

import random
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import product
from pathlib import Path

from jaxnmt.config.sections import SegmentationConfig
from jaxnmt.tokenize import iso9, units
from jaxnmt.tokenize.bpe import Codes
from jaxnmt.tokenize.segmenter import Segmenter, StoredSegmenter, segmenter_files
from jaxnmt.tokenize.splitters import Compounds, Hyphenation, Morphs, Ngrams, Splitter, Words
from jaxnmt.tokenize.tokenizer import GLUE, Tokenizer
from jaxnmt.tokenize.vocabulary import Vocabulary

# Learning's time and memory follow the number of distinct words. The rarest change few merges.
MAX_LEARNING_WORDS = 200_000

Counts = Mapping[Tokenizer, Counter[str]]


def learn_segmenters(
    folder: Path, counts: Counts, config: SegmentationConfig, merges: int | Codes
) -> list[StoredSegmenter]:
    """Learns and writes each language's splitter and vocabulary, and returns them.

    `merges` is how many BPE learns, or codes to use as they are.
    """
    if config.method == "bpe":
        splitters: Mapping[Tokenizer, Splitter] = _learn_codes(counts, config, merges)
    else:
        splitters = {each: _learn_splitter(each.language, counts[each], config) for each in counts}
    kept = {each: _kept_units(each, splitters[each], counts[each], config) for each in counts}
    if config.shared_vocabulary:
        kept = dict.fromkeys(counts, sum(kept.values(), Counter[str]()))
    # Spans cannot be found in text that the tokeniser has changed, nor markers spelled in words.
    markers = config.markers and config.reversible and config.method != "words"
    for tokenizer in counts:
        codes_path, vocabulary_path = segmenter_files(folder, tokenizer.language)
        splitters[tokenizer].write(codes_path)
        Vocabulary.from_counts(kept[tokenizer], markers=markers).write(vocabulary_path)
    return [StoredSegmenter.at(folder, tokenizer) for tokenizer in counts]


def _learn_codes(
    counts: Counts, config: SegmentationConfig, merges: int | Codes
) -> dict[Tokenizer, Codes]:
    if isinstance(merges, Codes):
        return dict.fromkeys(counts, merges)
    if not config.joint:
        return {each: Codes.learn(_words([counts[each]]), merges) for each in counts}
    if not config.transliterate:
        return dict.fromkeys(counts, Codes.learn(_words(counts.values()), merges))
    latin: Counter[str] = Counter()
    for word, count in _words(counts.values()).items():
        latin[iso9.to_latin(word)] += count
    # Russian text holds Latin words too, so each merge is applied in both forms.
    forms = (
        form
        for left, right in Codes.learn(latin, merges).merges
        for form in ((left, right), (iso9.to_cyrillic(left), iso9.to_cyrillic(right)))
    )
    return dict.fromkeys(counts, Codes(tuple(dict.fromkeys(forms))))


def _learn_splitter(language: str, tokens: Counter[str], config: SegmentationConfig) -> Splitter:
    match config.method:
        case "characters" | "ngrams":
            whole = _words([tokens], config.whole_words_of(language) or 0)
            return Ngrams(str(config.ngram if config.method == "ngrams" else 1), whole)
        case "compounds":
            return Compounds.learn(_words([tokens], None))
        case "morfessor":
            return Morphs.learn(_words([tokens]))
        case "hyphenation":
            return Hyphenation.of(language)
    return Words()


def _words(
    token_counts: Iterable[Counter[str]], most: int | None = MAX_LEARNING_WORDS
) -> dict[str, int]:
    words: Counter[str] = Counter()
    for tokens in token_counts:
        for token, count in tokens.items():
            words[token.strip(GLUE)] += count
    return dict(words.most_common(most))


def _kept_units(
    tokenizer: Tokenizer, splitter: Splitter, tokens: Counter[str], config: SegmentationConfig
) -> Counter[str]:
    segmenter = Segmenter(tokenizer, splitter, None)
    counts = segmenter.count_units(tokens)
    # A word model learns to write the unknown word from those that are left out.
    threshold = config.vocabulary_threshold or (2 if config.method == "words" else 1)
    frequent = Counter({unit: count for unit, count in counts.items() if count >= threshold})
    if config.method == "words":
        return Counter(dict(frequent.most_common(config.whole_words_of(tokenizer.language))))
    if threshold > 1:
        # As in subword-nmt, a rare unit is cut again, down to characters of any frequency.
        marked = product({*"".join(tokens)}, (False, True), (False, True))
        allowed = frequent + Counter(filter(None, (units.spell(*each) for each in marked)))
        segmenter = Segmenter(tokenizer, splitter, Vocabulary.from_counts(allowed))
        counts = segmenter.count_units(tokens)
    if config.dropout:  # It stops at pieces that whole merging never leaves.
        rng = random.Random(1)
        for token, rate in product(tokens, (config.dropout, 0.5, 1.0)):
            counts.update(segmenter.sample(token, rate, rng).split())
    return counts
