"""The commands that run a model on text: `translate`, `backtranslate` and `score`."""

import logging
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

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
    part_of,
    read_argument,
    read_option,
    refuse_overwriting,
    written_option,
)
from jaxnmt.cli.process import tune_for_jax, warn_of_unused_card
from jaxnmt.config.sections import TEXT_RULES
from jaxnmt.storage.files import as_address, read_aligned, write_lines

log = logging.getLogger(__name__)

# The options that `translate` and `backtranslate` share, by the `search` key that each sets.
_SEARCH_OPTIONS = {
    "beam_size": (int, Option("--beam", metavar="N", help="Beam size; 1 is greedy search.")),
    "batch_size": (int, Option(metavar="N", help="Sentences searched at once.")),
    "method": (str, Option(metavar="NAME", help="beam, greedy or sampling.")),
    "temperature": (float, Option(metavar="T", help="For sampling.")),
    "top_k": (int, Option(metavar="K", help="Sample among the K likeliest units.")),
    "top_p": (float, Option(metavar="P", help="Sample within this much probability.")),
    "seed": (int, Option(metavar="N", help="For sampling.")),
    "precision": (str, Option(metavar="NAME", help="float32, bfloat16 or int8.")),
    "fast": (bool, Option("--fast/--exact", help="Trade a little BLEU for speed.")),
    "protect": (
        bool,
        Option("--protect/--no-protect", help="Keep syntax, and choose by the checks."),
    ),
    "split_sentences": (bool, Option("--split/--no-split", help="Cut lines into sentences.")),
}
Raw = Annotated[bool, Option("--raw", help="Give the model each line as it is, and mend nothing.")]


def with_search_options(command: Callable[..., None]) -> Callable[..., None]:
    """Puts `_SEARCH_OPTIONS` in the place of `**search`, in the signature that Typer reads."""
    *declared, _ = signature(command).parameters.values()
    for key, (kind, option) in _SEARCH_OPTIONS.items():
        hint = Annotated[kind | None, option]  # type: ignore[valid-type]
        declared.append(Parameter(key, Parameter.KEYWORD_ONLY, default=None, annotation=hint))
    command.__signature__ = Signature(declared)  # type: ignore[attr-defined]
    return command


def _search_changes(search: dict[str, Any], raw: bool) -> dict[str, Any]:
    """Returns the `search` keys that were given. `--protect` and `--split` outweigh `--raw`."""
    rules = dict.fromkeys(TEXT_RULES, False) if raw else {}
    return rules | {key: value for key, value in search.items() if value is not None}


@with_search_options
def translate(
    models: Annotated[list[Path], read_argument("MODEL...", help="Several are an ensemble.")],
    input: Input = STREAM,
    output: Output = STREAM,
    format: Annotated[
        str | None,
        Option(metavar="NAME", help="text, or a document's; else by the extension."),
    ] = None,
    review: Annotated[
        Path | None, written_option(help="List the lines that need a person, as a TSV.")
    ] = None,
    marks: Annotated[
        bool, Option("--marks/--no-marks", help="Mark a document's new text as needing review.")
    ] = True,
    nbest: Annotated[
        int | None,
        Option(metavar="N", help="Write N rows for each line: number, log-probability, text."),
    ] = None,
    shortlist: Annotated[
        int | None, Option(metavar="K", help="Try K frequent units and the dictionary's; 0 is all.")
    ] = None,
    unknown_words: Annotated[
        str | None, Option(metavar="NAME", help="For a word model: keep, copy or dictionary.")
    ] = None,
    alignment: Annotated[
        bool, Option("--alignment", help="Add a tab and links of words, as in 0-0 2-1.")
    ] = False,
    attention_plot: Annotated[
        Path | None, written_option(help="Draw the first lines' attention: png, svg, pdf.")
    ] = None,
    encoding: Encoding = "utf-8",
    glossary: Glossary = None,
    raw: Raw = False,
    **search: Any,
) -> None:
    """Translate text, line N for line N, or the text of a document."""
    tune_for_jax()
    warn_of_unused_card()
    from jaxnmt.formats.documents import DocumentRequest
    from jaxnmt.model_store import ModelFolder
    from jaxnmt.translate.files import translate_file
    from jaxnmt.translate.glossary import read_glossary
    from jaxnmt.translate.translator import Translator

    outputs = [path for path in (output, review, attention_plot) if path]
    refuse_overwriting(outputs, [input, glossary] if glossary else [input], models)
    languages = ModelFolder.open(models[0]).languages
    terms = read_glossary(glossary, languages, encoding).terms if glossary else None
    search |= {"shortlist": shortlist, "unknown_words": unknown_words}
    rows = translate_file(
        lambda: Translator.load(*models, glossary=terms, **_search_changes(search, raw)),
        DocumentRequest(input, languages, encoding, marks),
        output,
        format,
        review,
        nbest=nbest,
        alignment=alignment,
        attention_plot=attention_plot,
    )
    log.info("%s%s", rows, " --review FILE lists them." if rows.listed and not review else "")


@with_search_options
def backtranslate(
    out: Annotated[Path, folder_option("The job's folder. Give it again to go on.")],
    model: Model,
    input: Annotated[
        list[Path] | None,
        read_option("-i", "--input", help="A file or a glob. It may be repeated."),
    ] = None,
    shard: Annotated[str, Option(metavar="I/N", help="Do part I of N, counted from 0.")] = "0/1",
    status: Annotated[bool, Option("--status", help="Only say which chunks are missing.")] = False,
    chunk_size: Annotated[int, Option(metavar="N", min=1, max=10**6, help="In lines.")] = 10_000,
    encoding: Encoding = "utf-8",
    glossary: Glossary = None,
    raw: Raw = False,
    **search: Any,
) -> None:
    """Translate much text into DIR/synthetic.<lang>, in chunks that survive a kill."""
    tune_for_jax()
    from jaxnmt.translate.job import Job, backtranslate

    if status:
        print(as_address(Job.open(out, mirror).describe()))
        return
    warn_of_unused_card()
    job = backtranslate(
        model,
        input or [STREAM],
        out,
        _search_changes(search, raw),
        mirror,
        shard=part_of(shard, "--shard"),
        encoding=encoding,
        chunk_lines=chunk_size,
        glossary=glossary,
    )
    print(as_address(job.describe()))


def score(
    model: Model,
    source: Sources,
    target: Targets,
    output: Output = STREAM,
    encoding: Encoding = "utf-8",
) -> None:
    """Print each pair's log-probability, or nan if a side is blank."""
    tune_for_jax()
    warn_of_unused_card()
    from jaxnmt.translate.translator import Translator

    refuse_overwriting([output], [source, target], [model])
    sources, targets = read_aligned([source, target], encoding)
    scores = Translator.load(model).score(sources, targets)
    write_lines(output, (f"{each:.4f}" for each in scores))
