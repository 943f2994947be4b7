"""What every step has: a stage to fill, the steps that it needs, and a recipe."""

import dataclasses
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from jaxnmt.config.migration import read_recipe
from jaxnmt.experiment.run_folder import holds_files
from jaxnmt.storage.manifests import MANIFEST, RECIPE, Json, Stage, changed_keys

if TYPE_CHECKING:
    from jaxnmt.experiment.runner import Runner

T = TypeVar("T")

LOST = "lost output"  # Among a step's changes, if what it made is damaged or gone.


@dataclasses.dataclass(frozen=True)
class Given(Generic[T]):
    """A model or a job that the user brings, in the place of a step that would make it."""

    result: T


class Step(Generic[T]):
    """One piece of work. Building a step does none of it: `Plan` judges it, and `Runner` does it.

    Most methods read the `result` of each step in `needs`, which is set once that is finished.
    """

    is_costly: ClassVar[bool] = False  # Such work is never thrown away without --redo.
    result: T
    recorded: Json  # The recipe that `result` was made by.
    is_stale = False

    def __init__(self, stage: Stage, needs: Iterable[object] = ()) -> None:
        self.stage = stage
        self.needs: list[Step[Any]] = [each for each in needs if isinstance(each, Step)]
        self.uses: list[Step[Any]] = []  # These come first too, but leave the result as it is.

    def recipe(self) -> Json:
        """Returns the settings, and the hashes of input, on which the result depends."""
        raise NotImplementedError

    def changes(self) -> list[str]:
        """Returns the keys in which the recipe differs from the one that the stage was begun by."""
        return changed_keys(read_recipe(self.stage), self.recipe())

    def made_from(self) -> "list[Step[Any]]":
        """Returns those of `needs` that went into the work which the stage holds."""
        return self.needs

    def has_progress(self) -> bool:
        """Returns whether the stage holds any work that could be kept."""
        return bool(self.stage.recipe())

    def is_done(self) -> bool:
        """Returns whether a stage with no changes needs no more work."""
        return self.stage.manifest() is not None

    def is_needless(self) -> bool:
        """Returns whether the result is at hand with no stage at all."""
        return False

    def check(self) -> None:
        """Refuses faulty input, before any step's work starts."""

    def has_output_alone(self) -> bool:
        """Returns whether the step's costly output is there, though its stage was deleted."""
        return False

    def users_files(self) -> Path | None:
        """Returns a folder in which the step would write, if what it holds is the user's."""
        folder = self.stage.folder
        return folder if holds_files(folder) and not (folder / RECIPE).exists() else None

    def begin(self) -> None:
        """Starts the empty stage."""
        self.stage.begin(self.recipe())

    def share(self, runner: "Runner") -> None:
        """Does the part of the work that every host takes part in."""

    def make(self, folder: Path) -> Json:
        """Does the first host's part of the work, and returns the results for the manifest."""
        raise NotImplementedError

    def rehearse(self, folder: Path) -> Json:
        """As `make`, in a scratch folder, to find out whether later work is still good."""
        return self.make(folder)

    def adopt(self, trial: Stage, publish: Callable[[], None]) -> None:
        """Puts a rehearsal's files in the place of the stage's own."""
        self.stage.clear()
        publish()
        records = shutil.ignore_patterns(RECIPE, MANIFEST)
        shutil.copytree(trial.folder, self.stage.folder, ignore=records, dirs_exist_ok=True)
        self.stage.begin(trial.recipe())
        self.stage.finish(trial.manifest() or {})

    def refresh(self) -> None:
        """Brings the finished stage up to date with settings that are not in its recipe."""

    def load(self, folder: Path, manifest: Json) -> T:
        """Returns the result of finished work."""
        raise NotImplementedError

    def read_result(self) -> None:
        """Sets `result` and `recorded` from the finished stage."""
        self.recorded = read_recipe(self.stage)
        self.result = self.load(self.stage.folder, self.stage.manifest() or {})
