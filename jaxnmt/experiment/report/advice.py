"""What to try next in a direction, from what the run found."""

from collections.abc import Sequence

from jaxnmt.experiment.report.results import Effect, Tested
from jaxnmt.experiment.systems import Steps
from jaxnmt.tokenize.languages import english_name


def advise(steps: Steps, target: str, systems: Sequence[Tested], effects: Sequence[Effect]) -> str:
    """Returns a sentence or two on the first of the run's limits that applies."""
    language, settings = english_name(target), steps.config.backtranslation
    if any(system.training.converged is False for system in systems):
        return "Raise training.steps: training ended there, and dev BLEU may still be rising."
    if target not in steps.text_languages:
        return (
            f"Back-translate {language} text that is like what you will translate into: "
            "name it in data.monolingual."
        )
    if steps.text_for(target) != target:
        return f"Unset backtranslation.one_corpus, so that the {language} text is back-translated."
    if effects[-1].difference.p is None:
        return "Give data.test a few hundred pairs, so that a gain can be told from chance."
    text = steps.texts[target].result if target in steps.texts else None
    if not effects[-1].helped:
        adds_little = text and text.coverage and text.coverage.together.is_gain_unlikely
        if text and not (adds_little or settings.models or settings.jobs):
            return (
                f"Translate the {language} text with a stronger model: import one, and name it in "
                "backtranslation.models."
            )
        return f"Find {language} text that is closer to dev, or more real pairs."
    most = settings.lines_for(len(steps.pairs.result.shards))
    if text and text.statistics.lines > most:
        return (
            f"Raise backtranslation.max_lines: {most:,} of the {text.statistics.lines:,} "
            f"{language} lines were translated."
        )
    return f"Add more {language} text of the same kind."
