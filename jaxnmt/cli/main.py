"""The `jaxnmt` command. Each subcommand imports what it needs when it runs, so help is instant."""

import os
import sys
from typing import Annotated

import typer

from jaxnmt import __version__
from jaxnmt.cli import display, experiments, texts
from jaxnmt.errors import UserError

app = typer.Typer(
    help="Neural machine translation with back-translation. Try: jaxnmt run --out demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    experiments.run,
    experiments.prepare,
    experiments.train,
    experiments.compare,
    texts.translate,
    texts.average,
    texts.backtranslate,
    texts.score,
    texts.segment,
    texts.evaluate,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"jaxnmt {__version__}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    display.install()


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="jaxnmt")
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        sys.exit(f"Error: {place}{error.strerror or error}. Check the path and the disk.")
