"""What the commands share: kinds of argument, and the mirror that stands for remote files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from jaxnmt.errors import UserError
from jaxnmt.runtime.hosts import Hosts
from jaxnmt.storage.files import claim_outputs, find_files
from jaxnmt.storage.mirror import Mirror

# One of each for the process: the copies of remote files, and the hosts that it trains with.
mirror, hosts = Mirror(), Hosts()


def read_argument(metavar: str, help: str) -> Any:
    """Declares a path that is read. An address is fetched, and the command is given its copy."""
    return Argument(metavar=metavar, help=help, parser=mirror.fetch)


def read_option(*flags: str, help: str) -> Any:
    """As `read_argument`, for an option."""
    return Option(*flags, metavar="FILE", help=help, parser=mirror.fetch)


def written_option(*flags: str, help: str) -> Any:
    """Declares a file that is written. An address is put when the command ends."""
    return Option(*flags, metavar="FILE", help=help, parser=mirror.writable)


def folder_option(help: str) -> Any:
    """Declares a folder that the command works in."""
    return Option(metavar="DIR", help=help, parser=mirror.output)


def new_folder_option(help: str) -> Any:
    """Declares a folder that must be new or empty."""

    def parse(name: str) -> Path:
        if mirror.names_in(path := mirror.output(name)):
            raise UserError(f"{path} is not empty. Use a new folder for --out.")
        return path

    return Option(metavar="DIR", help=help, parser=parse)


STREAM = Path("-")
Input = Annotated[Path, read_option("-i", "--input", help="- is standard input.")]
Output = Annotated[Path, written_option("-o", "--output", help="- is standard output.")]
Encoding = Annotated[str, Option(metavar="NAME", help="Of every input, as in cp949 or utf-16.")]
Model = Annotated[Path, read_argument("MODEL", help="As in DIR/models/baseline.ko-en.")]
Sources = Annotated[Path, read_option(help="The sentences.")]
Targets = Annotated[Path, read_option(help="Their translations.")]
Glossary = Annotated[Path | None, read_option(help="A table of terms and their translations.")]


def part_of(text: str, flag: str) -> tuple[int, int]:
    """Returns the two numbers of `I/N`."""
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text.strip())
    if not match or int(match[1]) >= int(match[2]):
        raise UserError(f"{flag} is {text!r}; write I/N with I from 0 to N-1, as in 0/4.")
    return int(match[1]), int(match[2])


def refuse_overwriting(
    outputs: Sequence[Path], texts: Sequence[Path], models: Sequence[Path]
) -> None:
    """Refuses to write over a text that the command reads, or over a file of one of its models."""
    from jaxnmt.model_store import ModelFolder

    inputs = [path for pattern in texts for path in find_files(pattern)]
    claim_outputs(outputs, inputs + [x for each in models for x in ModelFolder.open(each).files])
