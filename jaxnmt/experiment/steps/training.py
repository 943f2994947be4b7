"""The step that trains a system. It imports JAX only when it is asked for its recipe."""

import dataclasses
import functools
import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from jaxnmt.config.migration import read_recipe
from jaxnmt.config.presets import USUAL_BATCH_SIZE
from jaxnmt.config.sections import BacktranslationConfig, Config, with_training
from jaxnmt.data.dictionary import check_aligner
from jaxnmt.data.mixture import Mixture, Part
from jaxnmt.data.prepare import Prepared
from jaxnmt.errors import UserError
from jaxnmt.experiment.run_folder import RunFolder
from jaxnmt.experiment.steps.base import LOST, Given, Step
from jaxnmt.experiment.steps.synthetic import Synthesizing
from jaxnmt.model_store import ModelFolder, ModelSettings
from jaxnmt.storage.manifests import CHECKPOINT_MARK, CHOSEN, MANIFEST, RECIPE, Json
from jaxnmt.training.history import History
from jaxnmt.training.saved import SavedModels
from jaxnmt.training.settings import (
    IMPORTED_BATCH_SIZE,
    Settings,
    choose_settings,
    suited_batch_size,
)

if TYPE_CHECKING:
    from jaxnmt.experiment.runner import Runner

log = logging.getLogger(__name__)

# These are in no recipe. They say how far training goes and what it saves, but change no step.
FREE_KEYS = (
    "steps",
    "checkpoint_every",
    "keep_last",
    "accumulation",
    "profile_from",
    "profile_steps",
)


class Trained(NamedTuple):
    """A finished system. `last` are the folders of its last validated models."""

    model: ModelFolder
    last: list[Path]
    settings: Settings
    history: History
    mixture: Mixture


class SharedBatch:
    """The automatic batch size, which is one for all the systems of a run or a comparison."""

    def __init__(self) -> None:
        self.systems: list[Training] = []

    @functools.cached_property
    def size(self) -> int:
        """That of the systems whose work is kept, or else the largest that suits them all."""
        from jaxnmt.runtime.devices import device_count, local_device

        kept = [x.stored for x in self.systems if x.has_progress() and not x.is_stale]
        return min(
            [x.auto_batch_size for x in kept]
            or [
                suited_batch_size(x.config, x.pairs.result, local_device(), device_count())
                for x in self.systems
            ]
        )


class Training(Step[Trained]):
    """Trains one system into `target`, on the real pairs and any `synthetic` ones.

    It trains on from the system `earlier`, if that has converged. Or else it starts from the
    config's `init_from`, which is one folder at most. Failing that, it fine-tunes the best model
    of the system `after`, at a quarter of its rate.
    """

    is_costly = True

    def __init__(
        self,
        name: str,
        target: str,
        config: Config,
        folder: RunFolder,
        pairs: Step[Prepared],
        batch: SharedBatch,
        synthetic: Sequence[Synthesizing] = (),
        after: "Training | None" = None,
        earlier: "Training | None" = None,
    ) -> None:
        self.languages = config.languages if target == config.target else config.languages[::-1]
        self.name, self.title = name, "{}.{}-{}".format(name, *self.languages)
        super().__init__(folder.stage("training", self.title), [pairs, *synthetic, after, earlier])
        self.config, self.folder, self.pairs, self.synthetic = config, folder, pairs, synthetic
        self._batch, self.after, self._earlier, self._history = batch, after, earlier, History()
        # The model from outside the run whose units and origin this one has, if there is one.
        self.start: ModelFolder | None = after.start if after else None
        if config.training.init_from and not after:
            self.start = ModelFolder.open(Path(str(config.training.init_from)))
        if not self.is_imported:
            batch.systems.append(self)

    @property
    def is_imported(self) -> bool:
        """Whether the system trains on from a model of another toolkit."""
        return bool(self.start and self.start.settings.shape.is_imported)

    @property
    def stored(self) -> Settings:
        """The settings that the system was begun with."""
        return Settings.read(self.stage.folder / "settings.json")

    @property
    def has_converged(self) -> bool:
        """Whether the finished system stopped by itself. A closing fine-tuning has a set length."""
        main = (self.after or self).result
        return main.history.has_converged(main.settings.training)

    @property
    def continues(self) -> "Training | None":
        """The earlier system, unless it was cut short: more steps would then pass for a gain."""
        return self._earlier if self._earlier and self._earlier.has_converged else None

    @property
    def continued_name(self) -> str | None:
        """The name of the system that it trained on from, before any closing fine-tuning."""
        earlier = (self.after or self).continues
        return earlier.name if earlier else None

    @property
    def _continued_model(self) -> Path | None:
        return self.continues.result.model.path if self.continues else None

    @property
    def _request(self) -> Config:
        if not self.after or self.config.training.init_from:
            return self.config
        start, rate = self.after.result.model, self.after.result.settings.training.learning_rate
        return with_training(self.config, init_from=str(start.path), learning_rate=rate / 4)

    def _mixture(self, batch_size: int, weights: list[int] | None = None) -> Mixture:
        training, settings = self.config.training, self.config.backtranslation
        parts = [Part(real := self.pairs.result.shards.towards(self.languages[1]))]
        if made := [each.result.shards.towards(self.languages[1]) for each in self.synthetic]:
            first, *rest = weights or _weights(settings, len(real), list(map(len, made)))
            # Noise is for a source that a model wrote.
            noise = settings.noise if self.synthetic[0].language == self.languages[1] else 0.0
            tagged = settings.tagged is not False
            parts = [Part(real, first)]
            parts += [Part(x, weight, tagged, noise) for x, weight in zip(made, rest, strict=True)]
        return Mixture(parts, batch_size, training.seed, training.batch_tokens)

    def _choose(self) -> tuple[Settings, Mixture]:
        from jaxnmt.runtime.devices import local_device

        if self.has_progress():
            auto_batch = self.stored.auto_batch_size
        else:
            auto_batch = USUAL_BATCH_SIZE if self.is_imported else self._batch.size
        suited = IMPORTED_BATCH_SIZE if self.is_imported else auto_batch
        mixture = self._mixture(self.config.training.batch_size or suited)
        device, earlier = local_device(), self._continued_model
        return choose_settings(self._request, mixture, device, auto_batch, earlier), mixture

    def check(self) -> None:
        if self.config.search.needs_dictionary:
            check_aligner()

    def recipe(self) -> Json:
        self.check()
        (settings, mixture), request = self._choose(), self._request
        training = {key: x for key, x in vars(settings.training).items() if key not in FREE_KEYS}
        sections = {name: vars(getattr(request, name)) for name in ("model", "training")}
        chosen = [f"{name}.{k}" for name, x in sections.items() for k in x if x[k] is None]
        if start := settings.training.init_from:  # Whoever chose it, it must stay the same.
            training["init_from"] = ModelFolder.open(Path(start)).content()
            chosen = [key for key in chosen if key != "training.init_from"]
        return {
            "prepared data": self.pairs.result.content,
            "corpora": [part.shards.content for part in mixture.parts],
            "backtranslation": {
                "ratio": [part.weight for part in mixture.parts],
                "tagged": [part.tagged for part in mixture.parts],
                "noise": [part.noise for part in mixture.parts],
                "train_on": bool(self.continues),
            },
            "model": settings.model.to_json(),
            "training": training,
            CHOSEN: chosen if request.backtranslation.ratio else [*chosen, "backtranslation.ratio"],
        }

    def _saved_steps(self) -> list[int]:
        marks = self.stage.folder.glob(f"checkpoints/*/{CHECKPOINT_MARK}")
        return [int(mark.parent.name) for mark in marks if mark.parent.name.isdecimal()]

    def has_progress(self) -> bool:
        return bool(self.stage.recipe() and (self._saved_steps() or self.stage.manifest()))

    def made_from(self) -> list[Step[Any]]:
        began_afresh = self.has_progress() and not self._stored_mixing["train_on"]
        return [x for x in self.needs if not (began_afresh and x is self._earlier)]

    def changes(self) -> list[str]:
        changes, manifest, saved = super().changes(), self.stage.manifest(), self._saved_steps()
        if "backtranslation.train_on" in changes:  # Other first weights follow from that.
            changes = [key for key in changes if key != "training.init_from"]
        elif self.continues:
            changes = [self.continues.title if x == "training.init_from" else x for x in changes]
        step = manifest["history"]["step"] if manifest else max(saved)
        if step > self.config.training.steps:
            changes.append(f"training.steps (it has trained {step:,})")
        elif not saved and not self.is_done():
            changes.append("training.steps (it has no checkpoint to go on from)")
        elif manifest:
            try:
                self._models().best_whole(History.from_json(manifest["history"]))
            except UserError:
                changes.append(LOST)
        return changes

    def is_done(self) -> bool:
        manifest = self.stage.manifest()
        training = self._settings().training
        return manifest is not None and History.from_json(manifest["history"]).is_over(training)

    def has_output_alone(self) -> bool:
        is_begun = (self.stage.folder / RECIPE).exists()
        return not is_begun and (self.folder.model(self.title) / MANIFEST).exists()

    def users_files(self) -> Path | None:
        return super().users_files() or self.folder.users_model(self.title)

    def begin(self) -> None:
        super().begin()
        self._choose()[0].write(self.stage.folder / "settings.json")

    def _settings(self) -> Settings:
        given, stored = vars(self._request.training), self.stored
        free = {key: given[key] for key in (*FREE_KEYS, "init_from") if given[key] is not None}
        if earlier := self._continued_model:
            free["init_from"] = str(earlier)
        return dataclasses.replace(stored, training=dataclasses.replace(stored.training, **free))

    @property
    def _stored_mixing(self) -> Json:
        return read_recipe(self.stage)["backtranslation"]

    def _stored_mixture(self) -> Mixture:
        return self._mixture(self.stored.training.batch_size, self._stored_mixing["ratio"])

    def _models(self) -> SavedModels:
        described = ModelSettings.of(self.config, self.languages, self.stored.model)
        if self.start:
            kept = {"model": described.model, "search": described.search}
            described = dataclasses.replace(self.start.settings, **kept)  # type: ignore[arg-type]
        return SavedModels(
            best=ModelFolder(self.folder.model(self.title), described),
            folder=self.folder.last_models(self.title),
            count=self.config.training.keep_last,
            work=self.stage.folder,
            segmenters=self.pairs.result.segmenters[self.languages[0]].folder,
            extras=[path for each in self.uses for path in getattr(each, "result", ())],
        )

    def share(self, runner: "Runner") -> None:
        from jaxnmt.training.system import train_system  # TensorFlow takes seconds to load.

        # An ensemble's members train on whatever dev says, as in Sennrich et al. And a system that
        # trains on at the full rate first falls behind its start, which must not count as a stall.
        is_member = self.after and self.config.training.init_from
        self._history = train_system(
            self._settings(),
            self.pairs.result,
            self._stored_mixture(),
            self._models(),
            runner.hosts,
            checkpoints=self.stage.folder / "checkpoints",
            curves=self.folder.curves(self.title),
            may_keep_start=not (self.continues or is_member),
        )

    def make(self, folder: Path) -> Json:
        return {"history": dataclasses.asdict(self._history)}

    def refresh(self) -> None:
        history = History.from_json((self.stage.manifest() or {})["history"])
        self._models().refresh(history)
        best, steps = history.best, history.step
        log.info("%s: dev BLEU %.2f at step %d of %d.", self.title, best.bleu, best.step, steps)

    def load(self, folder: Path, manifest: Json) -> Trained:
        history, models = History.from_json(manifest["history"]), self._models()
        best = models.best_whole(history)
        return Trained(best, models.last, self._settings(), history, self._stored_mixture())

    def chosen(self) -> dict[str, Any]:
        """Returns the value that each key left open was given."""
        settings, parts = self.result.settings, self.result.mixture.parts
        used: list[tuple[object, Json]] = [(self.config.model, settings.model.to_json())]
        used.append((self.config.training, vars(settings.training) | {"init_from": None}))
        real, made = parts[0].weight, sum(part.weight for part in parts[1:])
        common = math.gcd(real, made)
        mixing = {"ratio": f"{real // common}:{made // common}", "tagged": parts[-1].tagged}
        used += [(self.config.backtranslation, mixing)] if self.synthetic else []
        return {
            k: each[k]
            for given, each in used
            for k, x in vars(given).items()
            if x is None and k in each
        }


def _weights(settings: BacktranslationConfig, real: int, synthetic: list[int]) -> list[int]:
    """The real pairs' weight, and then the synthetic share divided among its corpora by size."""
    first, second = settings.weights(real, total := sum(synthetic))
    shares = [max(1, round(100 * size / total)) for size in synthetic] if synthetic[1:] else [1]
    return [first * sum(shares), *(second * share for share in shares)]


System = Training | Given[ModelFolder]


def model_of(system: System) -> ModelFolder:
    """Returns the best model of a finished system."""
    return system.result.model if isinstance(system, Training) else system.result
