"""The steps between a config's text and a student: what the teacher reads, and what it taught."""

import dataclasses
from itertools import chain
from pathlib import Path

from jaxnmt.data.inputs import Inputs
from jaxnmt.data.prepare import Prepared, Statistics, content_digest, real_pairs
from jaxnmt.data.shards import Shards
from jaxnmt.data.synthetic import prepare_distilled
from jaxnmt.experiment.run_folder import RunStage
from jaxnmt.experiment.steps.base import Step
from jaxnmt.experiment.steps.data import PreparePairs, SelectLines, ShardTranslated
from jaxnmt.runtime.hosts import Hosts
from jaxnmt.storage.files import read_raw_lines, write_lines
from jaxnmt.storage.manifests import Json, digest
from jaxnmt.tokenize.segmenter import StoredSegmenter


class GatherSources(Step[Path]):
    """Writes one language's side of the real pairs, and then its monolingual text."""

    def __init__(
        self,
        stage: RunStage,
        inputs: Inputs,
        pairs: PreparePairs,
        language: str,
        text: SelectLines | None,
    ) -> None:
        super().__init__(stage, [pairs, text])
        self._inputs, self._pairs, self._language, self._text = inputs, pairs, language, text

    def recipe(self) -> Json:
        return {
            "corpus": self._pairs.result.shards.digest,
            "data.monolingual": self._text and digest(self._text.result),
        }

    def make(self, hosts: Hosts) -> Json:
        side = self._inputs.config.languages.index(self._language)
        real = (pair.sides[side] for pair in real_pairs(self._inputs, self._pairs.result))
        more = read_raw_lines(self._text.result) if self._text else ()
        write_lines(self.load({}), chain(real, more))
        return {}

    def load(self, manifest: Json) -> Path:
        return self.stage.folder / f"text.{self._language}"


class ShardDistilled(ShardTranslated[Prepared]):
    """Makes a student's corpus of the real pairs and the teacher's, with its own vocabulary."""

    def make(self, hosts: Hosts) -> Json:
        real, folder = self._pairs.result, self.stage.folder
        shards, counted = prepare_distilled(self._inputs, real, self._text, folder)
        return {"shards": shards.to_json(), "statistics": vars(counted)}

    def load(self, manifest: Json) -> Prepared:
        real, folder = self._pairs.result, self.stage.folder
        segmenters = {name: StoredSegmenter.at(folder, x) for name, x in real.tokenizers.items()}
        return dataclasses.replace(
            real,
            shards=Shards.from_json(folder, manifest["shards"]),
            segmenters=segmenters,
            digest=content_digest(real.folder, segmenters.values()),
            statistics=[Statistics(**manifest["statistics"])],
        )
