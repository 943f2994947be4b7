"""The commands that take a config and fill a run folder."""

import contextlib
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

from typer import Argument, Exit, Option

from jaxnmt.cli.options import (
    STREAM,
    Encoding,
    Output,
    folder_option,
    hosts,
    mirror,
    part_of,
    read_argument,
    read_option,
)
from jaxnmt.cli.process import tune_for_jax, warn_of_unused_card
from jaxnmt.errors import UserError
from jaxnmt.runtime.workers import collect_garbage_rarely
from jaxnmt.storage.files import as_address

if TYPE_CHECKING:
    from jaxnmt.experiment.runner import Runner

ConfigFile = Annotated[Path, read_argument("CONFIG", "A YAML file of settings.")]
Out = Annotated[Path, folder_option("The run folder. Give it again to go on.")]
Overrides = Annotated[
    list[str] | None, Argument(metavar="[KEY=VALUE]...", help="As in training.steps=50.")
]
Coordinator = Annotated[
    str | None, Option(metavar="HOST:PORT", help="With several hosts: host 0, and a free port.")
]
Process = Annotated[str | None, Option(metavar="I/N", help="This is host I of N, counted from 0.")]
Distributed = Annotated[
    bool, Option("--distributed", help="Let JAX find the hosts of a TPU pod or a Slurm job.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Only print what would be reused and made.")]
Redo = Annotated[bool, Option("--redo", help="Remake the training and jobs that are stale.")]

_AFTER_THE_DEMO = """
Try the model:

  echo {sentence} | {command} translate {model}

To train on your own files, such as corpus/train.ko, corpus/train.en and corpus/mono.en:

  {command} init corpus -o my.yaml
  {command} run my.yaml --out runs/mine"""


def init(
    files: Annotated[list[Path], read_argument("FILE...", "Your corpus files, or their folder.")],
    source: Annotated[str | None, Option(metavar="CODE", help="As in ko.")] = None,
    target: Annotated[str | None, Option(metavar="CODE", help="As in en.")] = None,
    monolingual: Annotated[
        list[Path] | None, read_option(help="Text with no translation. It may be repeated.")
    ] = None,
    architecture: Annotated[
        str, Option(metavar="NAME", help="luong_lstm, bahdanau_gru or transformer.")
    ] = "luong_lstm",
    columns: Annotated[
        str | None, Option(metavar="A,B", help="A table's source and target, by heading or number.")
    ] = None,
    misaligned: Annotated[
        str, Option(metavar="NAME", help="For misaligned pairs: refuse, drop or keep.")
    ] = "refuse",
    start: Annotated[
        Path | None,
        Option("--from", metavar="MODEL", help="A model to fine-tune.", parser=mirror.fetch),
    ] = None,
    encoding: Encoding = "utf-8",
    output: Output = STREAM,
) -> None:
    """Write a short config for your files."""
    from jaxnmt.init import Overrides, first_config
    from jaxnmt.storage.files import write_lines

    mirror.pull(output)
    if output.is_file() and output.parent != Path("/dev"):
        raise UserError(f"{output} exists. Delete it, or give -o another name.")
    overrides = Overrides(source, target, architecture, encoding, columns, misaligned, start)
    write_lines(output, first_config(files, monolingual or [], overrides))
    name = "CONFIG" if output == STREAM else shlex.quote(as_address(output))
    print(f"Check the config, and then run: jaxnmt run {name} --out runs/mine", file=sys.stderr)


def run(
    out: Out,
    arguments: Annotated[
        list[str] | None,
        Argument(metavar="[CONFIG] [KEY=VALUE]...", help="With no CONFIG, the built-in demo."),
    ] = None,
    coordinator: Coordinator = None,
    process: Process = None,
    distributed: Distributed = False,
    dry_run: DryRun = False,
    redo: Redo = False,
) -> None:
    """Train, back-translate, train again, and say whether that helped."""
    _start_jax(coordinator, process, distributed, dry_run)
    from jaxnmt.cli.tables import print_all
    from jaxnmt.config.sections import load_config
    from jaxnmt.demo import corpus as demo
    from jaxnmt.experiment import pipeline
    from jaxnmt.experiment.report.run import summarize_run

    first, *rest = arguments or [""]
    is_demo = not arguments or (bool(re.match(r"[\w.]+=", first)) and not os.path.isfile(first))
    with contextlib.ExitStack() as stack:
        if is_demo:
            mirror.pull(out)
            config = stack.enter_context(demo.demo_config(out, arguments or ()))
            print("Running the demo, on generated text. It takes a few minutes.", file=sys.stderr)
        else:
            config = load_config(mirror.fetch(first), rest)
        results = pipeline.run(config, out, _runner(dry_run, redo), generated=is_demo)
    print_all(summarize_run(results, config.languages, out))
    print(f"The report is {as_address(out / 'report.html')}")
    if is_demo:
        model = out / results["best"][0]["model"]
        sentence, path = shlex.quote(demo.EXAMPLE), shlex.quote(as_address(model))
        print(_AFTER_THE_DEMO.format(sentence=sentence, command=_this_command(), model=path))


def prepare(
    config: ConfigFile,
    out: Out,
    overrides: Overrides = None,
    dry_run: DryRun = False,
    redo: Redo = False,
) -> None:
    """Clean, segment and shard the corpus, and print its statistics."""
    collect_garbage_rarely()
    from jaxnmt.cli.tables import print_all
    from jaxnmt.config.sections import load_config
    from jaxnmt.experiment import pipeline
    from jaxnmt.experiment.report.run import summarize_data

    prepared = pipeline.prepare(load_config(config, overrides or ()), out, _runner(dry_run, redo))
    print_all(summarize_data(prepared))


def train(
    config: ConfigFile,
    out: Out,
    overrides: Overrides = None,
    coordinator: Coordinator = None,
    process: Process = None,
    distributed: Distributed = False,
    dry_run: DryRun = False,
    redo: Redo = False,
) -> None:
    """Prepare if needed, and train DIR/models/baseline.SRC-TGT."""
    _start_jax(coordinator, process, distributed, dry_run)
    from jaxnmt.config.sections import load_config
    from jaxnmt.experiment import pipeline

    trained = pipeline.train(load_config(config, overrides or ()), out, _runner(dry_run, redo))
    print(as_address(trained.model.path))


def compare(
    config: ConfigFile,
    out: Out,
    overrides: Overrides = None,
    coordinator: Coordinator = None,
    process: Process = None,
    distributed: Distributed = False,
    dry_run: DryRun = False,
    redo: Redo = False,
) -> None:
    """Train each variant under the config's `compare` key, and report on them all."""
    _start_jax(coordinator, process, distributed, dry_run)
    from jaxnmt.cli.tables import print_all
    from jaxnmt.experiment.compare import compare
    from jaxnmt.experiment.report.comparison import comparison_tables
    from jaxnmt.experiment.variants import load_variants

    variants = load_variants(config, overrides or ())
    results = compare(variants, out, _runner(dry_run, redo))
    for title, table in comparison_tables(results, variants.languages[1]):
        print_all([f"{title}\n", table])
    print_all([*results["caveats"], f"The report is {as_address(out / 'report.html')}"])


def distill(
    config: ConfigFile,
    teacher: Annotated[
        list[Path],
        Option(metavar="MODEL", help="Repeat it for an ensemble.", parser=mirror.fetch),
    ],
    out: Out,
    overrides: Overrides = None,
    coordinator: Coordinator = None,
    process: Process = None,
    distributed: Distributed = False,
    dry_run: DryRun = False,
    redo: Redo = False,
) -> None:
    """Train DIR/models/student.SRC-TGT, a small and fast model, on a teacher's translations."""
    _start_jax(coordinator, process, distributed, dry_run)
    from jaxnmt.cli.tables import print_all
    from jaxnmt.config.sections import load_config
    from jaxnmt.experiment.distill import distill
    from jaxnmt.experiment.report.distillation import summarize_distillation

    settings = load_config(config, overrides or ())
    results = distill(settings, teacher, out, _runner(dry_run, redo))
    print_all(summarize_distillation(results, settings.languages, out))
    print(f"The report is {as_address(out / 'report.html')}")


def _runner(dry_run: bool, redo: bool) -> "Runner":
    from jaxnmt.experiment.runner import Runner

    def print_plan(lines: list[str]) -> NoReturn:
        print(as_address("\n".join(lines)))
        raise Exit

    return Runner(mirror, hosts, redo, print_plan if dry_run else None)


def _start_jax(
    coordinator: str | None, process: str | None, distributed: bool, dry_run: bool
) -> None:
    """Sets the process up, and joins the other hosts if there are any."""
    tune_for_jax()
    if bool(coordinator) != bool(process) or (coordinator and distributed):
        raise UserError("Give --coordinator HOST:PORT with --process I/N, or --distributed alone.")
    if coordinator and not re.fullmatch(r"\S+:[0-9]{1,5}", coordinator):
        raise UserError(f"--coordinator is {coordinator!r}; write HOST:PORT, as in node0:8476.")
    if (coordinator or distributed) and not dry_run:
        hosts.join(coordinator, part_of(process, "--process") if process else None)
    warn_of_unused_card()


def _this_command() -> str:
    """What to type to reach this jaxnmt, whose environment may not be active."""
    script = Path(sys.executable).with_name("jaxnmt")
    if shutil.which("jaxnmt") == str(script):
        return "jaxnmt"
    return shlex.join([str(script)] if script.exists() else [sys.executable, "-m", "jaxnmt"])
