"""The Python API: plain values in and out, round the code that the commands call."""

import contextlib
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from jaxnmt.config import schema
from jaxnmt.config.sections import Config, build_config
from jaxnmt.errors import UserError
from jaxnmt.formats.documents import DocumentRequest
from jaxnmt.storage.files import as_address, check_sentences, claim_outputs, find_files, normalize
from jaxnmt.storage.mirror import Location, Mirror, errors_by_address
from jaxnmt.translate import files, job, translator
from jaxnmt.translate.alignment import Alignment
from jaxnmt.translate.glossary import Terms
from jaxnmt.translate.postprocess import Translation

__all__ = ["Alignment", "Translation", "Translator", "UserError"]

logging.getLogger("jaxnmt").addHandler(logging.NullHandler())

Settings = Mapping[str, Any]


class Translator(translator.Translator):
    """Translates with a model or an ensemble. Make one with `load`."""

    @classmethod
    def load(cls, *models: Location, glossary: Terms | None = None, **search: Any) -> Self:
        """Returns a translator of one model folder, or of several as an ensemble.

        `glossary` is a table or a mapping of terms. Other keywords override the `search` keys.
        """
        with errors_by_address():  # The copies stay until the process ends, as workers read them.
            mirror = Mirror()
            terms = _fetch_terms(glossary, mirror)
            return super().load(*map(mirror.fetch, models), glossary=terms, **search)

    def translate_file(
        self,
        input: Location,
        output: Location,
        *,
        format: str | None = None,
        encoding: str = "utf-8",
        review: Location | None = None,
        marks: bool = True,
    ) -> None:
        """Writes the translation of a text file or a document, as the command does."""
        with _mirrored() as mirror:
            source, target = mirror.fetch(input), mirror.writable(output)
            listed = None if review is None else mirror.writable(review)
            outputs = [target, listed] if listed else [target]
            claim_outputs(outputs, [*find_files(source), *self.files])
            request = DocumentRequest(source, self.settings.languages, encoding, marks)
            files.translate_file(lambda: self, request, target, format, listed)


def run(
    config: Location | Settings,
    out: Location,
    overrides: Settings | None = None,
    *,
    redo: bool = False,
) -> dict[str, Any]:
    """Trains, back-translates and trains again. Returns what `out/results.json` holds."""
    from jaxnmt.experiment import pipeline
    from jaxnmt.experiment.runner import Runner

    with _mirrored() as mirror:
        settings, folder = _config(config, overrides, mirror), mirror.output(out)
        return pipeline.run(settings, folder, Runner(mirror, redo=redo))


def train(
    config: Location | Settings,
    out: Location,
    overrides: Settings | None = None,
    *,
    redo: bool = False,
) -> str:
    """Trains from source to target on the real pairs. Returns the model's folder."""
    from jaxnmt.experiment import pipeline
    from jaxnmt.experiment.runner import Runner

    with _mirrored() as mirror:
        settings, folder = _config(config, overrides, mirror), mirror.output(out)
        return as_address(pipeline.train(settings, folder, Runner(mirror, redo=redo)).model.path)


def import_model(
    name: Location,
    source: str,
    target: str,
    out: Location,
    *,
    revision: str | None = None,
    prefix: str | None = None,
    source_tag: str | None = None,
    target_tag: str | None = None,
) -> str:
    """Imports a published model, from the hub or from a folder. Returns the new folder."""
    from jaxnmt.convert import importing, prompts

    with _mirrored() as mirror:
        languages, folder = (source, target), mirror.output(out)
        options = prompts.PromptOptions(prefix, source_tag, target_tag)
        return as_address(
            importing.import_model(name, languages, folder, mirror, revision, options).path
        )


def backtranslate(
    model: Location,
    inputs: Location | Iterable[Location],
    out: Location,
    *,
    shard: tuple[int, int] = (0, 1),
    encoding: str = "utf-8",
    glossary: Terms | None = None,
    **search: Any,
) -> str | None:
    """Translates files or globs. Returns the corpus's stem, or None while a shard is missing."""
    if not 0 <= shard[0] < shard[1]:
        raise UserError(f"shard is {shard}; give (I, N) with I from 0 to N-1, as in (0, 4).")
    with _mirrored() as mirror:
        names = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
        done = job.backtranslate(
            mirror.fetch(model),
            list(map(mirror.fetch, names)),
            mirror.output(out),
            search,
            mirror,
            shard=shard,
            encoding=encoding,
            glossary=_fetch_terms(glossary, mirror),
        )
        return as_address(done.folder / "synthetic") if done.is_finished else None


def evaluate(
    translations: Iterable[str],
    references: Iterable[str],
    language: str,
    *,
    other_references: Iterable[Iterable[str]] = (),
    baseline: Iterable[str] | None = None,
    tokenize: str | None = None,
    lowercase: bool = False,
) -> dict[str, Any]:
    """Returns the scores under the keys of `evaluate --json`. A baseline adds `difference`.

    Each of `other_references` has a sentence for every translation, as `references` has.
    """
    from jaxnmt.metrics.evaluation import Scoring, evaluate_texts

    written = [translations] if baseline is None else [baseline, translations]
    texts, right = (
        [list(map(normalize, check_sentences(text))) for text in given]
        for given in (written, [references, *other_references])
    )
    return evaluate_texts(texts, right, Scoring(language, tokenize, lowercase))[-1].to_json()


@contextlib.contextmanager
def _mirrored() -> Iterator[Mirror]:
    with contextlib.closing(Mirror()) as mirror, errors_by_address():
        yield mirror
        mirror.push_or_keep()


def _fetch_terms(glossary: Terms | None, mirror: Mirror) -> Terms | None:
    return mirror.fetch(glossary) if isinstance(glossary, str | os.PathLike) else glossary


def _config(config: Location | Settings, overrides: Settings | None, mirror: Mirror) -> Config:
    settings = config if isinstance(config, Mapping) else schema.read_yaml(mirror.fetch(config))
    return build_config(schema.merge(schema.merge({}, _plain(settings)), _plain(overrides or {})))


def _plain(value: Any) -> Any:
    """As YAML would give it: paths and numbers are text, and None is `null`."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(map(_plain, value))
    return "null" if value is None else str(value)
