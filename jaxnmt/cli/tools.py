"""The small commands: converting a model, checking, segmenting or scoring text, and `doctor`."""

import json
import logging
import platform
from collections import Counter
from importlib import metadata
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jaxnmt import __version__
from jaxnmt.cli.options import (
    STREAM,
    Encoding,
    Glossary,
    Input,
    Model,
    Output,
    Sources,
    Targets,
    folder_option,
    mirror,
    new_folder_option,
    read_argument,
    read_option,
    refuse_overwriting,
)
from jaxnmt.cli.process import tune_for_jax, unused_card
from jaxnmt.errors import UserError
from jaxnmt.storage.files import as_address, open_text, write_lines

log = logging.getLogger(__name__)

_NEEDED = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "tensorflow-text", "konlpy")
_OPTIONAL = {
    "eflomal": "dictionaries and shortlists",
    "kiwipiepy": "Korean without Java",
    "gcsfs": "gs:// addresses",
}
Language = Annotated[str, Option(metavar="CODE", help="As in ko or en.")]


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


def average(
    models: Annotated[list[Path], read_argument("MODEL...", help="Checkpoints of one run.")],
    out: Annotated[Path, new_folder_option("The new model folder.")],
) -> None:
    """Average the weights of several models into one."""
    from jaxnmt.convert.averaging import average_models

    print(as_address(average_models(models, out).path))


def export(
    model: Model,
    out: Annotated[Path, new_folder_option("The new folder.")],
    format: Annotated[
        str, Option(metavar="NAME", help="ctranslate2, or transformers for an imported model.")
    ] = "ctranslate2",
    quantization: Annotated[
        str, Option(metavar="NAME", help="float32, float16 or int8.")
    ] = "float32",
) -> None:
    """Write a Transformer for CTranslate2, or for transformers."""
    from jaxnmt.convert.export import export_model
    from jaxnmt.model_store import ModelFolder

    export_model(ModelFolder.open(model), out, quantization, format)
    print(as_address(out))


def check(
    source: Sources,
    target: Targets,
    direction: Annotated[str, Option(metavar="S-T", help="Their languages, as in en-de.")],
    output: Output = STREAM,
    glossary: Glossary = None,
    encoding: Encoding = "utf-8",
) -> None:
    """List the translations that need a person, as a TSV. It needs no model."""
    from jaxnmt.tokenize.languages import split_direction
    from jaxnmt.translate.glossary import read_glossary
    from jaxnmt.translate.review import check_files

    if not (languages := split_direction(direction)):
        raise UserError(
            f"--direction is {direction!r}; name two languages, as in en-de or en-pt_BR."
        )
    refuse_overwriting([output], [path for path in (source, target, glossary) if path], [])
    terms = read_glossary(glossary, languages, encoding) if glossary else None
    log.info("%s", check_files((source, target), languages, terms, output, encoding))


def segment(
    model: Model,
    language: Language,
    undo: Annotated[bool, Option("--undo", help="Join units into text again.")] = False,
    input: Input = STREAM,
    output: Output = STREAM,
    encoding: Encoding = "utf-8",
) -> None:
    """Cut text into a model's subword units, or join them again."""
    from jaxnmt.model_store import ModelFolder
    from jaxnmt.tokenize.segmenter import segment_lines

    refuse_overwriting([output], [input], [model])
    segmenter = ModelFolder.open(model).segmenter(language.lower())
    lines, _ = open_text(input, encoding)
    write_lines(output, segment_lines(segmenter, lines, undo=undo))


def evaluate(
    hypotheses: Annotated[list[Path], read_argument("HYP...", help="Files of translations.")],
    reference: Annotated[
        list[Path], read_option(help="The right translations. Repeat it for several.")
    ],
    language: Language,
    as_json: Annotated[bool, Option("--json", help="Print a JSON list.")] = False,
    tokenize: Annotated[
        str | None, Option(metavar="NAME", help="13a, intl, char, zh, none, komoran or kiwi.")
    ] = None,
    lowercase: Annotated[bool, Option("--lowercase", help="Ignore case in BLEU.")] = False,
    encoding: Encoding = "utf-8",
    reference_encoding: Annotated[
        str | None, Option(metavar="NAME", help="Of all but HYP: translate writes UTF-8.")
    ] = None,
    training_text: Annotated[
        Path | None, read_option(help="Its target side. Adds chrF3 and word F1.")
    ] = None,
    rare_rank: Annotated[
        int, Option(metavar="N", min=0, help="A word outside its N most frequent is rare.")
    ] = 50_000,
) -> None:
    """Score translations by BLEU and chrF, and test each later file against the first."""
    from jaxnmt.cli.tables import print_evaluations
    from jaxnmt.metrics.evaluation import Scoring, evaluate_files

    scoring = Scoring(language, tokenize, lowercase, rare_rank)
    found = evaluate_files(
        hypotheses, reference, scoring, encoding, reference_encoding, training_text
    )
    named = list(zip(map(as_address, hypotheses), found, strict=True))
    if as_json:
        print(json.dumps([{"file": name, **each.to_json()} for name, each in named], indent=2))
    else:
        print_evaluations(named)


def doctor(
    benchmark: Annotated[
        bool,
        Option("--benchmark", help="Also train and search for a minute, and check the results."),
    ] = False,
) -> None:
    """Show the devices, versions and Java, and what is missing."""
    tune_for_jax()
    rows = {"jaxnmt": __version__, "python": platform.python_version()}
    rows |= {name: _version(name, "training") for name in _NEEDED}
    rows |= {name: _version(name, use) for name, use in _OPTIONAL.items()}
    for name, found in (rows | {"Java": _java(), "devices": _devices()}).items():
        print(f"{name:<18}{found}", flush=True)
    if benchmark:
        _try_device()


def _try_device() -> None:
    from jaxnmt.device_trial import try_device

    is_right = True
    for name, text, right in try_device():
        print(f"{name:<18}{text}{'' if right else ': WRONG'}", flush=True)
        is_right &= right
    if not is_right:
        raise UserError("This device's results are not the CPU's. Please report the lines above.")


def _version(name: str, use: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return f"missing, and needed for {use}: pip install {name}"


def _java() -> str:
    from jaxnmt.tokenize.korean import find_java

    try:
        return str(find_java())
    except UserError as error:
        return f"missing. {error}"


def _devices() -> str:
    try:
        import jax

        from jaxnmt.runtime.devices import local_device

        kinds = Counter(device.device_kind for device in jax.local_devices())
    except (ImportError, RuntimeError) as error:
        return f"none, as JAX does not start: {error}"
    found = ", ".join(f"{count} × {kind}" for kind, count in kinds.items())
    found += f"; training in {local_device().training_precision}"
    return ". ".join(filter(None, [found, unused_card()]))
