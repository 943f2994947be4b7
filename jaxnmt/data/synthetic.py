"""Synthetic pairs as shards, in the units of the real corpus."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from jaxnmt.config.sections import Config
from jaxnmt.corpus.alignment import Misalignment
from jaxnmt.corpus.cleaning import Cleaner
from jaxnmt.data.filters import Filter, Translated
from jaxnmt.data.prepare import DROPPED, Prepared, Statistics, check_not_empty
from jaxnmt.data.shards import Shards, ShardWriter
from jaxnmt.storage.files import open_output
from jaxnmt.tokenize.tokenizer import Tokenizer


def prepare_synthetic(
    config: Config,
    prepared: Prepared,
    text: Translated,
    folder: Path,
    misalignments: Sequence[Misalignment] = (),
) -> tuple[Shards, Statistics]:
    """Filters, cleans and shards synthetic pairs. Returns the shards, and what was kept."""
    segmenters = [prepared.segmenters[language] for language in config.languages]
    tokenizers = [_tokenizer(each.tokenizer, text) for each in segmenters]
    writer = ShardWriter(folder)
    # A given job may have translated dev or test, and another system may have seen either side.
    barred = prepared.barred()
    barred = barred if text.is_outside else {text.original: barred[text.original]}
    with open_output(folder / DROPPED) as log:
        cleaner = Cleaner(config.cleaning, config.languages, barred, log)
        filters = Filter(config.backtranslation.filters, text, [x.load() for x in segmenters], log)
        records = filters.keep(cleaner.keep_aligned(text.pairs, misalignments))
        writer.tokenize(cleaner.keep(records), tokenizers, text.pairs.check())
        shards, too_long, words = writer.segment(segmenters, config, log)
    dropped = dict(filters.dropped + cleaner.dropped + too_long)
    key = f"data.synthetic.{text.original}" if text.is_outside else "the back-translated text"
    check_not_empty(len(shards), dropped, key)
    writer.tidy()
    name = f"{'given ' * text.is_outside}synthetic from {text.original}"
    return shards, Statistics(name, words, len(shards), dropped)


def _tokenizer(tokenizer: Tokenizer, text: Translated) -> Tokenizer:
    """A model of ours that writes morphemes has tokenised its output already."""
    is_ours = tokenizer.language != text.original and not text.is_outside
    is_cut = is_ours and tokenizer.gives_morphemes
    return dataclasses.replace(tokenizer, name="none") if is_cut else tokenizer
