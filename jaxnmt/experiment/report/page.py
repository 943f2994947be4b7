"""report.html: one file, with no script and nothing fetched."""

import base64
import random
from pathlib import Path

import jinja2

from jaxnmt.experiment.report.breakdown import most_changed
from jaxnmt.experiment.report.results import Direction, Results
from jaxnmt.rules.checks import REASONS
from jaxnmt.runtime import plots
from jaxnmt.storage.files import write_lines

EXAMPLES = 12


def write_report(path: Path, results: Results, settings: str) -> None:
    """Writes a run's report. `settings` is the text of its config.yaml."""
    write_page(
        path,
        "report/report.html.jinja",
        results=results,
        reasons=REASONS,
        samples=_samples,
        curves=_plot_curves(results),
        settings=settings,
    )


def write_page(path: Path, template: str, **values: object) -> None:
    """Fills a template, with every value escaped, and writes the page."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxnmt.experiment", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["thousands"] = "{:,}".format
    environment.filters["base64"] = lambda picture: base64.b64encode(picture).decode()
    write_lines(path, [environment.get_template(template).render(values)])


def _samples(direction: Direction) -> dict[str, list[int]]:
    """Picks example sentences: at random, the most improved and the most harmed."""
    rows = [row for row, source in enumerate(direction.sources) if source]
    samples = {"drawn at random": sorted(random.Random(1).sample(rows, min(EXAMPLES, len(rows))))}
    if direction.effects:
        before, after = (each.translations for each in direction.systems[-2:])
        changed = most_changed(direction.references, before, after, EXAMPLES // 2)
        samples["most improved in chrF"], samples["most harmed in chrF"] = changed
    return {title: rows for title, rows in samples.items() if rows}


def _plot_curves(results: Results) -> bytes:
    with plots.new_figure(9, 3.2) as figure:
        (row,) = figure.subplots(1, len(results.directions), squeeze=False)
        for axes, direction in zip(row, results.directions, strict=True):
            for name, curve in direction.curves.items():
                axes.plot([x.step for x in curve], [x.bleu for x in curve], ".-", label=name)
            axes.set(title=direction.name, xlabel="step", ylabel="dev BLEU, greedy")
            if direction.curves:
                axes.legend(frameon=False)
        return plots.render(figure, "png")
