"""The whole of `translate` round a stand-in for a model, which writes what a test tells it to."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from jaxnmt.api import Translator
from jaxnmt.batch import Sentences
from jaxnmt.config.sections import SearchConfig
from jaxnmt.rules.glossary import Glossary
from jaxnmt.rules.messages import Message
from jaxnmt.tokenize.segmenter import StoredSegmenter
from jaxnmt.tokenize.splitters import Ngrams
from jaxnmt.tokenize.tokenizer import Tokenizer
from jaxnmt.tokenize.units import Vocabulary
from jaxnmt.translate.preprocess import TextSettings

WORDS = "Tom David Google Linux 1 27 38 46"  # Those that a model with no markers has stand-ins in.
LETTERS = "".join(map(chr, range(33, 127))) + "äöüß„“€£"


class Searcher(NamedTuple):
    """`answer` gives a text or a beam of them. `read` collects what the model was given."""

    settings: TextSettings
    answer: object
    read: list

    @property
    def config(self):
        return self.settings.config

    def stream(self, requests, nbest, spare):
        source, target = self.settings.source.load(), self.settings.target.load()
        for request in requests:
            ids, scores = [], []
            for sentence in request.sources.to_lists():
                self.read.append(text := source.decode(sentence))
                beam = self.answer(text)
                beam = [beam] if isinstance(beam, str) else beam
                for rank in range(nbest + spare):
                    ids.append(target.encode(beam[rank]) if rank < len(beam) else [])
                    scores.append(-1.0 - rank if rank < len(beam) else -math.inf)
            yield Sentences.from_lists(ids), np.array(scores)


class Scripted(Translator):
    def _with_attention(self, sources, found):
        """Each unit attends to the one that is as far through the source."""
        for length, each in zip(sources.lengths, found, strict=True):
            places = np.arange(len(each.ids)) * length // max(len(each.ids), 1)
            yield each._replace(attention=np.eye(length)[places])


def scripted(folder, direction, answer, *, text=LETTERS, markers=False, terms=None, **search):
    """A translator whose vocabularies have `WORDS` and the characters of `text`."""
    letters = {x for x in text if not x.isspace()}
    units = {a + x + b for x in letters for a in ("", "￭") for b in ("", "@@")} | {*WORDS.split()}
    sides = []
    for language in direction.split("-"):
        Ngrams("1", Counter(WORDS.split())).write(folder / f"codes.{language}")
        Vocabulary.from_counts(Counter(units), markers=markers).write(
            folder / f"vocabulary.{language}"
        )
        sides.append(StoredSegmenter.at(folder, Tokenizer(language, "moses")))
    settings = TextSettings(*sides, SearchConfig(**search), folder, terms and Glossary(terms))
    return Scripted(settings, Searcher(settings, answer, []))


def translated(folder, direction, line, output, **options):
    """What the model read for a line or a message, and the translation if it writes `output`."""
    answer = output.__getitem__ if isinstance(output, dict) else lambda _: output
    translator = scripted(folder, direction, answer, **options)
    ((found,),) = translator.stream([Message(line)])
    return " | ".join(translator.searcher.read), found
