"""What the server does, apart from HTTP: its models by direction, translating and detecting."""

import dataclasses
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import py3langid

from jaxnmt.errors import UserError
from jaxnmt.model_store import ModelFolder
from jaxnmt.rules.checks import in_order
from jaxnmt.runtime.devices import local_device
from jaxnmt.server.access import Refusal
from jaxnmt.server.batching import Batcher, Found
from jaxnmt.server.texts import Cut
from jaxnmt.storage.files import normalize
from jaxnmt.tokenize.languages import base_language, is_wrong_script, language_of, standard_code
from jaxnmt.tokenize.segmenter import Segmenter
from jaxnmt.translate.postprocess import by_rank
from jaxnmt.translate.translator import Translator

DETECTED_CHARACTERS = 500  # The start of a text is enough to tell its language.
_WARM_UP = "On 3 May, 2 of <b>%s</b> cost $1,250.50 for 3 km. That is all."


class Answer(NamedTuple):
    """A text's translation, the next best ones, and the reasons why a person should see it."""

    text: str
    alternatives: list[str]
    reasons: tuple[str, ...]


class Detection(NamedTuple):
    """A language, and its share of the probability among the server's, from 0 to 100."""

    language: str
    confidence: float


@dataclasses.dataclass
class Service:
    """The translators by their source's and target's codes, which are spelled as in BCP 47."""

    translators: Mapping[tuple[str, str], Translator]

    def __post_init__(self) -> None:
        self._batchers = {pair: Batcher(x.translate_nbest) for pair, x in self.translators.items()}
        self._segmenters: dict[str, Segmenter] = {}
        for pair, each in self.translators.items():
            sides = each.settings.source.load(), each.settings.target.load()
            self._segmenters |= dict(zip(pair, sides, strict=True))

    @classmethod
    def load(
        cls, models: Sequence[Path], glossary: Path | None, search: dict[str, Any]
    ) -> "Service":
        """Returns the service of these models, with all their programs compiled."""
        paths: dict[tuple[str, str], Path] = {}
        for path in models:
            source, target = map(standard_code, ModelFolder.open(path).languages)
            if (source, target) in paths:
                raise UserError(
                    f"{paths[source, target]} and {path} both translate {source} to {target}. "
                    "Give one model for each direction."
                )
            paths[source, target] = path
        search = search | {
            "batch_size": search.get("batch_size") or local_device().served_sentences
        }
        service = cls(
            {x: Translator.load(y, glossary=glossary, **search) for x, y in paths.items()}
        )
        for translator in service.translators.values():
            translator.compile()
            translator.translate([_WARM_UP])  # The text rules load their tables on first use.
        service.detect(_WARM_UP, service.languages)
        return service

    @property
    def languages(self) -> list[str]:
        """Every language that a model reads or writes."""
        return list(self._segmenters)

    def targets(self, source: str) -> list[str]:
        """Returns the languages into which a language is translated."""
        return [target for each, target in self.translators if each == source]

    def language(self, code: str) -> str:
        """Returns the server's language that a client's code names, in any standard spelling."""
        if found := language_of(code, self.languages):
            return found
        raise Refusal(400, f"{code} is not supported. Use {', '.join(self.languages)}.")

    def detect(self, text: str, candidates: Sequence[str]) -> list[Detection]:
        """Returns the candidates whose script the text has, the likeliest first.

        Where py3langid lacks one of them, the models' own vocabularies decide.
        """
        text = normalize(text[:DETECTED_CHARACTERS])
        fitting = [x for x in candidates if not is_wrong_script(text, x)]
        if not (fitting and any(map(str.isalpha, text))):
            return [Detection(candidates[0], 0.0)]
        known = dict(py3langid.rank(text))
        if all(base_language(x) in known for x in fitting):
            scores = np.array([known[base_language(x)] for x in fitting], float)
        else:
            scores = np.array([-self._segmenters[x].surprisal(text) for x in fitting])
        shares = 100 * np.exp(scores - np.logaddexp.reduce(scores))
        found = map(Detection, fitting, shares.round(1).tolist())
        return sorted(found, key=lambda each: -each.confidence)

    def sources(self, target: str) -> list[str]:
        """Returns the languages that a text to translate into `target` may be in, itself last."""
        return [*(source for source, each in self.translators if each == target), target]

    async def translate(
        self, cuts: Sequence[Cut], source: str, target: str, alternatives: int
    ) -> list[Answer]:
        """Returns each text's answer, with no more alternatives than the beam holds."""
        if (source, target) not in self.translators:
            raise Refusal(400, f"No model here translates {source} to {target}.")
        nbest = min(1 + alternatives, self.translators[source, target].settings.config.width)
        found = iter(
            await self._batchers[source, target]([x for y in cuts for x in y.lines], nbest)
        )
        return [_answer(cut, list(islice(found, len(cut.lines)))) for cut in cuts]


def _answer(cut: Cut, found: Found) -> Answer:
    best, *others = dict.fromkeys(cut.join(x.text for x in lines) for lines in by_rank(found))
    return Answer(best, others, in_order(reason for each in found for reason in each[0].reasons))
