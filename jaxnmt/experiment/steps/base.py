"""A step: one piece of an experiment's work."""

from collections.abc import Iterable
from typing import Any, Generic, NamedTuple, TypeVar

from jaxnmt.errors import UserError
from jaxnmt.experiment.run_folder import RunStage
from jaxnmt.runtime.hosts import Hosts
from jaxnmt.storage.manifests import Json

T = TypeVar("T")


class External(NamedTuple, Generic[T]):
    """A model or a job from outside the run, in the place of a step that would make it."""

    result: T


class UnusableWork(UserError):
    """A step raises this if what its stage holds is damaged, or cannot serve the config."""


class Step(Generic[T]):
    """Building a step does none of its work: `Plan` examines it, and `Runner` does it.

    Its methods may read the `result` of each step in `needs`, which is set by then.
    """

    result: T

    def __init__(self, stage: RunStage, needs: Iterable[object] = ()) -> None:
        self.stage = stage
        self.needs: list[Step[Any]] = [each for each in needs if isinstance(each, Step)]

    def recipe(self) -> Json:
        """Returns the settings, and the hashes of input, on which the result depends.

        It lists under `UNSET` those of its keys that a later release may give other defaults.
        """
        raise NotImplementedError

    def make(self, hosts: Hosts) -> Json:
        """Does the work in the stage's folder, and returns what its manifest is to hold.

        Every host makes a costly stage, and the first alone makes any other.
        """
        raise NotImplementedError

    def load(self, manifest: Json) -> T | None:
        """Returns the result of finished work, or None if the config now asks for more."""
        raise NotImplementedError
