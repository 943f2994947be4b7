"""A comparison's results.json and report, and the summary that the command prints."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, pairwise
from typing import NamedTuple

import numpy as np

from jaxnmt.errors import UserError
from jaxnmt.experiment.report.page import Page, Table, sample
from jaxnmt.experiment.report.results import describe_losses, overlap
from jaxnmt.experiment.run_folder import RunFolder
from jaxnmt.experiment.steps.base import Step
from jaxnmt.experiment.steps.training import Training
from jaxnmt.experiment.steps.translating import LookUp, TranslateSet, score_tests
from jaxnmt.experiment.systems import LOOK_UP, Experiment
from jaxnmt.metrics.evaluation import Evaluation, Scoring, against_first
from jaxnmt.metrics.rare_words import UNSEEN, WordCounts, word_ranks
from jaxnmt.metrics.significance import Difference
from jaxnmt.runtime import plots
from jaxnmt.storage.files import open_output
from jaxnmt.storage.manifests import Json, write_manifest
from jaxnmt.tokenize.segmenter import Segmenter

BANDS = 9
_TITLES = {"single": "The best model on dev", "ensemble": "An ensemble of the last checkpoints"}
_ABOUT_SCORES = (
    "F1 is the clipped unigram F1. A word is rare if it is outside the {:,} most frequent of the "
    "training text, and OOV if it is not in that text at all. Intervals and p come from a paired "
    "bootstrap over sentences, which does not cover the luck of the training seed. Dev BLEU is "
    "that of greedy search with no dictionary."
)
_ABOUT_PLOT = (
    "This and the sentences below are the ensembles', where there are any. Rare words begin at the "
    "dotted line."
)


class Variant(NamedTuple):
    """A variant's run that is `best` on dev, and its `tests`: `single`, and any `ensemble`."""

    best: Training
    converged: bool
    members: int
    tests: dict[str, TranslateSet]


def check_test_sets(experiments: Mapping[str, Experiment]) -> None:
    """Refuses variants whose cleaning has drawn different sets to score."""
    config = next(iter(experiments.values())).config
    place = config.data.scored_on, config.target
    drawn = {name: each.pairs.result.held_out(*place) for name, each in experiments.items()}
    for name, lines in drawn.items():
        if lines != next(iter(drawn.values())):
            raise UserError(f"{name} draws another test set. Give data.test as files.")


def write_comparison(
    folder: RunFolder,
    variants: Mapping[str, Variant],
    look_up: LookUp,
    experiments: Mapping[str, Experiment],
    done: Sequence[Step],
    rare_rank: int,
) -> None:
    """Writes results.json, the plot and report.html. `experiments` are each variant's first run."""
    trained = [experiments[name] for name in variants]
    # All are scored as the variant is of whose training text cleaning has cut the least.
    widest = max(trained, key=lambda each: len(each.pairs.result.shards))
    (source, target), prepared = widest.config.languages, widest.pairs.result
    references = prepared.held_out(widest.config.data.scored_on, target)
    scoring = Scoring.for_model(prepared.tokenizers[target], rare_rank)
    scorer = scoring.scorer(references)
    undo = prepared.segmenters[target].load().undo
    ranks = word_ranks(scorer.words(map(undo, prepared.shards.lines(target))))
    scored = _score(variants, scoring, ranks)

    results: Json = overlap(trained, done) | {
        "rare_rank": rare_rank,
        "segmentations": [{"name": name, **_count_units(x)} for name, x in experiments.items()],
        "variants": [{"name": name, **_described(x, scored[name])} for name, x in variants.items()],
    }
    if cut_short := ", ".join(name for name, each in variants.items() if not each.converged):
        caveat = f"Training ended at training.steps for {cut_short}, and more steps could change"
        results["caveats"].insert(0, f"{caveat} the comparison.")
    floor = {"name": LOOK_UP, "direction": f"{source}-{target}", **vars(look_up.scores())}
    bleu = {name: each["single"].scores.bleu for name, each in scored.items()}
    results |= {"look_up": [floor], "caveats": describe_losses(floor, bleu) + results["caveats"]}
    write_manifest(folder.results, "comparison", results, crc=False)
    strongest = {name: [*each.values()][-1].words for name, each in scored.items()}
    plot = _plot_f1({name: x for name, x in strongest.items() if x}, len(ranks), rare_rank, target)
    with open_output(folder.plot) as stream:
        stream.write(plot)

    page = Page(f"{source}→{target}", f"Variants for {source}→{target}")
    page.add("caveat", *results["caveats"])
    page.add("text", _ABOUT_SCORES.format(rare_rank))
    page.add("signature", f"BLEU: {results['variants'][0]['single']['signature']}")
    for title, table in comparison_tables(results, target):
        page.add("heading", title)
        page.add_table(table)
    page.add("heading", "F1 against frequency rank")
    page.add("text", _ABOUT_PLOT)
    page.add_image("Unigram F1 against frequency rank, for each variant", plot)
    rare = [
        [x for x in line if ranks.get(x, UNSEEN) > rare_rank] for line in scorer.reference_words
    ]
    _add_sentences(page, variants, references, rare)
    page.write(folder.report)


def _score(
    variants: Mapping[str, Variant], scoring: Scoring, ranks: Mapping[str, int]
) -> dict[str, dict[str, Evaluation]]:
    """Returns each variant's scores by kind, with their difference from the first variant's."""
    scored: dict[str, dict[str, Evaluation]] = {name: {} for name in variants}
    for kind in _TITLES:
        if tests := {name: x.tests[kind] for name, x in variants.items() if kind in x.tests}:
            found = score_tests(list(tests.values()), scoring, ranks)
            if next(iter(variants)) in tests:
                found = against_first(found)
            for name, evaluation in zip(tests, found, strict=True):
                scored[name][kind] = evaluation
    return scored


def _described(variant: Variant, scored: Mapping[str, Evaluation]) -> Json:
    best = variant.best.result.history.best
    return {
        "dev_bleu": best.bleu,
        "steps": best.step,
        "converged": variant.converged,
        "continues": variant.best.continued_name,
        "members": variant.members,
        **dict.fromkeys(_TITLES),
        **{kind: {"difference": None} | each.to_json() for kind, each in scored.items()},
    }


def _count_units(experiment: Experiment) -> Json:
    """Counts the units of the training text's target side, and those of dev that it lacks."""
    target = experiment.config.target
    prepared = experiment.pairs_for(target).result
    seen = Counter(unit for line in prepared.shards.lines(target) for unit in line.split())
    segmenter = prepared.segmenters[target].load()
    if experiment.config.segmentation.method != "bpe":  # Only BPE cuts a rare unit again.
        segmenter = Segmenter(segmenter.tokenizer, segmenter.splitter, None)
    dev = " ".join(map(segmenter.segment, prepared.held_out("dev", target))).split()
    return {
        "pairs": len(prepared.shards),
        "tokens": seen.total(),
        "types": len(seen),
        "unknown": sum(unit not in seen for unit in dev),
    }


def comparison_tables(results: Json, target: str) -> Iterator[tuple[str, Table]]:
    """Yields the title and the table of the segmentations, and then of each kind of scores."""
    keys = "pairs", "tokens", "types", "unknown"
    rows = [[x["name"], *(f"{x[key]:,}" for key in keys)] for x in results["segmentations"]]
    headings = ["segmentation", "pairs kept", "tokens", "types", "unknown in dev"]
    yield f"Units of the {target} training text", Table.of_numbers(headings, rows)
    for kind, title in _TITLES.items():
        headings = ["system", "dev BLEU" if kind == "single" else "models", "BLEU", "chrF3"]
        headings += ["F1 all", "F1 rare", "F1 OOV", f"against {results['variants'][0]['name']}"]
        rows = []
        for variant in (each for each in results["variants"] if each[kind]):
            found = variant[kind]
            first = f"{variant['dev_bleu']:.1f}" if kind == "single" else str(variant["members"])
            scores = (
                f"{found[key]:.1f}" for key in ("bleu", "chrf3", "f1_all", "f1_rare", "f1_oov")
            )
            difference = str(Difference(**found["difference"])) if found["difference"] else ""
            rows.append([variant["name"], first, *scores, difference])
        if kind == "single":
            rows.append([LOOK_UP, "", f"{results['look_up'][0]['bleu']:.1f}", "", "", "", "", ""])
        if rows:
            yield f"{title}, scored on {results['scored_on']}", Table.of_numbers(headings, rows)


def _add_sentences(
    page: Page, variants: Mapping[str, Variant], references: list[str], rare: list[list[str]]
) -> None:
    """Adds sentences whose references have `rare` words, as each variant wrote them."""
    tests = {name: [*variant.tests.values()][-1] for name, variant in variants.items()}
    first = next(iter(tests.values()))
    texts = {"Source": first.sources, "Reference": references}
    lines = [*texts.items(), *((name, test.result.lines) for name, test in tests.items())]
    page.add("heading", "Rare words, in sentences drawn at random")
    for row in sample([row for row, words in enumerate(rare) if words]):
        headings = [f"Line {row + 1}", ", ".join(rare[row])]
        page.add_table(Table(headings, [[name, text[row]] for name, text in lines], (), ["", ""]))
    if not any(rare):
        page.add("text", "No reference has a rare word.")


def _plot_f1(counts: Mapping[str, WordCounts], words: int, rare_rank: int, target: str) -> bytes:
    """Bands of ranks are equally wide on a log scale. Unseen words stand apart, on the right."""
    last = max(words, 10)
    edges = np.unique([0, *np.geomspace(10, last, BANDS).round()])
    first = next(iter(counts.values()))
    bands = [(a + 1, b) for a, b in pairwise(edges) if first.between(a + 1, b).wanted.any()]
    with plots.new_figure(7.5, 4.2) as figure:
        axes = figure.subplots()
        lines = []
        for variant, marker in zip(counts.values(), cycle("os^vDX"), strict=False):
            scores = [variant.between(*band).f1 for band in bands]
            lines += axes.plot([np.sqrt(a * b) for a, b in bands], scores, marker=marker, ms=4)
            unseen = variant.between(UNSEEN, UNSEEN).f1
            axes.plot(3 * last, unseen, marker=marker, color=lines[-1].get_color(), clip_on=False)
        if rare_rank < last:
            axes.axvline(max(rare_rank, 1), color="grey", linestyle=":")
        ticks = [10**n for n in range(len(str(last)))]
        axes.set(xscale="log", ylim=(0, 100), ylabel="unigram F1")
        axes.set_xticks([*ticks, 3 * last], [*(f"{n:,}" for n in ticks), "unseen"])
        axes.minorticks_off()
        axes.set_xlabel(f"frequency rank in the {target} training text")
        axes.legend(lines, list(counts), frameon=False)
        return plots.render(figure, "png")
