"""Synthetic pairs as shards: in the units of the real corpus, or joined with it for a student."""

import dataclasses
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from jaxnmt.config.sections import Config
from jaxnmt.corpus.alignment import Misalignment
from jaxnmt.corpus.cleaning import Cleaner
from jaxnmt.data.filters import Filter, Translated
from jaxnmt.data.inputs import Inputs
from jaxnmt.data.prepare import (
    DROPPED,
    Prepared,
    Statistics,
    check_not_empty,
    learn_units,
    real_pairs,
)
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


def prepare_distilled(
    inputs: Inputs, prepared: Prepared, text: Translated, folder: Path
) -> tuple[Shards, Statistics]:
    """Shards the real pairs and a teacher's as one corpus, in units that are learned from both."""
    config, writer, lines = inputs.config, ShardWriter(folder), text.pairs.check()
    counted = Statistics("train, with the teacher's pairs", dict.fromkeys(config.languages, 0))
    with open_output(folder / DROPPED) as log:
        barred = {text.original: prepared.barred()[text.original]}
        cleaner = Cleaner(config.cleaning, config.languages, barred, log)
        real = [prepared.segmenters[language].load() for language in config.languages]
        filters = Filter(config.backtranslation.filters, text, real, log)
        taught = cleaner.keep(filters.keep(text.pairs))
        records = counted.counting(chain(real_pairs(inputs, prepared), taught))
        counts = writer.tokenize(records, [x.tokenizer for x in real], len(prepared.shards) + lines)
        segmenters = learn_units(inputs, folder, counts, counted.lines)
        shards, too_long, words = writer.segment(segmenters, config, log)
    dropped = filters.dropped + cleaner.dropped
    check_not_empty(lines - dropped.total(), dropped, "the teacher's translations")
    writer.tidy()
    return shards, Statistics(counted.name, words, len(shards), dict(dropped + too_long))


def _tokenizer(tokenizer: Tokenizer, text: Translated) -> Tokenizer:
    """A model of ours that writes morphemes has tokenised its output already."""
    is_ours = tokenizer.language != text.original and not text.is_outside
    is_cut = is_ours and tokenizer.gives_morphemes
    return dataclasses.replace(tokenizer, name="none") if is_cut else tokenizer
