"""The `jaxnmt` command. Each subcommand imports what it needs when it runs, so help is instant."""

import os
import sys
import traceback
from typing import Annotated

import typer

from jaxnmt import __version__
from jaxnmt.cli import display, experiments, serve, tools, translate
from jaxnmt.cli.options import hosts, mirror
from jaxnmt.errors import UserError, describe
from jaxnmt.storage.files import as_address

app = typer.Typer(
    help="Neural machine translation with back-translation. Try: jaxnmt run --out demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    experiments.init,
    experiments.run,
    experiments.prepare,
    experiments.train,
    experiments.compare,
    experiments.distill,
    tools.import_,
    translate.translate,
    serve.serve,
    tools.average,
    tools.export,
    translate.backtranslate,
    translate.score,
    tools.check,
    tools.segment,
    tools.evaluate,
    tools.doctor,
):
    app.command(command.__name__.removesuffix("_"))(command)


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
    """Runs the command, and turns a user's error into one message."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        _run_command()
    except UserError as error:
        _fail(str(error))
    except OSError as error:
        _fail(describe(error))
    except Exception as error:
        if hosts.count == 1:
            raise
        traceback.print_exc()
        _fail(f"{error!s:.300}\nIf a host was lost, give the same command again on every host.")
    finally:
        mirror.close()


def _run_command() -> None:
    try:
        app(prog_name="jaxnmt")
    except SystemExit as stop:
        if stop.code and hosts.count > 1:
            _fail("This host was interrupted.")
        if not stop.code and hosts.is_first:
            mirror.push_or_keep()
        raise


def _fail(message: str) -> None:
    text = f"Error: {as_address(message)}"
    if hosts.count > 1:  # On an orderly exit, JAX would wait for hosts that wait for this one.
        print(text, file=sys.stderr, flush=True)
        mirror.close()
        os._exit(1)
    sys.exit(text)
