"""The plan: what a command will reuse, make and remove, and what stands in its way.

It is made before any work, and changes nothing in the run folder. It takes a step to be stale if
anything that the step needs will change. The runner examines each step again at its turn, and keeps
it if what it needs has come out the same.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from jaxnmt.errors import UserError
from jaxnmt.experiment.run_folder import RunFolder, RunStage, overwrite_refusal
from jaxnmt.experiment.steps.base import Step, UnusableWork
from jaxnmt.storage.manifests import NEEDS, UNSET, changed_keys

# `check`: a cheap stage that it needs was deleted, so it is examined once that is made again.
# `leave`: the command does not want it, and does not make it stale.
Action = Literal["reuse", "check", "go on", "make", "remake", "remove", "leave"]


class Entry(NamedTuple):
    """What is to be done with a stage, and why. If it `differs`, what was made from it is stale."""

    stage: RunStage
    action: Action
    reason: str = ""
    differs: bool = False
    needs_redo: bool = False


def examine(step: Step) -> Entry:
    """Compares a step whose needs are finished with its stage. Sets its result if it is done."""
    stage = step.stage
    if stage.has_model_alone():
        return Entry(stage, "remake", "is gone, and its model would be replaced", True, True)
    if not stage.has_progress():
        return Entry(stage, "make", differs=stage.is_costly)
    manifest = stage.manifest()
    try:
        recipe = step.recipe()
        # Half-done cheap work would go on by today's defaults, so its old ones are a change.
        if manifest is None and not stage.is_costly:
            recipe[UNSET] = []
        if changes := changed_keys(stage.recipe(), recipe):
            # A key with no section is a hash of input, which says less than a setting.
            named = ", ".join([key for key in changes if "." in key] or changes)
            reason = f"was made with a different {named}"
            if changes == ["data.test"] and stage.area != "test-set":
                reason = "was made from lines that are in the new data.test"
            return Entry(stage, "remake", reason, True, stage.is_costly)
        if corrupt := stage.corrupt_files():
            if damaged := [path for path in corrupt if path.exists()]:
                raise UnusableWork(f"{damaged[0]} is damaged: its checksum is wrong.")
            return Entry(stage, "make")
        result = None if manifest is None else step.load(manifest)
    except UnusableWork as error:
        reason = f"cannot be used. {str(error).rstrip('.')}"
        return Entry(stage, "remake", reason, stage.is_costly, True)
    if result is None:
        return Entry(stage, "go on", differs=stage.is_costly)
    step.result = result
    return Entry(stage, "reuse")


class Plan:
    """An `Entry` for each step of a command.

    A partial plan, for `prepare` or `train`, ignores work that was stale before the command.
    """

    def __init__(self, root: Path, *, redo: bool, is_partial: bool) -> None:
        self._root, self._redo, self._is_partial = root, redo, is_partial
        self.entries: dict[Step, Entry] = {}
        self._leftovers: list[Entry] = []
        self._obstacles: list[str] = []

    def add(self, step: Step) -> None:
        """Plans a step that the command wants, after all that it needs."""
        if step not in self.entries:
            for need in step.needs:
                self.add(need)
            self.entries[step] = self._entry(step)
            if path := step.stage.user_owned_files():
                self.refuse(path)

    def add_unwanted(self, steps: Iterable[Step]) -> None:
        """Plans the removal of the config's other steps, as far as they are stale."""
        if self._is_partial and not self.work:
            return
        wanted = {step.stage.folder for step in self.entries}
        for step in steps:
            if step in self.entries:
                continue
            entry, waiting = self._entry(step), self._waiting(step)
            if waiting:
                made_from = step.stage.recipe().get(NEEDS, [x.stage.name for x in waiting])
                is_stale = any(x.differs and x.stage.name in made_from for x in waiting)
            else:  # Work that was out of date before is for `run` to name.
                is_stale = entry.action == "remake" and not self._is_partial
            if is_stale and entry.action == "remake" and entry.stage.folder not in wanted:
                entry = entry._replace(action="remove", differs=True)
            elif entry.action != "reuse":
                entry = entry._replace(action="leave", differs=is_stale)
            self.entries[step] = entry
            if entry.action == "remove" and (path := step.stage.user_owned_files()):
                self.refuse(path)

    def add_leftovers(self, folder: RunFolder, inputs: Sequence[Path]) -> None:
        """Plans the removal of the stages that are no step's, unless one holds an input."""
        if any(x.action == "check" and x.stage.is_costly for x in self.entries.values()):
            return  # An ensemble's members are not known until that system is.
        known = {step.stage.folder for step in self.entries}
        for stage in folder.begun_stages():
            if stage.folder not in known and not _inside(stage, inputs):
                needs_redo = stage.is_costly and bool(stage.recipe())
                reason = "is no part of this config"
                self._leftovers.append(Entry(stage, "remove", reason, needs_redo=needs_redo))

    def _waiting(self, step: Step) -> list[Entry]:
        """Returns the entries of those needs of a step that are not finished."""
        # A dictionary is copied into a system's models, and does not change their weights.
        needs = [self.entries[x] for x in step.needs if x.stage.area != "dictionary"]
        return [need for need in needs if need.action != "reuse"]

    def _entry(self, step: Step) -> Entry:
        if not (waiting := self._waiting(step)):
            return examine(step)
        stage, made_from = step.stage, step.stage.recipe().get(NEEDS, ())
        new = [x for x in waiting if x.action == "make" and x.stage.name not in made_from]
        changing = [x for x in waiting if x.differs or (stage.is_costly and x in new)]
        reason = self._inherited_reason(changing) if changing else ""
        if not stage.has_progress() and not stage.has_model_alone():
            return Entry(stage, "make", reason, stage.is_costly or bool(changing))
        if not changing:
            return Entry(stage, "check")
        return Entry(stage, "remake", reason, True, stage.is_costly)

    def _inherited_reason(self, changing: Sequence[Entry]) -> str:
        """A cheap stage is no conflict itself, so its reason is passed on to those that are."""
        named = [self._name(x) for x in changing if x.stage.is_costly or not x.reason]
        if not named:
            return changing[0].reason
        return f"comes from {' and '.join(named)}, which will change"

    def refuse(self, path: Path) -> None:
        """Refuses to write where the user has a file."""
        self._obstacles.append(overwrite_refusal(path))

    def protect(self, inputs: Sequence[Path]) -> None:
        """Refuses any input that lies in a stage which is to change."""
        for path in (x for entry in self.work for x in _inside(entry.stage, inputs)):
            self._obstacles.append(
                f"{path} is an input, which this run would write over. Copy it elsewhere."
            )

    @property
    def listed(self) -> list[Entry]:
        """An entry for each stage. Variants share some, and then any work to do there counts."""
        by_folder: dict[Path, Entry] = {}
        for entry in (*self.entries.values(), *self._leftovers):
            known = by_folder.get(entry.stage.folder)
            if entry.action != "leave" and (not known or known.action == "reuse"):
                by_folder[entry.stage.folder] = entry
        return list(by_folder.values())

    @property
    def work(self) -> list[Entry]:
        """The entries of the stages that may change."""
        return [entry for entry in self.listed if entry.action != "reuse"]

    def describe(self) -> list[str]:
        """Returns a line for each stage, and for each file in the way."""
        lines = []
        for entry in self.listed:
            word = "conflict" if entry.needs_redo and not self._redo else entry.action
            reason = "" if entry.action == "make" else entry.reason
            lines.append(f"{word:9}{self._name(entry)} {reason}".rstrip())
        return lines + [f"conflict {each}" for each in dict.fromkeys(self._obstacles)]

    def check(self) -> None:
        """Refuses a plan with conflicts, and lists them all."""
        lost = [x for x in self.work if x.needs_redo and not self._redo]
        lines = [f"{self._name(x)} {x.reason}." for x in lost]
        if lines := [*dict.fromkeys(self._obstacles), *lines]:
            cure = "Give --redo to throw that work away, go back to what it was made with, or use"
            listed = "".join(f"\n  {line}" for line in lines)
            raise UserError(
                f"Nothing was changed in {self._root}, as this command conflicts with what it "
                f"holds:{listed}\n{cure if lost else 'Or use'} another --out."
            )

    def _name(self, entry: Entry) -> str:
        return str(entry.stage.folder.relative_to(self._root))


def _inside(stage: RunStage, paths: Sequence[Path]) -> list[Path]:
    folders = [folder.resolve() for folder in stage.outputs]
    return [path for path in paths if any(map(path.resolve().is_relative_to, folders))]
