"""Training and testing each variant. Every stage skips what it has done before."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

from jaxnmt.config import Config
from jaxnmt.data.prepare import Prepared
from jaxnmt.errors import UserError
from jaxnmt.experiment.compare.plan import Plan, folder_name
from jaxnmt.experiment.compare.report import write_comparison
from jaxnmt.experiment.compare.results import Comparison, Judge, Segmentation, Variant
from jaxnmt.experiment.record import record_config
from jaxnmt.experiment.run import train_forward
from jaxnmt.experiment.start import started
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
            with started(config, homes[name]) as prepared:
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


def _homes(configs: dict[str, Config], folder: Path) -> dict[str, Path]:
    """Variants that differ only in their search share the first one's run folder."""
    homes: dict[str, Path] = {}
    for name, config in configs.items():
        same = (
            other
            for other, earlier in configs.items()
            # With monolingual text, the search also makes the synthetic pairs.
            if earlier == config
            or (not config.data.monolingual and earlier == _searching_as(config, earlier))
        )
        homes[name] = folder / "variants" / folder_name(next(same))
    return homes


def _searching_as(config: Config, other: Config) -> Config:
    return dataclasses.replace(config, search=other.search)


def _test(name: str, plan: Plan, home: Path, outputs: Path, own: Judge, first: Judge) -> Variant:
    config, runs, members = plan.variants[name], [], list[ModelFolder]()
    for run in range(plan.settings.runs):
        seeded = _training_with(config, seed=config.training.seed + run)
        place = home.with_name(f"{home.name}.{run + 1}") if run else home
        with started(seeded, place) as prepared:
            runs.append(train_forward(seeded, prepared, place))
            record_config(place, seeded, prepared, runs[-1:])
            members += _members(seeded, prepared, place, runs[-1], plan.settings.frozen_steps)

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
        further = _training_with(
            config,
            init_from=str(path),
            freeze_embeddings=True,
            steps=frozen_steps,
            keep_last=0,
            seed=config.training.seed + 1000,
        )
        yield train_system(further, prepared, folder, f"frozen-{path.name}", trained.parts).folder


def _training_with(config: Config, **changes: object) -> Config:
    training = dataclasses.replace(config.training, **changes)  # type: ignore[arg-type]
    return dataclasses.replace(config, training=training)
