"""The last stage: scoring each system's translations, and comparing a direction's systems."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from jaxnmt.experiment.report.advice import advise
from jaxnmt.experiment.report.breakdown import by_domain, by_length, read_domains
from jaxnmt.experiment.report.results import (
    FINE_TUNING,
    Direction,
    Effect,
    Progress,
    Results,
    Tested,
)
from jaxnmt.experiment.steps.base import Step
from jaxnmt.experiment.steps.choosing import Choosing, ScoringRaw
from jaxnmt.experiment.steps.data import Cleaning, Recutting
from jaxnmt.experiment.steps.synthetic import Synthesizing
from jaxnmt.experiment.steps.training import System, Training
from jaxnmt.experiment.steps.translating import Testing
from jaxnmt.experiment.systems import BASELINE, Steps
from jaxnmt.metrics.scores import scorer_for
from jaxnmt.metrics.significance import paired_bootstrap
from jaxnmt.training.history import Validation

log = logging.getLogger(__name__)


class Contest(NamedTuple):
    """The systems into `target` and their tests, both by name, and the choice among them."""

    target: str
    systems: Mapping[str, System]
    tests: Mapping[str, Testing]
    choice: Choosing
    raw: ScoringRaw | None


def evaluate_systems(
    steps: Steps, contests: Sequence[Contest], done: Sequence[Step], generated: bool
) -> Results:
    """Returns the results of the finished contests. `done` are all the run's steps."""
    prepared, labels = steps.pairs.result, _domains(steps)
    trained = [step for step in done if isinstance(step, Training)]
    directions = [_direction(steps, contest, trained, labels) for contest in contests]
    counted = [x for step in done if isinstance(step, Recutting) for x in step.result.statistics]
    counted += [x.result.statistics for x in done if isinstance(x, Cleaning | Synthesizing)]
    scored_on, shared = steps.config.data.scored_on, prepared.count_test_lines_in_dev()
    coverage = {name: x.result.coverage for name, x in steps.texts.items() if x.result.coverage}
    return Results(
        directions, prepared.statistics + counted, scored_on, generated, shared, coverage
    )


def _domains(steps: Steps) -> list[str]:
    config, scored_on = steps.config, steps.config.data.scored_on
    labels = read_domains(config, scored_on)
    size = len(steps.pairs.result.held_out(scored_on, config.source))
    if labels and len(labels) != size:
        told = "data.%s has %d lines, but its .domain %d. It is left out."
        log.warning(told, scored_on, size, len(labels))
        return []
    return labels


def _direction(
    steps: Steps, contest: Contest, trained: Sequence[Training], labels: Sequence[str]
) -> Direction:
    prepared, scored_on = steps.pairs.result, steps.config.data.scored_on
    source, target = steps.other(contest.target), contest.target
    sources = prepared.held_out(scored_on, source)
    references = prepared.references(scored_on, target)
    scorer = scorer_for(*references)

    def score(name: str, system: System) -> Tested:
        counts = scorer.statistics(lines := contest.tests[name].result)
        progress = Progress.of(system) if isinstance(system, Training) else Progress()
        return Tested(
            name, scorer.scores(lines, counts), lines, counts, progress, contest.tests[name].review
        )

    def effect(before: Tested, after: Tested) -> Effect:
        if after.name == BASELINE:
            method = FINE_TUNING
        else:
            method = "back-translation" if steps.text_for(target) == target else "self-training"
        return Effect(method, before, after, paired_bootstrap(before.statistics, after.statistics))

    tested = [score(name, system) for name, system in contest.systems.items()]
    effects = [effect(before, after) for before, after in pairwise(tested) if after.training.steps]
    statistics = [each.statistics for each in tested]
    return Direction(
        source,
        target,
        sources,
        references.lines,
        tested,
        effects,
        by_length(sources, statistics),
        by_domain(labels, statistics),
        {x.name: _curve(x) for x in trained if x.languages[1] == target},
        contest.choice.result,
        advise(steps, target, tested, effects),
        contest.raw.result if contest.raw else None,
    )


def _curve(system: Training) -> list[Validation]:
    """Returns a system's validations, with the steps of the systems that it continues added."""
    validations, before = system.result.history.validations, 0
    while earlier := system.after or system.continues:
        system, before = earlier, before + earlier.result.history.best.step
    return [dataclasses.replace(each, step=before + each.step) for each in validations]
