"""The plan: what a command will reuse, make and remove, and what stands in its way.

It is made before any work, and changes nothing in the run folder. A cheap step with changed
settings may still give the same bytes, so where costly work depends on one, it is rehearsed in a
scratch folder, and that work is judged by the result.
"""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from jaxnmt.errors import UserError
from jaxnmt.experiment.run_folder import RunFolder
from jaxnmt.experiment.steps.base import LOST, Step
from jaxnmt.storage.manifests import Stage, as_json

Action = Literal["reuse", "go on", "make", "remake", "remove"]
_COSTLY_KINDS = ("training", "back-translation")


class Entry(NamedTuple):
    """What is to be done with a stage, and why. If `loses_work`, that needs --redo."""

    stage: Stage
    action: Action
    reason: str = ""
    loses_work: bool = False


def with_needs(goals: Iterable[object], steps: Sequence[Step]) -> list[Step]:
    """Returns those of `steps` that the goals need, in their order. Each follows its needs."""
    wanted = {goal for goal in goals if isinstance(goal, Step)}
    for step in reversed(steps):
        if step in wanted:
            wanted.update(step.needs, step.uses)
    return [step for step in steps if step in wanted]


@dataclasses.dataclass
class Plan:
    """`is_partial` is for `prepare` and `train`, which answer only for what they change."""

    root: Path
    scratch: Path
    redo: bool
    is_partial: bool
    entries: dict[Path, Entry] = dataclasses.field(default_factory=dict)
    in_the_way: list[str] = dataclasses.field(default_factory=list)
    _finished: set[Step] = dataclasses.field(default_factory=set)
    _changing: set[Step] = dataclasses.field(default_factory=set)
    _causes: dict[Step, list[str]] = dataclasses.field(default_factory=dict)
    _rehearsed: dict[Step, Stage] = dataclasses.field(default_factory=dict)
    _folders: set[Path] = dataclasses.field(default_factory=set)

    def add(self, steps: Sequence[Step], wanted: Sequence[Step]) -> None:
        """Judges the wanted steps, and what the folder holds of the other `steps`."""
        self._folders.update(step.stage.folder for step in steps)
        costly = [step for step in steps if step.is_costly and step.has_progress()]
        supporting = {need for step in with_needs(costly, steps) for need in step.needs}
        for step in wanted:
            self._judge(step, True, step in supporting)
        if not self.is_partial or self.changes_anything:
            places = {step.stage.folder for step in wanted}
            for step in steps:
                if step not in wanted and step.stage.folder not in places:
                    self._judge(step, False, step in supporting)

    def is_finished(self, step: Step) -> bool:
        """Returns whether a step's result is known already."""
        return step in self._finished

    def _judge(self, step: Step, is_wanted: bool, supports_work: bool) -> None:
        needs = step.needs if is_wanted else step.made_from()
        changing = [self._name(x.stage.folder) for x in needs if x in self._changing]
        is_ready = all(map(self.is_finished, step.needs))
        inherited = [key for need in step.needs for key in self._causes.get(need, ())]
        if is_ready and step.is_needless():
            self._folders.discard(step.stage.folder)
            self._causes[step] = inherited
            return self._finish(step)
        if not is_ready and not changing:
            return None  # It is not wanted, and follows work that is left unfinished.
        has_progress = step.has_progress()
        changes = step.changes() if is_ready and has_progress else []
        # A key with no section is a hash of input, whose cause lies further up.
        settings = [key for key in changes if "." in key]
        causes = sorted({*settings, *(inherited if changes != settings else ())}) or changes
        if is_ready and has_progress and not changes and step.is_done():
            self._causes[step] = inherited if not step.is_costly else []
            self._enter(step, "reuse", is_shown=is_wanted)
            return self._finish(step)
        if not is_wanted and self.is_partial and changes and not inherited:
            return None  # It was out of date before, and that is for `run` to say.
        step.is_stale = has_progress and bool(changing or changes)
        reason = _reason(changing, causes, step.is_costly) if step.is_stale else ""
        if is_ready and supports_work and not step.is_costly:
            self._causes[step] = causes
            self._enter(step, "remake" if step.is_stale else "make", reason)
            self._rehearse(step)
        elif is_wanted:
            action: Action = "remake" if step.is_stale else "go on" if has_progress else "make"
            self._changing.add(step)
            self._enter(step, action, reason)
            step.check()
        elif step.is_stale or changing:
            self._changing.add(step)
            self._enter(step, "remove", reason, is_shown=has_progress)
        elif step.is_costly and has_progress and step.stage.manifest():
            self._finish(step)  # It could train further, but will not.
        return None

    def _finish(self, step: Step) -> None:
        step.read_result()
        self._finished.add(step)

    def _enter(self, step: Step, action: Action, reason: str = "", is_shown: bool = True) -> None:
        if not is_shown:
            return
        stage = step.stage
        entry = Entry(stage, action, reason, step.is_stale and step.is_costly)
        if step.has_output_alone() and not step.users_files():
            entry = Entry(stage, "remake", "is gone, and its model would be replaced", True)
        if self.entries.setdefault(stage.folder, entry).action == "reuse":  # Variants share some.
            self.entries[stage.folder] = entry
        if path := step.users_files():
            self.refuse_users(path)

    def _rehearse(self, step: Step) -> None:
        trial = Stage(self.scratch / str(len(self._finished)), step.stage.kind)
        step.check()
        results = as_json(step.rehearse(trial.folder))
        trial.begin(step.recipe())
        trial.finish(results)
        step.recorded, step.result = trial.recipe(), step.load(trial.folder, results)
        self._rehearsed[step] = trial
        self._finished.add(step)

    def add_leftovers(self, folder: RunFolder, inputs: Sequence[Path]) -> None:
        """Marks for removal the folder's stages that are no step's, unless one holds an input."""
        for stage in folder.begun_stages():
            if stage.folder not in self._folders and not _inside(stage, inputs):
                loses_work = stage.kind in _COSTLY_KINDS and bool(stage.recipe())
                reason = "is no part of this config"
                self.entries[stage.folder] = Entry(stage, "remove", reason, loses_work)

    def protect(self, inputs: Sequence[Path]) -> None:
        """Refuses any input that lies in a stage which is to change."""
        for entry in self.entries.values():
            for path in _inside(entry.stage, inputs) if entry.action != "reuse" else ():
                self.in_the_way.append(
                    f"{path} is an input, which this run would write over. Copy it elsewhere."
                )

    def refuse_users(self, path: Path) -> None:
        """Refuses to write where the user has a file."""
        self.in_the_way.append(f"{path} is yours, and a run would write over it. Move it.")

    @property
    def changes_anything(self) -> bool:
        """Whether there is any work to do."""
        return any(entry.action != "reuse" for entry in self.entries.values())

    def describe(self) -> list[str]:
        """Returns a line for each stage, and for each conflict."""
        lines = []
        for stage, action, reason, loses_work in self.entries.values():
            word = "conflict" if loses_work and not self.redo else action
            lines.append(f"{word:9}{self._name(stage.folder)} {reason}".rstrip())
        return lines + [f"conflict {each}" for each in dict.fromkeys(self.in_the_way)]

    def check(self) -> None:
        """Refuses a plan with conflicts, and lists them all."""
        lost = [x for x in self.entries.values() if x.loses_work and not self.redo]
        lines = [f"{self._name(x.stage.folder)} {x.reason}." for x in lost]
        if lines := [*dict.fromkeys(self.in_the_way), *lines]:
            cure = "Give --redo to throw that work away, go back to what it was made with, or use"
            listed = "".join(f"\n  {line}" for line in lines)
            raise UserError(
                f"Nothing was changed in {self.root}, as this command conflicts with what it holds:"
                f"{listed}\n{cure if lost else 'Or use'} another --out."
            )

    def clear_the_way(self, publish: Callable[[], None]) -> None:
        """Deletes what is to go or is cheap and stale, and moves what was rehearsed into place.

        Costly work stays until its turn, when what it was made from may prove to be the same. So
        does the best model, which may be in use for the hours that its successor takes.
        """
        for step, trial in self._rehearsed.items():
            step.adopt(trial, publish)
        adopted = {step.stage.folder for step in self._rehearsed}
        for stage, action, _, loses_work in self.entries.values():
            stage.tidy()
            is_cheap = action == "remake" and not loses_work and stage.folder not in adopted
            if action == "remove" or (is_cheap and stage.kind != "choice"):
                stage.clear()
                publish()
                stage.remove()

    def _name(self, folder: Path) -> str:
        return str(folder.relative_to(self.root))


def _reason(changing: Sequence[str], causes: Sequence[str], is_costly: bool) -> str:
    if changing:
        return f"comes from {' and '.join(changing)}, which will change"
    if causes == [LOST]:
        return "has no whole model left"
    if is_costly and causes == ["data.test"]:
        return "was made from lines that are in the new data.test"
    return f"was made with a different {', '.join(causes)}"


def _inside(stage: Stage, paths: Sequence[Path]) -> list[Path]:
    folders = [folder.resolve() for folder in stage.outputs]
    return [path for path in paths if any(map(path.resolve().is_relative_to, folders))]
