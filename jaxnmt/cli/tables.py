"""Results as tables on standard output."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import rich.box
import rich.console
import rich.table
import rich.text

from jaxnmt.experiment.report.page import Table

if TYPE_CHECKING:
    from jaxnmt.metrics.evaluation import Evaluation


def print_all(blocks: Iterable[Table | str]) -> None:
    """Prints tables and lines of text."""
    for block in blocks:
        if isinstance(block, str):
            print(block)
            continue
        table = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for index, heading in enumerate(block.headings):
            justify: rich.console.JustifyMethod = "right" if index in block.numbers else "left"
            table.add_column(rich.text.Text(heading), justify=justify)
        for row in block.rows:
            table.add_row(*map(rich.text.Text, row))  # As Text, a name is never taken for markup.
        rich.console.Console(width=10_000).print(table)  # No cell is cut to fit.
        print()


def print_evaluations(named: Sequence[tuple[str, "Evaluation"]]) -> None:
    """Prints each file's scores, their signatures, and each later file's test against the first."""
    scores, rare_words = [], []
    for name, each in named:
        values = each.scores.bleu, each.scores.chrf, *each.scores.bleu_n
        scores.append([name, *(f"{x:.2f}" for x in values)])
        if each.rare_words:
            rare_words.append([name, *(f"{x:.2f}" for x in dataclasses.astuple(each.rare_words))])
    headings = ["file", "BLEU", "chrF", "BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4"]
    print_all([Table.of_numbers(headings, scores)])
    if rare_words:
        print_all([Table.of_numbers(["file", "chrF3", "F1 all", "F1 rare", "F1 OOV"], rare_words)])
    first_name, first = named[0]
    print(f"BLEU: {first.scores.signature}\nchrF: {first.scores.chrf_signature}")
    for name, each in named[1:]:
        print(f"{name} against {first_name}: {each.difference}")
