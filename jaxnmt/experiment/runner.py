"""The one place where steps are run: it holds the folder, takes the hosts' turns, and pushes."""

import contextlib
import dataclasses
import functools
import logging
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

from jaxnmt import migration
from jaxnmt.errors import UserError
from jaxnmt.experiment.plan import examine
from jaxnmt.experiment.run_folder import RunStage, overwrite_refusal
from jaxnmt.experiment.steps.base import Step
from jaxnmt.experiment.steps.training import Training
from jaxnmt.runtime.hosts import Hosts
from jaxnmt.storage.claims import exclusive
from jaxnmt.storage.manifests import NEEDS
from jaxnmt.storage.mirror import Mirror

log = logging.getLogger(__name__)


@dataclasses.dataclass
class Runner:
    """Where and how a command runs. With `redo`, stale work is thrown away and made again.

    For a dry run, `print_plan` is given the plan's lines, and ends the command.
    """

    mirror: Mirror = dataclasses.field(default_factory=Mirror)
    hosts: Hosts = dataclasses.field(default_factory=Hosts)
    redo: bool = False
    print_plan: Callable[[list[str]], NoReturn] | None = None
    done: list[Step] = dataclasses.field(default_factory=list)
    _migrated: migration.Replaced = dataclasses.field(default_factory=dict)

    @contextlib.contextmanager
    def locked(self, folder: Path) -> Iterator[Path]:
        """Yields a run folder in today's format, and keeps other commands out of it.

        A remote one is fetched first. A dry run is given a copy of one that must be migrated.
        """
        hosts, pull = self.hosts, functools.partial(self.mirror.pull, folder)
        hosts.publish, hosts.refresh = self.mirror.push, pull
        writes = hosts.is_first and not self.print_plan
        with contextlib.ExitStack() as stack:
            if writes:
                stack.enter_context(exclusive(folder, self.mirror))
            hosts.wait()
            pull()
            hosts.wait()
            if hosts.is_first and migration.is_old(folder):
                if not writes:
                    folder = stack.enter_context(_copy_of_records(folder))
                self._migrated = migration.migrate(folder)
            try:
                yield folder
            finally:
                migration.undo(self._migrated)
            if writes:
                self.mirror.push()
            hosts.wait()

    def keep_migration(self) -> None:
        """Makes a migration final, once the command is known to go ahead."""
        migrated, self._migrated = self._migrated, {}
        if migrated:
            log.info("The folder's records are now in format 2, which earlier releases refuse.")
        for path in filter(Path.exists, migrated):  # At an address too, a kill relies on the order.
            self.mirror.put(path)

    def run(self, step: Step) -> None:
        """Does what is left of a step's work, after that of its needs, and sets its result."""
        if step in self.done:
            return
        for need in step.needs:
            self.run(need)
        stage, hosts = step.stage, self.hosts
        is_finished = hosts.in_turn(lambda: self._begin(step), lambda: self._is_finished(stage))
        takes_part = not is_finished and (hosts.is_first or stage.is_costly)
        results = step.make(hosts) if takes_part else {}
        step.result = hosts.in_turn(
            lambda: None if is_finished else stage.finish(results),
            lambda: step.load(stage.manifest() or {}),
        )
        if isinstance(step, Training):
            hosts.in_turn(step.update_models)
        self.done.append(step)

    def remove(self, stage: RunStage) -> None:
        """Deletes a stage. At an address, its files go before the recipe that disowns them."""
        stage.clear()
        self.hosts.publish()
        stage.remove()

    def _begin(self, step: Step) -> None:
        stage = step.stage
        if path := stage.user_owned_files():
            raise UserError(overwrite_refusal(path))
        entry = examine(step)
        if entry.needs_redo and not self.redo:  # The plan could not know, or an input has changed.
            raise UserError(
                f"{stage.folder} {entry.reason}. "
                "Give --redo to throw that work away, or use another --out."
            )
        if entry.action == "go on":
            stage.reopen()
        elif entry.action != "reuse":
            stage.clear()
            self.hosts.publish()
            stage.begin({NEEDS: [need.stage.name for need in step.needs]} | step.recipe())

    def _is_finished(self, stage: RunStage) -> bool:
        if not stage.recipe():
            raise UserError(
                f"Host {self.hosts.index} does not see what host 0 wrote in {stage.folder}. Give "
                "an --out that all hosts share: a network disk, or an address such as gs://."
            )
        return stage.manifest() is not None


@contextlib.contextmanager
def _copy_of_records(folder: Path) -> Iterator[Path]:
    """Yields a copy of a run folder, in which all but the JSON and YAML files are links."""

    def copy(source: str, target: str) -> None:
        if source.endswith((".json", ".yaml")):
            shutil.copyfile(source, target)
        else:
            Path(target).symlink_to(Path(source).resolve())

    with tempfile.TemporaryDirectory(prefix="jaxnmt-") as scratch:
        yield shutil.copytree(folder, Path(scratch, "run"), copy_function=copy)
