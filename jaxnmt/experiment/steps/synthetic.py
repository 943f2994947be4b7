"""The steps that make synthetic pairs ready to train on. They are cheap to make again."""

import dataclasses
import functools
from pathlib import Path
from typing import NamedTuple

from jaxnmt.config.sections import Config
from jaxnmt.corpus.alignment import Misalignment
from jaxnmt.corpus.entries import AlignedFiles, Corpus
from jaxnmt.data.filters import Translated
from jaxnmt.data.inputs import Inputs
from jaxnmt.data.prepare import Prepared, Statistics
from jaxnmt.data.shards import Shards
from jaxnmt.data.synthetic import prepare_synthetic
from jaxnmt.experiment.steps.base import Given, Step
from jaxnmt.storage.manifests import Json, Stage, digest
from jaxnmt.translate.job import REASONS, SCORES, Job


class Synthetic(NamedTuple):
    """Synthetic pairs, ready to train on."""

    shards: Shards
    statistics: Statistics


class Translation(NamedTuple):
    """The job that translates a language's text in a round, and any that translates it back."""

    job: Step[Job] | Given[Job]
    back: Step[Job] | None
    round: int


class Synthesizing(Step[Synthetic]):
    """Filters and shards synthetic pairs, in the units of `pairs`. People wrote `language`."""

    def __init__(self, stage: Stage, config: Config, pairs: Step[Prepared], language: str) -> None:
        super().__init__(stage, [pairs])
        self._config, self._pairs, self.language = config, pairs, language
        self._remark = ""

    def _text(self) -> Translated:
        raise NotImplementedError

    def _slips(self) -> list[Misalignment]:
        return []

    def recipe(self) -> Json:
        text = self._text()
        return self._pairs.recorded | {
            "prepared data": self._pairs.result.content,
            "text": text.pairs.fingerprint(),
            "filters": dataclasses.asdict(self._config.backtranslation.filters),
            "round trip": text.round_trip and digest(text.round_trip),
        }

    def make(self, folder: Path) -> Json:
        prepared, text = self._pairs.result, self._text()
        shards, counted = prepare_synthetic(self._config, prepared, text, folder, self._slips())
        return {"shards": shards.to_json(), "statistics": dataclasses.asdict(counted)}

    def load(self, folder: Path, manifest: Json) -> Synthetic:
        counted = Statistics(**manifest["statistics"])
        counted.name += self._remark
        return Synthetic(Shards.from_json(folder, manifest["shards"]), counted)


class FromJob(Synthesizing):
    """The pairs of a back-translation."""

    def __init__(
        self, stage: Stage, config: Config, pairs: Step[Prepared], language: str, made: Translation
    ) -> None:
        super().__init__(stage, config, pairs, language)
        self.needs += [each for each in (made.job, made.back) if isinstance(each, Step)]
        self._made, self._remark = made, f", round {made.round}" if made.round > 1 else ""

    def _text(self) -> Translated:
        job, back = self._made.job.result, self._made.back
        files = AlignedFiles(tuple(map(job.synthetic, self._config.languages)))
        returned = back.result.synthetic(self.language) if back else None
        reasons = next(job.folder.glob(REASONS), None)
        return Translated(self.language, Corpus((files,)), job.folder / SCORES, returned, reasons)


class FromOutside(Synthesizing):
    """The pairs of `data.synthetic`."""

    def __init__(self, stage: Stage, inputs: Inputs, pairs: Step[Prepared], language: str) -> None:
        super().__init__(stage, inputs.config, pairs, language)
        self._corpus = corpus = inputs.synthetic[language]
        self._checked = functools.cache(lambda: inputs.check_training_pairs("synthetic", corpus))

    def _text(self) -> Translated:
        return Translated(self.language, self._corpus)

    def _slips(self) -> list[Misalignment]:
        return self._checked()[1]

    def changes(self) -> list[str]:
        return ["data.synthetic" if key == "text" else key for key in super().changes()]

    def check(self) -> None:
        self._checked()
