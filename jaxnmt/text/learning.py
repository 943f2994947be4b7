"""From token counts to each language's stored merges and vocabulary."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from jaxnmt.config import SegmentationConfig
from jaxnmt.text.bpe import Codes
from jaxnmt.text.segmenter import Segmenter, StoredSegmenter, segmenter_files
from jaxnmt.text.tokenizer import GLUE, Tokenizer
from jaxnmt.text.vocabulary import Vocabulary

# Learning's time and memory follow the number of distinct words. The rarest change few merges.
MAX_LEARNING_WORDS = 200_000


def learn_segmenters(
    folder: Path,
    counts: Mapping[Tokenizer, Counter[str]],
    config: SegmentationConfig,
    merges: int | Codes,
) -> list[StoredSegmenter]:
    """`merges` is how many to learn, or codes to use as they are."""
    if isinstance(merges, Codes):
        codes = dict.fromkeys(counts, merges)
    elif config.joint:
        codes = dict.fromkeys(counts, _learn(counts.values(), merges))
    else:
        codes = {tokenizer: _learn([tokens], merges) for tokenizer, tokens in counts.items()}
    units = {each: Segmenter(each, codes[each], None).count_units(counts[each]) for each in counts}
    if config.shared_vocabulary:
        units = dict.fromkeys(counts, sum(units.values(), Counter[str]()))
    for tokenizer in counts:
        codes_path, vocabulary_path = segmenter_files(folder, tokenizer.language)
        codes[tokenizer].write(codes_path)
        Vocabulary.from_counts(units[tokenizer]).write(vocabulary_path)
    return [StoredSegmenter.at(folder, tokenizer) for tokenizer in counts]


def _learn(token_counts: Iterable[Counter[str]], merges: int) -> Codes:
    words: Counter[str] = Counter()
    for tokens in token_counts:
        for token, count in tokens.items():
            words[token.strip(GLUE)] += count
    return Codes.learn(dict(words.most_common(MAX_LEARNING_WORDS)), merges)
