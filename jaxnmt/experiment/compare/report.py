"""A comparison's files: results.json, the plot of F1 against rank, and report.html."""

import dataclasses
import random
from itertools import cycle, pairwise
from typing import Any

import numpy as np

from jaxnmt.experiment.compare.results import Comparison, Judge, Output
from jaxnmt.experiment.report.page import EXAMPLES, write_page
from jaxnmt.experiment.run_folder import RunFolder
from jaxnmt.metrics.rare_words import UNSEEN
from jaxnmt.runtime import plots
from jaxnmt.storage.files import open_output
from jaxnmt.storage.manifests import write_manifest

BANDS = 9
KIND = "comparison"


def write_comparison(folder: RunFolder, comparison: Comparison) -> None:
    """Writes results.json, the plot and report.html."""
    write_manifest(folder.results, KIND, _as_json(comparison))
    picture = _plot_f1(comparison)
    with open_output(folder.plot) as stream:
        stream.write(picture)
    write_page(
        folder.report,
        "compare/report.html.jinja",
        comparison=comparison,
        plot=picture,
        examples=_rare_examples(comparison.judge),
    )


def _as_json(comparison: Comparison) -> dict[str, Any]:
    def scores(name: str, kind: str, output: Output | None) -> dict[str, Any] | None:
        difference = comparison.differences.get((name, kind))
        if output is None:
            return None
        return {
            **dataclasses.asdict(output.scores),
            **dataclasses.asdict(output.rare_words),
            "difference": difference and dataclasses.asdict(difference),
        }

    keys = "name", "dev_bleu", "steps", "converged", "continues", "members"
    variants = [
        {key: getattr(each, key) for key in keys}
        | {kind: scores(each.name, kind, getattr(each, kind)) for kind in ("single", "ensemble")}
        for each in comparison.variants
    ]
    return {
        "scored_on": comparison.judge.scored_on,
        "test_lines_in_dev": comparison.test_lines_in_dev,
        "rare_rank": comparison.judge.rare_rank,
        "segmentations": [dataclasses.asdict(each) for each in comparison.segmentations],
        "variants": variants,
    }


def _plot_f1(comparison: Comparison) -> bytes:
    """Bands of ranks are equally wide on a log scale. Unseen words stand apart, on the right."""
    judge = comparison.judge
    last = max(len(judge.ranks), 10)
    edges = np.unique([0, *np.geomspace(10, last, BANDS).round()])
    wanted = comparison.variants[0].single.counts
    bands = [(a + 1, b) for a, b in pairwise(edges) if wanted.between(a + 1, b).wanted.any()]
    with plots.new_figure(7.5, 4.2) as figure:
        axes = figure.subplots()
        lines = []
        for variant, marker in zip(comparison.variants, cycle("os^vDX"), strict=False):
            counts = variant.strongest.counts
            scores = [counts.between(*band).f1 for band in bands]
            lines += axes.plot([np.sqrt(a * b) for a, b in bands], scores, marker=marker, ms=4)
            unseen = counts.between(UNSEEN, UNSEEN).f1
            axes.plot(3 * last, unseen, marker=marker, color=lines[-1].get_color(), clip_on=False)
        if judge.rare_rank < last:
            axes.axvline(max(judge.rare_rank, 1), color="grey", linestyle=":")
        ticks = [10**n for n in range(len(str(last)))]
        axes.set(xscale="log", ylim=(0, 100), ylabel="unigram F1")
        axes.set_xticks([*ticks, 3 * last], [*(f"{n:,}" for n in ticks), "unseen"])
        axes.minorticks_off()
        axes.set_xlabel(f"frequency rank in the {judge.languages[1]} training text")
        axes.legend(lines, [each.name for each in comparison.variants], frameon=False)
        return plots.render(figure, "png")


def _rare_examples(judge: Judge) -> list[tuple[int, list[str]]]:
    """Picks, at random, rows whose reference has rare words. Returns each with those words."""
    rows = [
        (row, rare)
        for row, words in enumerate(judge.scorer.reference_words)
        if (rare := [x for x in words if judge.ranks.get(x, UNSEEN) > judge.rare_rank])
    ]
    return sorted(random.Random(1).sample(rows, min(EXAMPLES, len(rows))))
