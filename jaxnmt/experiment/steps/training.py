"""The step that trains a system. It imports JAX only when it is asked for its recipe."""

import dataclasses
import functools
import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jaxnmt.config.presets import USUAL_BATCH_SIZE
from jaxnmt.config.sections import BacktranslationConfig, Config
from jaxnmt.data.mixture import Mixture, Part
from jaxnmt.data.prepare import Prepared
from jaxnmt.errors import UserError
from jaxnmt.experiment.run_folder import RunStage
from jaxnmt.experiment.steps.base import Step, UnusableWork
from jaxnmt.experiment.steps.data import LearnDictionary, ShardSynthetic
from jaxnmt.model_store import ModelFolder, ModelSettings
from jaxnmt.runtime.hosts import Hosts
from jaxnmt.storage.manifests import CHECKPOINT_MARK, NEEDS, UNSET, Json
from jaxnmt.training.history import History
from jaxnmt.training.saved import SavedModels
from jaxnmt.training.settings import (
    IMPORTED_BATCH_SIZE,
    Settings,
    choose_settings,
    suited_batch_size,
)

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
_TRAIN_ON = "backtranslation.train_on"


class Trained(NamedTuple):
    """A finished system. `last` are the folders of its last validated models."""

    model: ModelFolder
    last: list[Path]
    settings: Settings
    history: History
    mixture: Mixture


class SharedBatch:
    """The automatic batch size, which is one for all the `systems` of a run or a comparison."""

    def __init__(self) -> None:
        self.systems: list[Training] = []
        self.kept: list[Training] = []  # Those whose work the plan keeps.

    @functools.cached_property
    def size(self) -> int:
        """That of the systems whose work is kept, or else the largest that suits them all."""
        from jaxnmt.runtime.devices import device_count, local_device

        if kept := [x for x in self.systems if x in self.kept and x.is_begun]:
            return min(each.stored.auto_batch_size for each in kept)
        device, count = local_device(), device_count()
        return min(suited_batch_size(x.config, x.pairs.result, device, count) for x in self.systems)


@dataclasses.dataclass(eq=False)
class Training(Step[Trained]):
    """Trains one system, on the real `pairs` and any `synthetic` ones.

    It continues training the system `earlier`, if that has converged. Or else it starts from the
    config's `init_from`, which is one folder at most. Failing that, it fine-tunes the best model
    of the system `fine_tunes`, at a quarter of its rate.
    """

    stage: RunStage
    languages: tuple[str, str]
    config: Config
    batch: SharedBatch
    pairs: Step[Prepared]
    synthetic: Sequence[ShardSynthetic] = ()
    earlier: "Training | None" = None
    fine_tunes: "Training | None" = None
    dictionary: LearnDictionary | None = None
    start: ModelFolder | None = None  # The model from outside whose units and origin this one has.
    two_way: bool | None = None  # Whether it learns the reverse too. None is for no such choice.

    def __post_init__(self) -> None:
        needs = self.pairs, self.dictionary, self.earlier, *self.synthetic, self.fine_tunes
        super().__init__(self.stage, needs)
        self.title = self.stage.folder.name
        self.name = self.title.rpartition(".")[0]
        self._is_imported = bool(self.start and self.start.settings.shape.is_imported)
        if not self._is_imported:
            self.batch.systems.append(self)

    @property
    def is_begun(self) -> bool:
        """Whether its stage holds any training, and so its settings."""
        return self.stage.is_costly and self.stage.has_progress()

    @property
    def stored(self) -> Settings:
        """The settings that the system was begun with."""
        return Settings.read(self.stage.folder / "settings.json")

    @property
    def has_converged(self) -> bool:
        """Whether the finished system stopped by itself. A closing fine-tuning has a set length."""
        main = (self.fine_tunes or self).result
        return main.history.has_converged(main.settings.training)

    @property
    def continues(self) -> "Training | None":
        """The earlier system, unless it was cut short: more steps would then pass for a gain."""
        may_continue = self.stage.kept_defaults(self.config).get(_TRAIN_ON, True)
        return (
            self.earlier if may_continue and self.earlier and self.earlier.has_converged else None
        )

    @property
    def continued_name(self) -> str | None:
        """The name of the system that it continues, before any closing fine-tuning."""
        earlier = (self.fine_tunes or self).continues
        return earlier.name if earlier else None

    @property
    def _request(self) -> Config:
        """The config, with the start and the rate of a closing fine-tuning."""
        if not self.fine_tunes or self.config.training.init_from:
            return self.config
        mixed = self.fine_tunes.result
        start, rate = str(mixed.model.path), mixed.settings.training.learning_rate / 4
        return self.config.with_changes("training", init_from=start, learning_rate=rate)

    def _mixture(self, batch_size: int, stored: Json | None = None) -> Mixture:
        """Returns the corpora at the config's ratio and tags, or at those of a `stored` recipe."""
        training, settings = self.config.training, self.config.backtranslation
        parts = [Part(real := self.pairs.result.shards.towards(self.languages[1]))]
        if self.two_way:
            parts.append(Part(real.towards(self.languages[0])))
        if made := [each.result.shards.towards(self.languages[1]) for each in self.synthetic]:
            first, *rest = _weights(settings, len(real), list(map(len, made)))
            tagged = settings.tagged is not False
            if stored:
                (first, *rest), tagged = stored["ratio"], stored["tagged"][-1]
            # Noise is for a source that a model wrote.
            noise = settings.noise if self.synthetic[0].language == self.languages[1] else 0.0
            parts = [Part(real, first)]
            parts += [Part(x, weight, tagged, noise) for x, weight in zip(made, rest, strict=True)]
        return Mixture(parts, batch_size, training.seed, training.batch_tokens)

    def _choose(self) -> tuple[Settings, Mixture]:
        """Returns the settings and the mixture that the config would begin with today."""
        from jaxnmt.runtime.devices import local_device

        if self.is_begun:
            auto_batch = self.stored.auto_batch_size
        else:
            auto_batch = USUAL_BATCH_SIZE if self._is_imported else self.batch.size
        suited = IMPORTED_BATCH_SIZE if self._is_imported else auto_batch
        mixture = self._mixture(self.config.training.batch_size or suited)
        earlier = self.continues.result.model.path if self.continues else None
        return choose_settings(self._request, mixture, local_device(), auto_batch, earlier), mixture

    def recipe(self) -> Json:
        self._check_steps()
        settings, mixture = self._choose()
        training = {key: x for key, x in vars(settings.training).items() if key not in FREE_KEYS}
        if start := settings.training.init_from:
            training["init_from"] = ModelFolder.open(Path(start)).digest()
        # Whoever chose the first weights, they must stay the same.
        chosen = set(self._request.unset_in("model", "training")) - {"training.init_from"}
        chosen |= self.config.unset & {"backtranslation.ratio", "backtranslation.tagged"}
        chosen |= self.config.unset & {_TRAIN_ON} if self.continues else set()
        return {
            "prepared data": self.pairs.result.digest,
            "corpora": [part.shards.digest for part in mixture.parts],
            "backtranslation": {
                "ratio": [part.weight for part in mixture.parts],
                "tagged": [part.tagged for part in mixture.parts],
                "noise": [part.noise for part in mixture.parts],
                "train_on": bool(self.continues),
            },
            "two_way": self.two_way,
            "model": settings.model.to_json(),
            "training": training,
            UNSET: sorted(chosen),
            NEEDS: [x.stage.name for x in self.needs if x is not self.earlier or self.continues],
        }

    def _checkpoints(self) -> list[int]:
        marks = self.stage.folder.glob(f"checkpoints/*/{CHECKPOINT_MARK}")
        return [int(mark.parent.name) for mark in marks if mark.parent.name.isdecimal()]

    def _check_steps(self) -> None:
        manifest = self.stage.manifest()
        trained = manifest["history"]["step"] if manifest else max(self._checkpoints(), default=0)
        if trained > self.config.training.steps:
            raise UnusableWork(f"training.steps is too low: it has trained {trained:,}.")

    def _settings(self) -> Settings:
        """Returns the stored settings, with today's free keys and the start's present path."""
        given, stored = vars(self._request.training), self.stored
        free = {key: given[key] for key in (*FREE_KEYS, "init_from") if given[key] is not None}
        if self.continues:
            free["init_from"] = str(self.continues.result.model.path)
        return dataclasses.replace(stored, training=dataclasses.replace(stored.training, **free))

    def _stored_mixture(self) -> Mixture:
        mixing = self.stage.recipe()["backtranslation"]
        return self._mixture(self.stored.training.batch_size, mixing)

    def _models(self, extras: Sequence[Path] = ()) -> SavedModels:
        stored, unset = self.stored, self.config.unset
        defaults = {k: x for k, x in stored.search_defaults.items() if f"search.{k}" in unset}
        search = dataclasses.replace(self.config.search, **defaults).with_text_rules()
        source, target = (self.pairs.result.segmenters[each] for each in self.languages)
        described = ModelSettings.of(source.tokenizer, target.tokenizer, stored.model, search)
        if self.start:
            described = dataclasses.replace(described, origin=self.start.settings.origin)
        best = ModelFolder(self.stage.run.model(self.title), described)
        last, count = self.stage.run.last_models(self.title), self.config.training.keep_last
        return SavedModels(best, last, count, self.stage.folder, source.folder, extras)

    @property
    def _extras(self) -> list[Path]:
        return [self.dictionary.result] if self.dictionary and self.dictionary.result else []

    def make(self, hosts: Hosts) -> Json:
        from jaxnmt.training.system import train_system  # TensorFlow takes seconds to load.

        def fix_settings() -> None:
            if not self.is_begun:
                self._choose()[0].write(self.stage.folder / "settings.json")

        settings = hosts.in_turn(fix_settings, self._settings)
        # An ensemble's members train further whatever dev says, as in Sennrich et al. And a system
        # that continues at the full rate first falls behind its start, which must not stop it.
        is_member = self.fine_tunes and self.config.training.init_from
        history = train_system(
            settings,
            self.pairs.result,
            self._stored_mixture(),
            self._models(self._extras),
            hosts,
            checkpoints=self.stage.folder / "checkpoints",
            curves=self.stage.run.curves(self.title),
            may_keep_start=not (self.continues or is_member),
            is_two_way=bool(self.two_way),
        )
        return {"history": dataclasses.asdict(history)}

    def load(self, manifest: Json) -> Trained | None:
        history, models = History.from_json(manifest["history"]), self._models()
        try:
            (best := ModelFolder.open(models.best.path)).check_weights()
        except UserError as error:
            raise UnusableWork(str(error)) from None
        settings = self._settings()
        if history.is_over(settings.training):
            return Trained(best, models.last, settings, history, self._stored_mixture())
        if not self._checkpoints():
            raise UnusableWork("training.steps is higher, and it has no checkpoint to go on from.")
        return None

    def update_models(self) -> None:
        """Gives the finished models the dictionary and the config's `search`, and logs the best."""
        self._models(self._extras).update()
        best, steps = self.result.history.best, self.result.history.step
        log.info("%s: dev BLEU %.2f at step %d of %d.", self.title, best.bleu, best.step, steps)

    def chosen(self) -> Json:
        """Returns the value that each automatic key was given."""
        settings, parts = self.result.settings, self.result.mixture.parts
        values = settings.model.to_json() | vars(settings.training) | {"init_from": None}
        given = vars(self.config.model) | vars(self.config.training)
        if self.synthetic:
            real, made = parts[0].weight, sum(part.weight for part in parts[1:])
            common = math.gcd(real, made)
            values |= {"ratio": f"{real // common}:{made // common}", "tagged": parts[-1].tagged}
            given |= vars(self.config.backtranslation)
        if self.two_way:
            values, given = values | {"two_way": True}, given | {"two_way": self.config.two_way}
        return {key: values[key] for key, value in given.items() if value is None and key in values}


def _weights(settings: BacktranslationConfig, real: int, synthetic: list[int]) -> list[int]:
    """Returns the real pairs' weight, and then the synthetic share divided among its corpora."""
    first, second = settings.weights(real, total := sum(synthetic))
    shares = [max(1, round(100 * size / total)) for size in synthetic] if synthetic[1:] else [1]
    return [first * sum(shares), *(second * share for share in shares)]
