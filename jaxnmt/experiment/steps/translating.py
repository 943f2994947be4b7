"""The steps in which a model translates: monolingual text in a job, and the test set."""

import dataclasses
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from jaxnmt.config.sections import SearchConfig
from jaxnmt.corpus.entries import AlignedFiles, Corpus
from jaxnmt.experiment.steps.base import Given, Step
from jaxnmt.experiment.steps.data import Preparing
from jaxnmt.experiment.steps.training import System, model_of
from jaxnmt.runtime import progress
from jaxnmt.storage.files import read_stored_lines, write_lines
from jaxnmt.storage.manifests import Json, Stage
from jaxnmt.tokenize.dictionary import DICTIONARY
from jaxnmt.translate.job import CHUNKS, Job, job_recipe
from jaxnmt.translate.review import Review
from jaxnmt.translate.translator import BLOCK_LINES, Translator

if TYPE_CHECKING:
    from jaxnmt.experiment.runner import Runner


def search_for(system: System, search: SearchConfig) -> SearchConfig:
    """Returns the run's search, less what needs a dictionary if a given model has none."""
    if not isinstance(system, Given) or (system.result.path / DICTIONARY).exists():
        return search
    unknown = "copy" if search.unknown_words == "dictionary" else search.unknown_words
    return dataclasses.replace(search, shortlist=0, unknown_words=unknown)


class BackTranslating(Step[Job]):
    """Translates selected text, or one side of another job's corpus, in chunks that hosts share."""

    is_costly = True

    def __init__(
        self,
        stage: Stage,
        system: System,
        text: Step[Path] | Step[Job] | Given[Job],
        search: SearchConfig,
        open_job: Callable[[Path], Job],
    ) -> None:
        super().__init__(stage, [system, text])
        self._system, self._text, self._open = system, text, open_job
        self._search = search_for(system, search)

    @property
    def _corpus(self) -> Corpus:
        text, source = self._text.result, model_of(self._system).settings.source
        return Corpus((AlignedFiles((text.synthetic(source) if isinstance(text, Job) else text,)),))

    def recipe(self) -> Json:
        return job_recipe(model_of(self._system), self._corpus, self._search, BLOCK_LINES)

    def changes(self) -> list[str]:
        # No two dictionaries are quite alike, and a batch's size only sets the pace.
        return [x for x in super().changes() if x not in ("dictionary", "search.batch_size")]

    def has_progress(self) -> bool:
        has_chunks = any(self.stage.folder.glob(f"{CHUNKS}/[0-9]*"))
        return bool(self.stage.recipe() and (has_chunks or self.stage.manifest()))

    def share(self, runner: "Runner") -> None:
        job = dataclasses.replace(self._open(self.stage.folder), search=self._search)
        job.translate(
            model_of(self._system), self._corpus, (runner.hosts.index, runner.hosts.count)
        )

    def make(self, folder: Path) -> Json:
        return self._open(folder).assemble(self._corpus)

    def load(self, folder: Path, manifest: Json) -> Job:
        return self._open(folder)


class Testing(Step[list[str]]):
    """Translates `held_out`, which is test or dev. Several systems make an ensemble."""

    def __init__(
        self,
        stage: Stage,
        search: SearchConfig,
        pairs: Preparing,
        systems: Sequence[System],
        needs: Sequence[Step],
        held_out: str,
    ) -> None:
        super().__init__(stage, [pairs, *systems, *needs])
        self._pairs, self._systems, self._held_out = pairs, systems, held_out
        self._search = search_for(systems[0], search)

    @property
    def _sources(self) -> list[str]:
        source = model_of(self._systems[0]).settings.source
        return self._pairs.result.held_out(self._held_out, source)

    def _output(self, folder: Path) -> Path:
        return folder / f"output.{model_of(self._systems[0]).settings.target}"

    def recipe(self) -> Json:
        models = list(map(model_of, self._systems))
        return {
            "model": " ".join(model.content() for model in models),
            "dictionary": models[0].dictionary_content(self._search),
            "search": dataclasses.asdict(self._search),
            "input": hashlib.sha256("\n".join(self._sources).encode()).hexdigest(),
        }

    def make(self, folder: Path) -> Json:
        with progress.task(f"Testing {folder.name}", None):
            paths = (model_of(system).path for system in self._systems)
            translator = Translator.load(*paths, **dataclasses.asdict(self._search))
            found = translator.translate_lines(self._sources, review := Review())
            write_lines(self._output(folder), (best.text for (best,) in found))
        return {
            "review": {"listed": review.listed, "reasons": dict(sorted(review.reasons.items()))}
        }

    @property
    def review(self) -> Json | None:
        """How many lines were `listed`, and the count of their `reasons`, if the stage has them."""
        return (self.stage.manifest() or {}).get("review")

    def load(self, folder: Path, manifest: Json) -> list[str]:
        return read_stored_lines(self._output(folder))
