"""The `import` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jaxnmt.cli.context import mirror
from jaxnmt.cli.options import folder_option
from jaxnmt.cli.process import tune_for_jax
from jaxnmt.storage.files import as_address


def import_(
    name: Annotated[
        str,
        Argument(metavar="NAME_OR_FOLDER", help="As in Helsinki-NLP/opus-mt-en-de, or a copy."),
    ],
    source: Annotated[str, Option(metavar="CODE", help="The language that it is to read.")],
    target: Annotated[str, Option(metavar="CODE", help="The language that it is to write.")],
    out: Annotated[Path, folder_option("The new model folder.")],
    revision: Annotated[
        str | None, Option(metavar="NAME", help="A branch, tag or commit on the hub.")
    ] = None,
    prefix: Annotated[
        str | None, Option(metavar="TEXT", help="For T5: the task's words, if they are unusual.")
    ] = None,
    source_tag: Annotated[
        str | None, Option(metavar="TAG", help="The model's tag, if not the nearest to --source.")
    ] = None,
    target_tag: Annotated[
        str | None, Option(metavar="TAG", help="The model's tag, if not the nearest to --target.")
    ] = None,
) -> None:
    """Make a model folder from a Marian, M2M100, NLLB or T5 model on Hugging Face."""
    tune_for_jax()
    from jaxnmt.convert.importing import import_model, show_a_translation
    from jaxnmt.convert.prompts import PromptOptions

    options = PromptOptions(prefix, source_tag, target_tag)
    folder = import_model(name, (source, target), out, mirror, revision, options)
    show_a_translation(folder)
    print(as_address(folder.path))
