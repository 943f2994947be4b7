"""report.html: one file, with no script and nothing fetched."""

import random
from pathlib import Path

import jinja2

from jaxnmt.experiment.results import Direction, Results
from jaxnmt.files import write_lines

EXAMPLES = 12


def write_report(path: Path, results: Results) -> None:
    write_page(path, "report.html.jinja", results=results, examples=_examples)


def write_page(path: Path, template: str, **values: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxnmt.experiment", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["thousands"] = "{:,}".format
    write_lines(path, [environment.get_template(template).render(values)])


def _examples(direction: Direction) -> list[int]:
    """Drawn at random, so that they flatter no system."""
    rows = [row for row, source in enumerate(direction.sources) if source]
    return sorted(random.Random(1).sample(rows, min(EXAMPLES, len(rows))))
