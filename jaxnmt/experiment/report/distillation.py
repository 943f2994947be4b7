"""The results and the report of `distill`: teacher and student side by side."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from jaxnmt.experiment.report.page import Page, Table, sample
from jaxnmt.experiment.report.results import corpora, overlap
from jaxnmt.experiment.report.run import corpora_table, sentences_table
from jaxnmt.experiment.steps.base import Step
from jaxnmt.experiment.steps.training import Training
from jaxnmt.experiment.steps.translating import TranslateSet, score_tests
from jaxnmt.experiment.systems import Experiment
from jaxnmt.metrics.significance import paired_bootstrap
from jaxnmt.storage.files import as_address
from jaxnmt.storage.manifests import Json, write_manifest

TEACHER, STUDENT = "teacher", "student"
_ABOUT_SPEED = (
    "Both translate the whole set from text to text, with the same search, after compiling. Each "
    "is timed once, on the machine that tested it."
)


def write_distillation(
    run: Experiment, tests: Mapping[str, TranslateSet], student: Training, done: Sequence[Step]
) -> None:
    """Writes results.json and report.html. `tests` are the teacher's and the student's."""
    folder, direction = run.paths.rest, "-".join(student.languages)
    evaluations, systems = score_tests(list(tests.values())), []
    for (name, test), found in zip(tests.items(), evaluations, strict=True):
        assert test.result.seconds
        files = (file for model in test.models for file in model.files if file.exists())
        cost = {
            "sentences_per_second": len(test.sources) / test.result.seconds,
            "megabytes": sum(file.stat().st_size for file in files) / 1e6,
        }
        systems.append({"name": name, "direction": direction, **vars(found.scores), **cost})
    difference = paired_bootstrap(evaluations[0].statistics, evaluations[1].statistics)
    speed = systems[1]["sentences_per_second"] / systems[0]["sentences_per_second"]
    verdict = f"{direction}: the student is {speed:.1f} times as fast as its teacher, {difference}."
    results: Json = overlap([run], done) | {
        "systems": systems,
        "difference": vars(difference),
        "verdict": verdict,
        "model": f"models/{student.title}",
        "corpora": corpora(done),
    }
    if not student.has_converged:
        results["caveats"].append("Training ended at training.steps, and more steps could help.")
    write_manifest(folder.results, "distillation", results, crc=False)

    page = Page(f"a student for {direction}", f"A student for {direction}")
    page.add("caveat", *results["caveats"])
    page.add("text", verdict, f"It is {results['model']}.")
    page.add("heading", f"Scores on {results['scored_on']}")
    page.add_table(_scores(results))
    page.add("text", _ABOUT_SPEED)
    page.add("signature", *_signatures(results))
    page.add("heading", "Corpora")
    table, dropped = corpora_table(results["corpora"], run.config.languages)
    page.add_table(table)
    page.add("text", *dropped)
    page.add("heading", "Sentences drawn at random")
    chosen = sample([row for row, line in enumerate(tests[TEACHER].sources) if line])
    page.add_table(sentences_table(tests, chosen))
    page.add("settings", folder.record.read_text("utf-8"))
    page.write(folder.report)


def summarize_distillation(
    results: Json, languages: Sequence[str], out: Path
) -> Iterator[Table | str]:
    """Yields the tables and lines that `distill` ends with."""
    table, dropped = corpora_table(results["corpora"], languages)
    yield table
    yield from dropped
    yield _scores(results)
    yield from (*_signatures(results), "", *results["caveats"])
    yield from (results["verdict"], f"It is {as_address(out / results['model'])}")


def _scores(results: Json) -> Table:
    formats = {"bleu": ".2f", "chrf": ".2f", "sentences_per_second": ",.1f", "megabytes": ",.1f"}
    rows = [
        [system["name"], *(format(system[key], spec) for key, spec in formats.items())]
        for system in results["systems"]
    ]
    return Table.of_numbers(["system", "BLEU", "chrF", "sentences/s", "MB on disk"], rows)


def _signatures(results: Json) -> tuple[str, str]:
    system = results["systems"][0]
    return f"BLEU: {system['signature']}", f"chrF: {system['chrf_signature']}"
