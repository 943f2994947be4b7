"""The steps that translate: back-translation, testing, and choosing the best system."""

import dataclasses
import hashlib
import json
import time
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from jaxnmt.config.sections import Config, SearchConfig
from jaxnmt.corpus.entries import AlignedFiles, Corpus
from jaxnmt.data.inputs import Inputs
from jaxnmt.data.prepare import real_pairs
from jaxnmt.errors import UserError
from jaxnmt.experiment.run_folder import RunStage
from jaxnmt.experiment.steps.base import External, Step, UnusableWork
from jaxnmt.experiment.steps.data import PreparePairs, WriteTestSet
from jaxnmt.experiment.steps.training import Training
from jaxnmt.metrics.evaluation import Evaluation, Scoring, evaluate
from jaxnmt.metrics.scores import Scores
from jaxnmt.model_store import ModelFolder
from jaxnmt.runtime import progress
from jaxnmt.runtime.hosts import Hosts
from jaxnmt.storage.files import read_stored_lines, write_lines
from jaxnmt.storage.manifests import MANIFEST, UNSET, Json, digest, json_digest
from jaxnmt.storage.mirror import Mirror
from jaxnmt.tokenize.dictionary import DICTIONARY
from jaxnmt.translate.job import Job, job_recipe
from jaxnmt.translate.review import Review
from jaxnmt.translate.translator import BLOCK_LINES, Translator

System = Training | External[ModelFolder]


def model_of(system: "System | SelectBest") -> ModelFolder:
    """Returns the best model of a finished system."""
    return system.result if isinstance(system, External) else system.result.model


def search_for(system: System, search: SearchConfig) -> SearchConfig:
    """Returns the run's search, less what needs a dictionary if an external model has none."""
    if not isinstance(system, External) or (system.result.path / DICTIONARY).exists():
        return search
    unknown = "copy" if search.unknown_words == "dictionary" else search.unknown_words
    return dataclasses.replace(search, shortlist=0, unknown_words=unknown)


class BackTranslate(Step[Job]):
    """Translates selected text, or one side of another job's corpus, in chunks that hosts share."""

    def __init__(
        self,
        stage: RunStage,
        config: Config,
        systems: Sequence[System],
        text: Step[Path] | Step[Job] | External[Job],
        mirror: Mirror,
    ) -> None:
        super().__init__(stage, [*systems, text])
        self._config, self._systems, self._text, self._mirror = config, systems, text, mirror

    @property
    def _models(self) -> list[ModelFolder]:
        return list(map(model_of, self._systems))

    @property
    def _corpus(self) -> Corpus:
        text, source = self._text.result, self._models[0].settings.source
        return Corpus((AlignedFiles((text.synthetic(source) if isinstance(text, Job) else text,)),))

    def recipe(self) -> Json:
        search = search_for(self._systems[0], self._config.search)
        # No two dictionaries are quite alike, and a batch's size only sets the pace.
        chosen = sorted({"dictionary", "search.batch_size", *self._config.unset_in("search")})
        recipe = job_recipe(self._models, self._corpus, search, BLOCK_LINES)
        return recipe | {UNSET: chosen}

    def make(self, hosts: Hosts) -> Json:
        job = self.load({})
        search = dataclasses.replace(job.search, batch_size=self._config.search.batch_size)
        job = dataclasses.replace(job, search=search)
        job.translate(self._models, self._corpus, (hosts.index, hosts.count))
        hosts.wait()
        return job.assemble(self._corpus) if hosts.is_first else {}

    def load(self, manifest: Json) -> Job:
        return Job.open(self.stage.folder, self._mirror)


class Tested(NamedTuple):
    """A translation of dev or test, and the search that made it.

    `review` has how many lines were `listed`, and the count of their `reasons`. A timed test has
    the `seconds` of a second pass, which compiles nothing.
    """

    lines: list[str]
    search: SearchConfig
    review: Json | None
    seconds: float | None


class TranslateSet(Step[Tested]):
    """Translates `held_out`, which is test or dev. Several systems make an ensemble."""

    def __init__(
        self,
        stage: RunStage,
        config: Config,
        pairs: PreparePairs,
        held_out: str,
        systems: Sequence["System | SelectBest"],
        needs: Sequence[Step] = (),
        is_timed: bool = False,
    ) -> None:
        super().__init__(stage, [pairs, *systems, *needs])
        self._config, self.pairs, self.held_out, self._systems = config, pairs, held_out, systems
        self.is_raw, self._is_timed = isinstance(systems[0], SelectBest), is_timed

    @property
    def search(self) -> SearchConfig:
        """The run's search. The chosen model is tested again with the text rules off."""
        system = self._systems[0]
        if isinstance(system, SelectBest):
            return system.result.model.settings.search.with_text_rules(False)
        return search_for(system, self._config.search)

    @property
    def models(self) -> list[ModelFolder]:
        """The model, or those of the ensemble."""
        return list(map(model_of, self._systems))

    @property
    def languages(self) -> tuple[str, str]:
        """The source and the target."""
        return self.models[0].languages

    @property
    def sources(self) -> list[str]:
        """The lines to translate."""
        return self.pairs.result.held_out(self.held_out, self.languages[0])

    @property
    def _output(self) -> Path:
        return self.stage.folder / f"output.{self.languages[1]}"

    def recipe(self) -> Json:
        return {
            "model": " ".join(model.digest() for model in self.models),
            "dictionary": self.models[0].dictionary_content(self.search),
            "search": vars(self.search),
            "input": hashlib.sha256("\n".join(self.sources).encode()).hexdigest(),
            UNSET: [] if self.is_raw else self._config.unset_in("search"),
        }

    def make(self, hosts: Hosts) -> Json:
        with progress.task(f"Testing {self.stage.folder.name}", None):
            translator = Translator.load(*(x.path for x in self.models), **vars(self.search))
            found = translator.translate_lines(self.sources, review := Review())
            write_lines(self._output, (best.text for (best,) in found))
            reasons = dict(sorted(review.reasons.items()))
            results: Json = {"review": {"listed": review.listed, "reasons": reasons}}
            if self._is_timed:
                start = time.perf_counter()
                translator.translate(self.sources)
                results["seconds"] = time.perf_counter() - start
        return results

    def load(self, manifest: Json) -> Tested:
        search = SearchConfig(**self.stage.recipe()["search"])
        lines = read_stored_lines(self._output)
        return Tested(lines, search, manifest.get("review"), manifest.get("seconds"))


def score_tests(
    tests: Sequence[TranslateSet],
    scoring: Scoring | None = None,
    ranks: Mapping[str, int] | None = None,
) -> list[Evaluation]:
    """Returns the scores of finished translations of one set. `ranks` add those of rare words."""
    first, prepared = tests[0], tests[0].pairs.result
    target = first.languages[1]
    references = prepared.references(first.held_out, target)
    rows = zip(*(test.result.lines for test in tests), *references, strict=True)
    scoring = scoring or Scoring.for_model(prepared.tokenizers[target])
    return evaluate(rows, len(tests), scoring, ranks)


class LookUp(Step[list[str]]):
    """Answers each line of the scored set with the translation of the nearest real sentence."""

    def __init__(
        self, stage: RunStage, inputs: Inputs, pairs: PreparePairs, test: WriteTestSet, target: str
    ) -> None:
        super().__init__(stage, [pairs, test])
        self._inputs, self._pairs, self._target = inputs, pairs, target
        self._side = 1 - inputs.config.languages.index(target)  # The source's.
        self._held_out, self._output = (
            inputs.config.data.scored_on,
            stage.folder / f"output.{target}",
        )

    @property
    def _sources(self) -> list[str]:
        return self._pairs.result.held_out(
            self._held_out, self._inputs.config.languages[self._side]
        )

    def recipe(self) -> Json:
        return {"corpus": self._pairs.result.shards.digest, "input": json_digest(self._sources)}

    def make(self, hosts: Hosts) -> Json:
        from jaxnmt.data.lookup import MAX_PAIRS, nearest  # SciPy is slow to load.

        prepared = self._pairs.result
        stride = -(-len(prepared.shards) // MAX_PAIRS)
        pairs = [x.sides for x in islice(real_pairs(self._inputs, prepared), 0, None, stride)]
        rows = nearest(self._sources, [pair[self._side] for pair in pairs])
        write_lines(self._output, ("" if x is None else pairs[x][1 - self._side] for x in rows))
        return {}

    def load(self, manifest: Json) -> list[str]:
        return read_stored_lines(self._output)

    def scores(self) -> Scores:
        """Returns its scores. It writes ordinary text, even where the systems write morphemes."""
        prepared = self._pairs.result
        scoring = Scoring.for_model(prepared.tokenizers[self._target])
        rows = zip(self.result, *prepared.references(self._held_out, self._target), strict=True)
        return evaluate(rows, 1, dataclasses.replace(scoring, analysed=False))[0].scores


class Choice(NamedTuple):
    """The chosen system's name, its copy, and each system's dev BLEU."""

    system: str
    model: ModelFolder
    dev_bleu: dict[str, float]


class SelectBest(Step[Choice]):
    """Copies the system whose translation of dev, in `tests`, is best. Ties go to the first."""

    def __init__(
        self,
        stage: RunStage,
        pairs: PreparePairs,
        systems: Mapping[str, System],
        tests: Mapping[str, TranslateSet],
    ) -> None:
        super().__init__(stage, [pairs, *systems.values(), *tests.values()])
        self._path = stage.run.model(stage.folder.name)
        self._pairs, self._systems, self.tests = pairs, systems, tests

    def recipe(self) -> Json:
        files = (x for system in self._systems.values() for x in model_of(system).files)
        translations = json.dumps({name: x.result.lines for name, x in self.tests.items()})
        return {
            "models": digest(*filter(Path.exists, files)),
            "translations": hashlib.sha256(translations.encode()).hexdigest(),
            "search": vars([*self.tests.values()][-1].result.search),
            "prepared data": self._pairs.result.digest,
        }

    def make(self, hosts: Hosts) -> Json:
        found = score_tests(list(self.tests.values()))
        scores = {name: x.scores.bleu for name, x in zip(self.tests, found, strict=True)}
        name = max(scores, key=scores.__getitem__)
        model, search = model_of(self._systems[name]), self.tests[name].result.search
        settings = dataclasses.replace(model.settings, search=search.with_text_rules())
        copy = ModelFolder(self._path, settings)
        copy.save(model.path, model.read_weights(), list(model.path.glob(DICTIONARY)))
        return {"system": name, "dev_bleu": scores, "content": copy.digest()}

    def load(self, manifest: Json) -> Choice | None:
        if not (self._path / MANIFEST).exists():
            return None
        try:
            (model := ModelFolder.open(self._path)).check_weights()
        except UserError as error:
            raise UnusableWork(str(error)) from None
        return Choice(manifest["system"], model, manifest["dev_bleu"])
