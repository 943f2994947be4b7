"""The whole experiment: its stages in order, each of which skips what it has done before."""

import dataclasses
from pathlib import Path

from jaxnmt.config import Config
from jaxnmt.data.mixture import Part
from jaxnmt.data.prepare import Prepared, Statistics
from jaxnmt.data.shards import Shards
from jaxnmt.data.synthetic import prepare_synthetic
from jaxnmt.experiment.record import record_config
from jaxnmt.experiment.report import write_report
from jaxnmt.experiment.results import AUGMENTED, BASELINE, Results, evaluate_systems
from jaxnmt.experiment.start import started
from jaxnmt.inference.backtranslation import backtranslate
from jaxnmt.training.system import Trained, train_system


def train(config: Config, folder: Path) -> Trained:
    """Prepares, and trains the baseline from source to target."""
    with started(config, folder) as prepared:
        trained = train_system(config, prepared, folder, BASELINE, [Part(prepared.shards)])
        record_config(folder, config, prepared, [trained])
    return trained


def run(config: Config, folder: Path, *, generated: bool = False) -> Results:
    """`generated` marks the results as those of the demo's made-up text."""
    with started(config, folder) as prepared:
        real = [prepared.shards.towards(target) for target in (config.target, config.source)]
        baselines = [train_system(config, prepared, folder, BASELINE, [Part(x)]) for x in real]
        synthetic, statistics = {}, list(prepared.statistics)
        for baseline in baselines:
            if (language := baseline.folder.settings.source) in prepared.monolingual:
                synthetic[language], counted = _synthesize(config, prepared, folder, baseline)
                statistics.append(counted)
        augmented = [
            train_system(config, prepared, folder, AUGMENTED, _mix(config, shards, synthetic))
            for shards in (real if synthetic else ())
        ]
        systems = [*baselines, *augmented]
        record_config(folder, config, prepared, systems)
        results = evaluate_systems(config, prepared, folder, systems, statistics, generated)
        results.write(folder / "results.json")
        write_report(folder / "report.html", results)
    return results


def train_forward(config: Config, prepared: Prepared, folder: Path) -> Trained:
    """`run`'s last system from source to target, with only the stages that it needs."""
    if not prepared.monolingual:
        return train_system(config, prepared, folder, BASELINE, [Part(prepared.shards)])
    language = config.target if config.target in prepared.monolingual else config.source
    (other,) = set(config.languages) - {language}
    helper = train_system(
        config, prepared, folder, BASELINE, [Part(prepared.shards.towards(other))]
    )
    synthetic = {language: _synthesize(config, prepared, folder, helper)[0]}
    return train_system(
        config, prepared, folder, AUGMENTED, _mix(config, prepared.shards, synthetic)
    )


def _synthesize(
    config: Config, prepared: Prepared, folder: Path, baseline: Trained
) -> tuple[Shards, Statistics]:
    language = baseline.folder.settings.source
    job = backtranslate(
        baseline.folder,
        [prepared.monolingual[language]],
        folder / "backtranslation" / language,
        dataclasses.replace(config.search, method=config.backtranslation.method),
        # Giving a finished run more steps must not throw away what was trained on this job.
        if_model_changed="keep" if any(folder.glob(f"training/{AUGMENTED}.*")) else "redo",
    )
    files = {each: job.synthetic(each) for each in config.languages}
    return prepare_synthetic(config, prepared, files, language, folder / "synthetic" / language)


def _mix(config: Config, real: Shards, synthetic: dict[str, Shards]) -> list[Part]:
    """Back-translation if the target language has text, or else the paper's self-training."""
    source, target = real.languages
    shards = synthetic[target if target in synthetic else source].towards(target)
    real_weight, synthetic_weight = config.backtranslation.weights
    return [Part(real, real_weight), Part(shards, synthetic_weight, config.backtranslation.tagged)]
