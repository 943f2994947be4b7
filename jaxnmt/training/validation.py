"""Scoring a model on dev while it trains."""

from typing import NamedTuple

import numpy as np

from jaxnmt.batch import Sentences
from jaxnmt.config.sections import LONGEST, SearchConfig
from jaxnmt.data.prepare import Prepared
from jaxnmt.metrics.evaluation import Scoring
from jaxnmt.metrics.scores import bleu_of
from jaxnmt.model_store import ModelFolder
from jaxnmt.models.protocol import Model
from jaxnmt.rules.teaching import with_markers
from jaxnmt.search.scoring import score_pairs
from jaxnmt.search.searcher import Searcher
from jaxnmt.tokenize.dictionary import DICTIONARY
from jaxnmt.tokenize.segmenter import Segmenter
from jaxnmt.translate.postprocess import SearchOutput, select_nbest
from jaxnmt.translate.preprocess import UNSURE_BELOW, Block, TextSettings, encode_block
from jaxnmt.translate.translator import Translator

LOSS_PAIRS = 1000  # The loss is steady, so a sample of a larger dev set is enough.
UNSURE_SHARE = 0.1  # Of dev's sentences, those that the model is least sure of.


class DevScores(NamedTuple):
    """`loss` is the cross-entropy of a reference's unit in nats, or 0 if it was not taken.

    A translation whose confidence is under `unsure_below` will be listed as unsure.
    """

    bleu: float
    loss: float
    unsure_below: float = UNSURE_BELOW


class Validator:
    """Scores models with the units of `prepared`, in the direction of `folder` or its `reverse`.

    It searches greedily, which takes a small part of a beam's time.
    """

    def __init__(
        self,
        prepared: Prepared,
        folder: ModelFolder,
        takes_loss: bool = True,
        reverse: bool = False,
    ) -> None:
        languages = folder.languages[::-1] if reverse else folder.languages
        source, target = (prepared.segmenters[each] for each in languages)
        lines = prepared.held_out("dev", languages[0])
        references = prepared.references("dev", languages[1])
        self._scorer = Scoring.for_model(prepared.tokenizers[languages[1]]).scorer(*references)
        search = SearchConfig(method="greedy", batch_size=folder.settings.search.batch_size)
        # A model with markers never copies a span in use, so how well it could must not count.
        has_markers = source.load().vocabulary.has_markers
        self._settings = TextSettings(
            source, target, search.with_text_rules(has_markers), folder.path / DICTIONARY
        )
        self._block = encode_block(self._settings, False, Block(0, lines))
        scored = list(zip(lines, references[0], strict=True)) if takes_loss else []
        self._pairs = _as_trained_on(source.load(), target.load(), scored)

    def __call__(self, model: Model) -> DevScores:
        has_unknown = self._settings.target.load().has_unknown
        searcher = Searcher.for_models([model], self._settings.config, has_unknown=has_unknown)
        translator = Translator(self._settings, searcher)
        (output,) = translator.search([self._block])
        lines = translator.finish(self._block, select_nbest(self._settings, False, 1, output))
        found = [x[0].text if x else "" for x in lines.translations]  # A diverged model has none.
        sources, targets = self._pairs
        scores = score_pairs(searcher.decoders, sources, targets, searcher.device)
        return DevScores(
            bleu_of(self._scorer.statistics(found).sum(0)),
            -float(scores.sum(dtype=np.float64)) / max(1, int((targets.lengths + 1).sum())),
            _unsure_below(output),
        )


def _unsure_below(output: SearchOutput) -> float:
    found = [x.confidence for index in range(len(output.masked)) for x in output.beam(index)]
    return round(float(np.quantile(found, UNSURE_SHARE)), 2) if found else UNSURE_BELOW


def _as_trained_on(
    source: Segmenter, target: Segmenter, pairs: list[tuple[str, str]]
) -> tuple[Sentences, Sentences]:
    """Returns the ids of an even sample of dev's pairs, with markers as training pairs have."""
    stride = -(-len(pairs) // LOSS_PAIRS) or 1
    tokens = [
        (source.tokenizer.tokenize(a), target.tokenizer.tokenize(b)) for a, b in pairs[::stride]
    ]
    # Dev is not cleaned, and finding words to mark takes the square of a line's length.
    tokens = [pair for pair in tokens if all(side.count(" ") < LONGEST for side in pair)]
    if source.vocabulary.has_markers:
        tokens = with_markers(tokens, [source.tokenizer, target.tokenizer], seed=0)
    ids = [
        (source.ids(source.split_tokens(a)), target.ids(target.split_tokens(b))) for a, b in tokens
    ]
    whole = [pair for pair in ids if all(0 < len(side) <= LONGEST for side in pair)]
    return Sentences.from_lists([a for a, _ in whole]), Sentences.from_lists([b for _, b in whole])
