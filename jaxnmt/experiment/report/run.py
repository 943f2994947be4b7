"""A run's report, and the summary that the command prints."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from jaxnmt.data.prepare import DROPPED, Statistics
from jaxnmt.experiment.report.page import EXAMPLES, Page, Table, sample
from jaxnmt.experiment.report.results import (
    Rows,
    bleu_of_parts,
    corpora,
    overlap,
    read_domains,
    run_results,
)
from jaxnmt.experiment.run_folder import RunFolder
from jaxnmt.experiment.steps.base import Step
from jaxnmt.experiment.steps.training import Training
from jaxnmt.experiment.steps.translating import TranslateSet, score_tests
from jaxnmt.experiment.systems import BASELINE, Direction, Experiment
from jaxnmt.metrics.evaluation import Evaluation
from jaxnmt.metrics.scores import sentence_chrf
from jaxnmt.rules.checks import REASONS
from jaxnmt.runtime import plots
from jaxnmt.storage.files import as_address
from jaxnmt.storage.manifests import Json, json_digest, write_manifest

LENGTH_EDGES = (0, 5, 10, 20, 40)
_ABOUT_SCORES = (
    "The look-up has no model, and gives the translation of the nearest training sentence. "
    "The baseline learns from real pairs alone, and the augmented system from real and synthetic "
    "pairs. Where there is a row for a starting model, both come from it. A system that continues "
    "another counts only the steps that it added. BLEU-n counts n-grams up to n, with the brevity "
    "penalty; BLEU-4 is BLEU. Intervals and p come from a paired bootstrap over sentences, which "
    "does not cover the luck of the training seed."
)


def read_results(folder: RunFolder) -> Json:
    """Returns what a run's or a comparison's results.json holds."""
    return json.loads(folder.results.read_bytes())


def write_run_report(
    experiment: Experiment, directions: Sequence[Direction], done: Sequence[Step], generated: bool
) -> None:
    """Writes results.json and report.html, unless they describe this work already."""
    folder, languages = experiment.paths.rest, experiment.config.languages
    settings, domains = folder.record.read_text("utf-8"), read_domains(experiment)
    inputs = json_digest([settings, domains, generated])
    # Any new work has deleted both files. So only the settings and the labels can have changed.
    if folder.results.exists() and folder.report.exists():
        if inputs.encode() in folder.report.read_bytes():
            return
        folder.report.unlink()
    scored = [(each, score_tests(list(each.tests.values()))) for each in directions]
    results = run_results(experiment, scored, domains, done, generated)
    write_manifest(folder.results, "results", results, crc=False)

    page = Page("–".join(languages), f"Back-translation for {'–'.join(languages)}", inputs)
    page.add("caveat", *results["caveats"])
    page.add("text", *_verdicts(results))
    page.add("heading", "What to use, and what to try next")
    for best in results["best"]:
        page.add("text", " ".join(_recommendation(best, Path())))
    _add_scores(page, results)
    page.add("heading", "Learning curves")
    curves = _plot_curves(experiment, directions, [x for x in done if isinstance(x, Training)])
    page.add_image("Dev BLEU against training steps, for each system", curves)
    for direction, evaluations in scored:
        name = experiment.direction(direction.target)
        page.add("heading", f"BLEU on parts of {results['scored_on']}, {name}")
        _add_parts(page, direction, evaluations, domains)
    page.add("heading", "Corpora")
    page.add("text", "Words are counted between spaces, so in Korean they are eojeol.")
    table, dropped = corpora_table(results["corpora"], languages)
    page.add_table(table)
    page.add("text", *dropped)
    for text in experiment.texts.values():
        page.add("text", *(text.result.coverage.describe() if text.result.coverage else ()))
    for direction in directions:
        _add_sentences(page, direction)
    page.add("settings", settings)
    page.write(folder.report)


def summarize_run(results: Json, languages: Sequence[str], out: Path) -> Iterator[Table | str]:
    """Yields the tables and lines that `run` ends with."""
    table, dropped = corpora_table(results["corpora"], languages)
    yield table
    yield from dropped
    headings = ["direction", "system", "BLEU", "chrF", "BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4"]
    rows = [
        [x["direction"], x["name"], *_decimals(x["bleu"], x["chrf"], *x["bleu_n"])]
        for x in _score_rows(results)
    ]
    yield Table.of_numbers(headings, rows, labels=2)
    yield from (*_signatures(results), "", *results["caveats"], *_verdicts(results), "")
    for best in results["best"]:
        choice, rules, advice = _recommendation(best, out)
        yield from (choice, f"  {rules}", f"  {advice}")


def summarize_data(experiment: Experiment) -> Iterator[Table | str]:
    """Yields the table and the lines that `prepare` ends with."""
    table, dropped = corpora_table(corpora(experiment.data), experiment.config.languages)
    yield table
    yield from dropped
    for text in experiment.texts.values():
        yield from text.result.coverage.describe() if text.result.coverage else ()
    if experiment.config.data.test:
        yield from overlap([experiment], [])["caveats"]
    for path in (step.stage.folder / DROPPED for step in experiment.data):
        if path.exists() and path.stat().st_size:
            yield f"Dropped lines are listed in {as_address(path)}"
    prepared = experiment.pairs.result
    sizes = (f"{len(x.load().vocabulary):,} {name}" for name, x in prepared.segmenters.items())
    cause = f"{prepared.merges:,} merges give" if prepared.merges else "The vocabularies have"
    yield f"{cause} {' and '.join(sizes)} subword tokens."
    for target, start in experiment.starts.items():
        name = experiment.direction(target)
        yield f"{name} trains with the vocabulary of {as_address(start.path)} instead."


def corpora_table(counts: Sequence[Json], languages: Sequence[str]) -> tuple[Table, list[str]]:
    """Returns each corpus's counts of sentences and words, and lines on what cleaning dropped."""
    counted = [Statistics(**each) for each in counts]
    headings = ["corpus", "sentences", *(f"{x} words (per sentence)" for x in languages)]
    rows = [[x.name, f"{x.lines:,}", *map(x.describe_words, languages)] for x in counted]
    dropped = [f"Dropped from {x.name}: {x.describe_dropped()}." for x in counted if x.dropped]
    return Table.of_numbers(headings, rows), dropped


def _score_rows(results: Json) -> Iterator[Json]:
    """Yields each direction's look-up, and then its systems."""
    for look_up in results["look_up"]:
        yield look_up
        yield from (x for x in results["systems"] if x["direction"] == look_up["direction"])


def _decimals(*values: float) -> list[str]:
    return [f"{value:.2f}" for value in values]


def _signatures(results: Json) -> Iterator[str]:
    for name, system in {each["direction"]: each for each in results["systems"]}.items():
        yield f"{name} BLEU: {system['signature']}"
        yield f"{name} chrF: {system['chrf_signature']}"


def _verdicts(results: Json) -> Iterator[str]:
    """Yields a sentence for each direction and method, that says whether it helped."""
    for name in (best["direction"] for best in results["best"]):
        said = [x["verdict"] for x in results["comparisons"] if x["direction"] == name]
        yield from said[::-1] or [
            f"{name}: only the {BASELINE} was trained, as data.monolingual is empty."
        ]


def _recommendation(best: Json, out: Path) -> tuple[str, str, str]:
    """Returns which model to use and why, what the text rules do to it, and what to try next."""
    scores = ", ".join(f"{name} {bleu:.2f}" for name, bleu in best["dev_bleu"].items())
    reason = f" (dev BLEU: {scores})" if len(best["dev_bleu"]) > 1 else ""
    model, rules = as_address(out / best["model"]), "The text rules are off."
    if (raw := best["raw_dev_bleu"]) is not None:
        bleu = best["dev_bleu"][best["system"]]
        rules = f"Dev BLEU is {bleu:.2f} with the text rules, and {raw:.2f} without."
        if round(bleu, 2) < round(raw, 2):
            rules = f"The text rules lose here. {rules} Compare translate with translate --raw."
    choice = f"For {best['direction']}, use {model}, a copy of {best['system']}{reason}."
    return choice, rules, f"Next: {best['advice']}"


def _add_scores(page: Page, results: Json) -> None:
    """Adds the table of systems, and for each direction the lines that need a person."""
    headings = ["Direction", "System", "BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4", "chrF"]
    rows = []
    for x in _score_rows(results):
        name = f"{x['name']}, from {x['continues']}" if x.get("continues") else x["name"]
        steps = [f"{x[key]:,}" if x.get(key) is not None else "" for key in ("best_step", "steps")]
        epochs = f"{x['synthetic_epochs']:.2f}" if x.get("synthetic_epochs") else ""
        rows.append([x["direction"], name, *_decimals(*x["bleu_n"], x["chrf"]), *steps, epochs])
    page.add("heading", f"Scores on {results['scored_on']}")
    page.add("text", _ABOUT_SCORES)
    page.add_table(Table.of_numbers([*headings, "Best step", "Steps", "Synthetic epochs"], rows, 2))
    page.add("signature", *_signatures(results))
    for direction in (best["direction"] for best in results["best"]):
        systems = (x for x in results["systems"] if x["direction"] == direction)
        if reviews := {x["name"].capitalize(): x["review"] for x in systems if x["review"]}:
            rows = [
                [
                    f"{reason}: {meaning}",
                    *(f"{x['reasons'].get(reason, 0):,}" for x in reviews.values()),
                ]
                for reason, meaning in REASONS.items()
            ]
            rows.append(["Any of them", *(f"{x['listed']:,}" for x in reviews.values())])
            page.add("heading", f"Lines of {results['scored_on']} that need a person, {direction}")
            page.add_table(Table.of_numbers(["Reason", *reviews], rows))


def _add_parts(
    page: Page, direction: Direction, evaluations: Sequence[Evaluation], domains: Rows
) -> None:
    """Adds each system's BLEU by the source's number of words, and by domain."""
    words = np.array([len(line.split()) for line in direction.tests[BASELINE].sources])
    bands = {f"{a + 1} to {b}": (a < words) & (words <= b) for a, b in pairwise(LENGTH_EDGES)}
    bands[f"over {LENGTH_EDGES[-1]}"] = words > LENGTH_EDGES[-1]
    lengths = {name: np.flatnonzero(x).tolist() for name, x in bands.items() if x.any()}
    for heading, parts in (("Source words", lengths), ("Domain", domains)):
        scores = [bleu_of_parts(parts, each) for each in evaluations]
        rows = [[x, f"{len(parts[x]):,}", *(f"{bleu[x]:.1f}" for bleu in scores)] for x in parts]
        if rows:
            headings = [heading, "Sentences", *map(str.capitalize, direction.tests)]
            page.add_table(Table.of_numbers(headings, rows))


def _add_sentences(page: Page, direction: Direction) -> None:
    """Adds example sentences: at random, and those that the last system changed most."""
    first = direction.tests[BASELINE]
    (source, target), sources = first.languages, first.sources
    references = first.pairs.result.held_out(first.held_out, target)
    texts = [test.result.lines for test in direction.tests.values()]
    samples = {"drawn at random": sample([row for row, line in enumerate(sources) if line])}
    if len(texts) > 1:
        before, after = (np.array(list(map(sentence_chrf, x, references))) for x in texts[-2:])
        order = (after - before).argsort(kind="stable").tolist()
        samples["most improved in chrF"] = [x for x in order[::-1] if after[x] > before[x]][
            : EXAMPLES // 2
        ]
        samples["most harmed in chrF"] = [x for x in order if after[x] < before[x]][: EXAMPLES // 2]
    for title, chosen in samples.items():
        if chosen:
            page.add("heading", f"Sentences {title}, {source}-{target}")
            page.add_table(sentences_table(direction.tests, chosen))


def sentences_table(tests: Mapping[str, TranslateSet], chosen: Sequence[int]) -> Table:
    """Returns these rows of a set: the source, the reference, and each named translation."""
    first = next(iter(tests.values()))
    source, target = first.languages
    texts = [first.sources, first.pairs.result.held_out(first.held_out, target)]
    texts += [test.result.lines for test in tests.values()]
    rows = [[str(row + 1), *(text[row] for text in texts)] for row in chosen]
    headings = ["Line", "Source", "Reference", *map(str.capitalize, tests)]
    return Table(headings, rows, [0], ["", source, *[target] * (1 + len(tests))])


def _plot_curves(
    experiment: Experiment, directions: Sequence[Direction], systems: Sequence[Training]
) -> bytes:
    with plots.new_figure(9, 3.2) as figure:
        (row,) = figure.subplots(1, len(directions), squeeze=False)
        for axes, direction in zip(row, directions, strict=True):
            trained = [each for each in systems if each.languages[1] == direction.target]
            for system in trained:
                axes.plot(*zip(*curve(system), strict=True), ".-", label=system.name)
            name = experiment.direction(direction.target)
            axes.set(title=name, xlabel="step", ylabel="dev BLEU, greedy")
            if trained:
                axes.legend(frameon=False)
        return plots.render(figure, "png")


def curve(system: Training) -> list[tuple[int, float]]:
    """Returns a system's dev BLEU by step, counting the steps of the systems that it continues."""
    validations, before = system.result.history.validations, 0
    while earlier := system.fine_tunes or system.continues:
        system, before = earlier, before + earlier.result.history.best.step
    return [(before + each.step, each.bleu) for each in validations]
