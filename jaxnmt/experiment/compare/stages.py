"""Training and testing each variant. Every stage skips what it has done before."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

from jaxnmt.config import Config, with_training
from jaxnmt.data.prepare import Prepared
from jaxnmt.errors import UserError
from jaxnmt.experiment.compare.plan import Plan, folder_name
from jaxnmt.experiment.compare.report import write_comparison
from jaxnmt.experiment.compare.results import Comparison, Judge, Segmentation, Variant
from jaxnmt.experiment.record import record_config
from jaxnmt.experiment.start import started
from jaxnmt.experiment.systems import Homes, Systems
from jaxnmt.experiment.translating import translate_once
from jaxnmt.inference.folder import ModelFolder
from jaxnmt.stages import exclusive
from jaxnmt.training.system import Trained, train_system


def compare(plan: Plan, folder: Path) -> Comparison:
    with exclusive(folder):
        homes = _homes(plan.variants | plan.segmentations, folder)
        segmentations, judges = [], {}
        # Everything is prepared first, so that a fault shows before any training.
        for name, config in (plan.variants | plan.segmentations).items():
            with started(config, homes[name].rest) as prepared:
                segmentations.append(Segmentation.of(name, config, prepared))
                if name in plan.variants:
                    judges[name] = Judge.of(config, prepared, plan.settings.rare_rank)
        first = next(iter(judges.values()))
        if others := [name for name, x in judges.items() if x.references != first.references]:
            raise UserError(f"{others[0]} draws another test set. Give data.test as files.")
        variants = [
            _test(name, plan, homes[name], folder / "translations", judges[name], first)
            for name in plan.variants
        ]
        comparison = Comparison(first, segmentations, variants)
        write_comparison(folder, comparison)
    return comparison


def _homes(configs: dict[str, Config], folder: Path) -> dict[str, Homes]:
    """Each piece of work is done in the folder of the first variant that needs just that."""
    firsts: dict[str, Path] = {}
    return {
        name: Homes(
            *(
                firsts.setdefault(f"{kind} {needs}", folder / "variants" / folder_name(name))
                for kind, needs in enumerate(_needs(config))
            )
        )
        for name, config in configs.items()
    }


def _needs(config: Config) -> tuple[object, object, object]:
    """The settings behind a variant's baselines, its first jobs, and its last system."""
    data, settings = dataclasses.replace(config.data, monolingual=()), config.backtranslation
    baselines = data, config.cleaning, config.segmentation, config.model, config.training
    if not (config.data.monolingual or settings.jobs):
        return baselines, baselines, baselines
    text = config.data.monolingual, settings.max_lines, settings.select
    return baselines, (baselines, text, config.search, settings.method, settings.baselines), config


def _test(name: str, plan: Plan, homes: Homes, outputs: Path, own: Judge, first: Judge) -> Variant:
    config, runs, members = plan.variants[name], [], list[ModelFolder]()
    for run in range(plan.settings.runs):
        seeded = with_training(config, seed=config.training.seed + run)
        places = Homes(*(x.with_name(f"{x.name}.{run + 1}") if run else x for x in homes))
        with started(seeded, places.rest) as prepared:
            systems = Systems(seeded, prepared, places)
            if not (trained := systems.final(config.target).trained):
                raise UserError(f"{name} is a given model, with nothing to train. Use `evaluate`.")
            runs.append(trained)
            record_config(places.rest, seeded, prepared, systems.trained)
            members += _members(seeded, prepared, places.rest, trained, plan.settings.frozen_steps)

    def translate(models: list[ModelFolder], kind: str) -> list[str]:
        place = outputs / f"{folder_name(name)}.{kind}"
        return translate_once(models, config.search, own.sources, place)

    best = max(runs, key=lambda each: each.history.best.bleu)
    judge = dataclasses.replace(own, ranks=first.ranks)  # Rare must mean the same words for all.
    single = judge.score(translate([best.folder], "single"))
    ensemble = judge.score(translate(members, "ensemble")) if members[1:] else None
    return Variant(name, best.history.best.bleu, best.history.step, len(members), single, ensemble)


def _members(
    config: Config, prepared: Prepared, folder: Path, trained: Trained, frozen_steps: int
) -> Iterator[ModelFolder]:
    """The last checkpoints, each trained further with its embeddings frozen, as in the paper."""
    for path in trained.last.paths or [trained.folder.path]:
        if not frozen_steps:
            yield ModelFolder.open(path)
            continue
        further = with_training(
            config,
            init_from=str(path),
            freeze_embeddings=True,
            steps=frozen_steps,
            keep_last=0,
            seed=config.training.seed + 1000,
        )
        yield train_system(further, prepared, folder, f"frozen-{path.name}", trained.parts).folder
