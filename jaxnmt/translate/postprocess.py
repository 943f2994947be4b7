"""After the search: hypotheses are checked, unmasked and detokenised, and joined into lines."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from jaxnmt.batch import UNK, Sentences
from jaxnmt.rules.checks import check, check_words, in_order
from jaxnmt.rules.loops import cut_loops, loops
from jaxnmt.rules.masking import Masked
from jaxnmt.rules.messages import is_in_order, without_numbers, wrap
from jaxnmt.rules.restoring import Restored, restore
from jaxnmt.rules.spelling import put_accelerator, with_escaped_apostrophes
from jaxnmt.tokenize.dictionary import Dictionary
from jaxnmt.tokenize.languages import base_language
from jaxnmt.tokenize.units import MARKERS
from jaxnmt.translate.alignment import Alignment, between_characters, replace_unknown
from jaxnmt.translate.preprocess import LineTemplate, PassageTemplate, TextSettings, has_words

_WITHOUT_SPACES = ("zh", "ja")  # Thai has none between words, but one between sentences.
_ONE_SENTENCE = LineTemplate([PassageTemplate(before="", sentences=1)])


class Translation(NamedTuple):
    """A line's translation, and the `reasons` why it needs review.

    A blank or copied line has a log-probability of 0.
    """

    text: str = ""
    log_probability: float = 0.0
    alignment: Alignment | None = None
    reasons: tuple[str, ...] = ()


class Hypothesis(NamedTuple):
    """What the search found for a sentence. `attention` is `[target units, source units]`."""

    ids: list[int]
    log_probability: float
    attention: np.ndarray | None = None

    @property
    def confidence(self) -> float:
        """The mean log-probability of its units and its end."""
        return self.log_probability / (len(self.ids) + 1)


class SearchOutput(NamedTuple):
    """The sentences that were searched, equally many `hypotheses` for each, and their scores."""

    masked: list[Masked]
    hypotheses: Sentences
    scores: np.ndarray

    def beam(self, index: int) -> Iterator[Hypothesis]:
        """Yields one sentence's hypotheses, best first."""
        found, size = self.hypotheses, len(self.scores) // len(self.masked)
        for row in range(index * size, (index + 1) * size):
            if (score := float(self.scores[row])) > -math.inf:
                ids = found.ids[found.starts[row] :][: found.lengths[row]]
                yield Hypothesis(ids.tolist(), score)


# A sentence's best outputs. One stays a hypothesis if finishing it needs the attention weights.
NBest = list[Translation | Hypothesis]


def select_nbest(
    settings: TextSettings, align: bool, nbest: int, output: SearchOutput
) -> list[NBest]:
    """Returns the `nbest` of each sentence's beam that do best in the checks."""
    select = Postprocessor(settings, align).select
    return [select(masked, output.beam(index), nbest) for index, masked in enumerate(output.masked)]


def by_rank(parts: Sequence[list[Translation]]) -> list[list[Translation]]:
    """Returns, for each n, every part's nth translation or its last. All must have a first."""
    ranks = range(max(map(len, parts), default=1) if all(parts) else 0)
    return [[each[: n + 1][-1] for each in parts] for n in ranks]


class Postprocessor:
    """Applies the `search` keys that concern the translation."""

    def __init__(self, settings: TextSettings, align: bool) -> None:
        self._settings, self._config, self._align = settings, settings.config, align
        self._source, self._target = settings.source.load(), settings.target.load()
        self._language = base_language(settings.languages[1])
        self._replaces_unknown = self._target.has_unknown and self._config.unknown_words != "keep"

    def select(self, masked: Masked, beam: Iterable[Hypothesis], count: int) -> NBest:
        """Returns the best `count` of a beam, with those that pass every check first."""
        tried, passed = list[tuple[Restored, Hypothesis]](), 0
        for found in beam:
            tried.append((restored := self._restore(masked, self._target.decode(found.ids)), found))
            if (passed := passed + (not restored.faults and not restored.repairs)) == count:
                break
        if self._config.protect:
            tried.sort(key=lambda each: (each[0].faults, each[0].repairs))
        return [
            self._translation(restored, found) if self._is_final(restored, found) else found
            for restored, found in tried[:count]
        ]

    def finish_sentence(self, masked: Masked, found: Hypothesis) -> Translation:
        """Returns the translation of a hypothesis that has its attention.

        Its alignment is between the words that the model read and wrote.
        """
        assert (attention := found.attention) is not None
        source_text, read = self._source_units(masked.text, attention.shape[1])
        written = self._target_units(read, found.ids, attention)
        text, sides = self._target.undo(" ".join(written)), (read, written)
        texts = masked.text, text
        by_character = between_characters(texts, sides, attention) if masked.slots else None
        alignment = Alignment.of((source_text, text), sides, attention) if self._align else None
        restored = self._restore(masked, text, by_character)
        return self._translation(restored, found)._replace(alignment=alignment)

    def copied(self, masked: Masked) -> Translation:
        """Returns a sentence that was not searched, as untranslated if it has words."""
        plain = masked.source.plain()
        is_untranslated = has_words(plain) and "untranslated" in check_words(plain, plain)
        return Translation(masked.text, reasons=("untranslated",) * is_untranslated)

    def join_line(
        self, line: str, template: LineTemplate, sentences: Sequence[list[Translation]]
    ) -> list[Translation]:
        """Returns a line's translations, or none if one of its sentences has none."""
        if template == _ONE_SENTENCE and not self._align:
            return sentences[0]
        return [self._join(line, template, each) for each in by_rank(sentences)]

    def _is_final(self, restored: Restored, found: Hypothesis) -> bool:
        has_unknown = self._replaces_unknown and UNK in found.ids
        return restored.is_whole and not self._align and not has_unknown

    def _restore(self, masked: Masked, text: str, attention: np.ndarray | None = None) -> Restored:
        config, languages = self._config, self._settings.languages
        if config.protect or masked.slots:
            return restore(masked, text, languages, attention, cuts_loops=config.cut_loops)
        for marker in MARKERS if self._target.vocabulary.has_markers else ():
            if marker in text and marker not in masked.text:
                text = " ".join(text.replace(marker, "").split())
        reasons = frozenset(check(masked.text, text, languages))
        is_cut = config.cut_loops and loops(text, masked.text)
        return Restored(cut_loops(text, masked.text) if is_cut else text, reasons, 0, 0, True)

    def _translation(self, restored: Restored, found: Hypothesis) -> Translation:
        # A sample is unlikely on purpose.
        is_unsure = (
            found.confidence < self._settings.unsure_below and self._config.method != "sampling"
        )
        reasons = in_order(restored.reasons | {"unsure"} if is_unsure else restored.reasons)
        return Translation(restored.text, found.log_probability, None, reasons)

    def _join(
        self, line: str, template: LineTemplate, sentences: Sequence[Translation]
    ) -> Translation:
        space, remaining = "" if self._language in _WITHOUT_SPACES else " ", iter(sentences)
        text, reasons = "", {reason for each in sentences for reason in each.reasons}
        for before, count, wraps, accelerator in template.passages:
            passage = space.join(x.text for x in islice(remaining, count) if x.text)
            if template.escapes_apostrophes:
                passage = with_escaped_apostrophes(passage)
            passage = put_accelerator(passage, accelerator) if accelerator else passage
            text += before + (wrap(passage, wraps) if wraps else passage)
        if template.is_numbered and is_in_order(text):
            text = without_numbers(text)
        elif template.is_numbered:
            reasons.add("reordered")
        alignment = self._joined_alignment(line, text, sentences) if self._align and text else None
        score = sum(x.log_probability for x in sentences)
        return Translation(text, score, alignment, in_order(reasons))

    def _joined_alignment(
        self, line: str, text: str, sentences: Sequence[Translation]
    ) -> Alignment:
        alignment = Alignment.joined([x.alignment or Alignment.copied(x.text) for x in sentences])
        source = alignment.source if self._source.tokenizer.gives_morphemes else line.split()
        return alignment.after_edits(source, text.split())

    def _source_units(self, text: str, length: int) -> tuple[str, list[str]]:
        """Returns the text whose words are aligned, and the units that the model read."""
        segmented = self._source.segment(text)
        words = self._source.undo(segmented) if self._source.tokenizer.gives_morphemes else text
        return words, segmented.split()[:length]

    def _target_units(
        self, read: Sequence[str], ids: list[int], attention: np.ndarray
    ) -> list[str]:
        written = [self._target.vocabulary.units[each] for each in ids]
        if not self._replaces_unknown:
            return written
        uses_dictionary = self._config.unknown_words == "dictionary"
        entries = Dictionary.read(self._settings.dictionary).entries if uses_dictionary else {}
        return replace_unknown((read, written), attention, entries, self._language)
