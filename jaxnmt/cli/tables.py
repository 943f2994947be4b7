"""Results as tables on standard output."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from jaxnmt.storage.files import as_address

if TYPE_CHECKING:
    from jaxnmt.data.prepare import Statistics
    from jaxnmt.experiment.compare.results import Comparison
    from jaxnmt.experiment.report.results import Results
    from jaxnmt.metrics.rare_words import RareWordScores
    from jaxnmt.metrics.scores import Scores

_SCORE_HEADINGS = ("BLEU", "chrF", "BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4")


def print_corpora(corpora: Sequence["Statistics"], languages: Sequence[str]) -> None:
    """Prints each corpus's counts of sentences and words, and what cleaning dropped."""
    headings = ["corpus", "sentences", *(f"{x} words (per sentence)" for x in languages)]
    rows = [[x.name, f"{x.lines:,}", *map(x.describe_words, languages)] for x in corpora]
    _print_table(headings, rows, labels=1)
    for corpus in corpora:
        if corpus.dropped:
            print(f"Dropped from {corpus.name}: {corpus.describe_dropped()}.")


def print_scores(headings: Sequence[str], rows: Iterable[tuple[Sequence[str], "Scores"]]) -> None:
    """Prints a table of BLEU and chrF, with each row's labels under `headings`."""
    cells = [[*labels, *(f"{x:.2f}" for x in (s.bleu, s.chrf, *s.bleu_n))] for labels, s in rows]
    _print_table([*headings, *_SCORE_HEADINGS], cells, labels=len(headings))


def print_rare_words(rows: Iterable[tuple[str, "RareWordScores"]]) -> None:
    """Prints each file's chrF3, and its F1 on all, rare and out-of-vocabulary words."""
    cells = [[label, *(f"{x:.2f}" for x in dataclasses.astuple(s))] for label, s in rows]
    _print_table(["file", "chrF3", "F1 all", "F1 rare", "F1 OOV"], cells, labels=1)


def print_comparison(comparison: "Comparison") -> None:
    """Prints a comparison's tables, and then its caveats."""
    for table in comparison.tables:
        print(f"{table.title}\n")
        _print_table(table.headings, table.rows, labels=1)
    for caveat in comparison.caveats:
        print(caveat)


def print_signatures(scores: "Scores", prefix: str = "") -> None:
    """Prints the signatures that reproduce the BLEU and chrF scores."""
    print(f"{prefix}BLEU: {scores.signature}\n{prefix}chrF: {scores.chrf_signature}")


def print_results(results: "Results") -> None:
    """Prints a run's scores, their signatures, the verdicts and caveats, and what to use."""
    rows = [((d.name, s.name), s.scores) for d in results.directions for s in d.systems]
    print_scores(["direction", "system"], rows)
    for direction in results.directions:
        print_signatures(direction.systems[0].scores, f"{direction.name} ")
    verdicts = (verdict for each in results.directions for verdict in each.verdicts)
    print("", *verdicts, *results.caveats, "", sep="\n")
    for each in results.directions:
        print(f"For {each.name}, use {as_address(each.choice.path)}, {each.reason}.")
        print(f"  {each.rules_verdict}")
        print(f"  Next: {each.advice}")


def _print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], labels: int) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="left" if index < labels else "right")
    for row in rows:
        table.add_row(*map(Text, row))  # As Text, a file's name is never taken for markup.
    Console(width=10_000).print(table)  # No cell is cut to fit.
    print()
