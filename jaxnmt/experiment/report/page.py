"""report.html: one file, with no script and nothing fetched."""

import base64
import dataclasses
import random
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Literal

from jaxnmt.storage.files import write_lines

EXAMPLES = 12


@dataclasses.dataclass
class Table:
    """Cells of text. `numbers` are the columns to align right, and `languages` each column's."""

    headings: list[str]
    rows: list[list[str]]
    numbers: Container[int]
    languages: Sequence[str] = ()

    @classmethod
    def of_numbers(cls, headings: list[str], rows: list[list[str]], labels: int = 1) -> "Table":
        """Returns a table in which every column after the `labels` holds numbers."""
        return cls(headings, rows, range(labels, len(headings)))


@dataclasses.dataclass
class Page:
    """Blocks in order, whose every value is escaped. `inputs` is a hash of what it describes."""

    title: str
    heading: str
    inputs: str = ""
    blocks: list[tuple[str, object]] = dataclasses.field(default_factory=list)

    def add(
        self, kind: Literal["heading", "text", "caveat", "signature", "settings"], *texts: str
    ) -> None:
        """Adds a block of one kind for each text."""
        self.blocks += [(kind, text) for text in texts]

    def add_table(self, table: Table) -> None:
        """Adds a table."""
        self.blocks.append(("table", table))

    def add_image(self, description: str, png: bytes) -> None:
        """Adds a picture, inside the page."""
        self.blocks.append(("image", (description, base64.b64encode(png).decode())))

    def write(self, path: Path) -> None:
        """Writes the page as HTML."""
        import jinja2

        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "."),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        write_lines(path, [environment.get_template("page.html.jinja").render(page=self)])


def sample(rows: Sequence[int]) -> list[int]:
    """Returns a few of the rows, drawn at random and always the same, in order."""
    return sorted(random.Random(1).sample(rows, min(EXAMPLES, len(rows))))
