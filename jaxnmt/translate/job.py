"""The batch job: text of any size, translated in chunks that any number of processes share.

A chunk depends only on the model, the settings and its lines, and appears whole. So processes
need no coordinator, and a killed one loses only the chunks in progress.
"""

import dataclasses
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from jaxnmt.config.sections import SearchConfig
from jaxnmt.corpus.entries import AlignedFiles, Corpus, rereadable
from jaxnmt.errors import UserError
from jaxnmt.formats.registry import is_document
from jaxnmt.migration import migrate_job
from jaxnmt.model_store import ModelFolder
from jaxnmt.runtime import progress
from jaxnmt.storage.files import blocks, open_output, read_stored_lines, write_lines
from jaxnmt.storage.manifests import (
    MANIFEST,
    RECIPE,
    Json,
    Stage,
    changed_keys,
    json_digest,
    read_manifest,
)
from jaxnmt.storage.mirror import Mirror
from jaxnmt.translate.glossary import Terms, read_glossary
from jaxnmt.translate.preprocess import Block
from jaxnmt.translate.translator import BLOCK_LINES, TranslatedBlock, Translator, search_config

CHUNKS, SCORES, REASONS, SKIPPED = "chunks", "scores.txt", "reasons.txt", "skipped.tsv"
KIND = "back-translation"


@dataclasses.dataclass(frozen=True)
class Job:
    """A job's folder. `languages` are those of the text given and of its translation."""

    folder: Path
    languages: tuple[str, str]
    lines: int
    chunk_lines: int
    search: SearchConfig
    mirror: Mirror

    @classmethod
    def open(cls, folder: Path, mirror: Mirror) -> "Job":
        """Reads a job's recipe. Of a remote job, no chunk is fetched."""
        for name in (RECIPE, MANIFEST):
            mirror.pull(folder / name)
        if not (recipe := Stage(folder, KIND).recipe()):
            raise UserError(f"{folder} holds no back-translation job. Give the job's --out.")
        languages, search = tuple(recipe["languages"]), SearchConfig(**recipe["search"])
        return cls(folder, languages, recipe["lines"], recipe["chunk size"], search, mirror)

    @property
    def chunks(self) -> range:
        """The numbers of all the chunks."""
        return range(-(-self.lines // self.chunk_lines))

    @property
    def is_begun(self) -> bool:
        """Whether any chunk is done."""
        return len(self.missing_chunks()) < len(self.chunks)

    @property
    def is_finished(self) -> bool:
        """Whether the corpus has been assembled."""
        return (self.folder / MANIFEST).exists()

    def missing_chunks(self) -> list[int]:
        """Returns the numbers of the chunks that are still to do."""
        if self.is_finished:
            return []
        done = self.mirror.names_in(self.folder / CHUNKS)
        return [index for index in self.chunks if self.chunk(index).name not in done]

    def chunk(self, index: int) -> Path:
        """Returns a chunk's file."""
        return self.folder / CHUNKS / f"{index:06}.tsv"

    def synthetic(self, language: str) -> Path:
        """Returns one side of the assembled corpus."""
        return self.folder / f"synthetic.{language}"

    def translate(
        self,
        models: Sequence[ModelFolder],
        corpus: Corpus,
        shard: tuple[int, int],
        terms: Terms | None = None,
    ) -> None:
        """Translates the missing chunks of shard I of N. Several models are an ensemble."""
        size = self.chunk_lines
        if not (assigned := {i for i in self.missing_chunks() if i % shard[1] == shard[0]}):
            return
        paths = (model.path for model in models)
        translator = Translator.load(*paths, glossary=terms, **dataclasses.asdict(self.search))
        work = (Block(i * size, lines) for i, lines in self._chunks_of(corpus) if i in assigned)
        total, done = sum(min(size, self.lines - index * size) for index in assigned), 0
        with progress.task("Translating {}-{}".format(*self.languages), total) as update:
            for block in translator.translate_blocks(work):
                write_lines(chunk := self.chunk(block.start // size), _rows(block))
                self.mirror.put(chunk)
                update(done := done + len(block.translations))

    def assemble(self, corpus: Corpus) -> Json:
        """Joins the chunks into files aligned line by line with the input. Returns the counts."""
        self.mirror.pull(self.folder / CHUNKS)
        skipped, flagged = {"blank": 0, "too_long": 0}, 0
        with (
            open_output(self.synthetic(self.languages[0])) as originals,
            open_output(self.synthetic(self.languages[1])) as translations,
            open_output(self.folder / SCORES) as scores,
            open_output(self.folder / REASONS) as reasons,
            open_output(self.folder / SKIPPED) as listed,
        ):
            for index, lines in self._chunks_of(corpus):
                rows = _read_chunk(self.chunk(index), len(lines))
                originals.write("".join(f"{line}\n" for line in lines).encode())
                for number, (score, text, found) in enumerate(rows, index * self.chunk_lines + 1):
                    translations.write(f"{text}\n".encode())
                    scores.write(f"{score if text else 'nan'}\n".encode())
                    reasons.write(f"{found}\n".encode())
                    flagged += bool(found)
                    if not text:
                        skipped[score] += 1
                        listed.write(f"{number}\t{score}\n".encode())
        return {"lines": self.lines, "skipped": skipped, "with_reasons": flagged}

    def _chunks_of(self, corpus: Corpus) -> Iterator[tuple[int, list[str]]]:
        return enumerate(blocks((record.sides[0] for record in corpus), self.chunk_lines))

    def describe(self) -> str:
        """Returns a sentence on how far the job has come."""
        if not self.is_finished:
            missing = self.missing_chunks()
            listed = " ".join(map(str, missing)) or "none; run it again to assemble the corpus"
            done = len(self.chunks) - len(missing)
            return f"{done:,} of {len(self.chunks):,} chunks are done. Missing: {listed}"
        manifest = read_manifest(self.folder / MANIFEST, KIND)
        skipped, (first, second) = manifest["skipped"], map(self.synthetic, self.languages)
        flagged = manifest.get("with_reasons")
        return (
            f"{self.lines:,} lines are in {first} and {second}. {skipped['blank']:,} blank and "
            f"{skipped['too_long']:,} over-long ones have no translation: see {SKIPPED}."
        ) + (f" {flagged:,} need a look: see {REASONS}." if flagged else "")


def job_recipe(
    models: Sequence[ModelFolder], corpus: Corpus, search: SearchConfig, chunk_lines: int
) -> Json:
    """Reads the text through, and returns all that a job's chunks depend on."""
    return {
        "languages": models[0].languages,
        "lines": corpus.check(),
        "input": corpus.fingerprint(),
        "model": " ".join(model.digest() for model in models),
        "dictionary": models[0].dictionary_content(search),
        "search": dataclasses.asdict(search),
        "chunk size": chunk_lines,
    }


def backtranslate(
    model_path: Path,
    inputs: Sequence[Path],
    folder: Path,
    search_changes: Mapping[str, object],
    mirror: Mirror,
    *,
    shard: tuple[int, int] = (0, 1),
    encoding: str = "utf-8",
    chunk_lines: int = BLOCK_LINES,
    glossary: Terms | None = None,
) -> Job:
    """Does the missing chunks of shard I of N, and assembles the corpus if no other is missing."""
    model = ModelFolder.open(model_path)
    search = search_config(model, **search_changes)
    terms = None if glossary is None else read_glossary(glossary, model.languages, encoding).terms
    with tempfile.TemporaryDirectory(prefix="jaxnmt-") as spool:
        paths = [path for pattern in inputs for path in rereadable(pattern, Path(spool))]
        for path in filter(is_document, paths):
            raise UserError(f"{path} is a document, and a job takes lines. Use `jaxnmt translate`.")
        corpus = Corpus(tuple(AlignedFiles((path,), encoding) for path in paths))
        stage = Stage(folder, KIND)
        recipe = job_recipe([model], corpus, search, chunk_lines)
        _begin(stage, recipe | {"glossary": json_digest(terms) if terms else None}, mirror)
        job = Job.open(folder, mirror)
        job.translate([model], corpus, shard, terms)
        if not job.is_finished and not job.missing_chunks():
            stage.finish(job.assemble(corpus))
    return job


def _begin(stage: Stage, recipe: Json, mirror: Mirror) -> None:
    """Claims a new folder, or refuses one that was begun with another recipe."""
    folder = stage.folder
    mirror.pull(folder / RECIPE)
    migrate_job(stage)
    if stored := stage.recipe():
        # A setting that is newer than the job keeps its old behaviour, and is no change.
        newer = stored.get("newer keys", ())
        if not (changed := [key for key in changed_keys(stored, recipe) if key not in newer]):
            return
        # A first batch size may have run out of memory.
        if changed != ["search.batch_size"] or Job.open(folder, mirror).is_begun:
            raise UserError(
                f"{folder} was made with a different {', '.join(changed)}. Go back to what it "
                "was made with, use another --out, or delete that folder to make it afresh."
            )
    elif others := [x for x in mirror.names_in(folder) if x[0] != "." and x != RECIPE]:
        raise UserError(
            f"{folder} holds files that jaxnmt did not write, such as {min(others)}. "
            "Use a new or empty folder for --out."
        )
    stage.begin(recipe)
    mirror.put(folder / RECIPE)


def _rows(block: TranslatedBlock) -> Iterator[str]:
    """Yields a chunk's rows. A truncated line gets no translation, which would be a false pair."""
    too_long = set(block.truncated_rows)
    for row, ((text, score, _, reasons),) in enumerate(block.translations):
        if row in too_long:
            yield "too_long\t"
        else:
            yield f"{score:.4f}\t{text}\t{' '.join(reasons)}" if text else "blank\t"


def _read_chunk(path: Path, lines: int) -> list[tuple[str, str, str]]:
    """Returns each row's score, translation and reasons. The last cell may be absent."""
    try:
        cells = (row.split("\t") for row in read_stored_lines(path))
        rows = [(score, text, " ".join(reasons)) for score, text, *reasons in cells]
    except ValueError:
        rows = []
    if len(rows) != lines:
        raise UserError(f"{path} is damaged. Delete it, and run the same command again.")
    return rows
