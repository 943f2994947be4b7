"""The commands that take text, most of them with a finished model."""

import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from jaxnmt.cli.context import mirror
from jaxnmt.cli.options import (
    STREAM,
    Encoding,
    Input,
    Output,
    folder_option,
    new_folder_option,
    part_of,
    read_argument,
    read_option,
    refuse_overwriting,
)
from jaxnmt.cli.process import tune_for_jax, warn_of_unused_card
from jaxnmt.cli.search_options import (
    BatchSize,
    Beam,
    Fast,
    Glossary,
    Method,
    Precision,
    Protect,
    Raw,
    Seed,
    Split,
    Temperature,
    TopK,
    TopP,
    text_rules,
)
from jaxnmt.errors import UserError
from jaxnmt.storage.files import as_address

log = logging.getLogger(__name__)

Model = Annotated[Path, read_argument("MODEL", help="As in DIR/models/baseline.ko-en.")]
Language = Annotated[str, Option(metavar="CODE", help="As in ko or en.")]


def average(
    models: Annotated[list[Path], read_argument("MODEL...", help="Checkpoints of one run.")],
    out: Annotated[Path, new_folder_option("The new model folder.")],
) -> None:
    """Average the weights of several models into one."""
    from jaxnmt.convert.averaging import average_models

    print(as_address(average_models(models, out).path))


def export(
    model: Model,
    out: Annotated[Path, new_folder_option("The new CTranslate2 folder.")],
    quantization: Annotated[
        str, Option(metavar="NAME", help="float32, float16 or int8.")
    ] = "float32",
) -> None:
    """Write a Transformer as a CTranslate2 model."""
    from jaxnmt.convert.export import export_model
    from jaxnmt.model_store import ModelFolder

    export_model(ModelFolder.open(model), out, quantization)
    print(as_address(out))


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
    beam: Beam = None,
    batch_size: BatchSize = None,
    method: Method = None,
    temperature: Temperature = None,
    top_k: TopK = None,
    top_p: TopP = None,
    seed: Seed = None,
    precision: Precision = None,
    fast: Fast = None,
    glossary: Glossary = None,
    protect: Protect = None,
    split: Split = None,
    raw: Raw = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Translate much text into DIR/synthetic.<lang>, in chunks that survive a kill."""
    tune_for_jax()
    from jaxnmt.model_store import ModelFolder
    from jaxnmt.translate.job import Job, backtranslate
    from jaxnmt.translate.translator import search_config

    if status:
        print(as_address(Job.open(out, mirror).describe()))
        return
    warn_of_unused_card()
    part, folder = part_of(shard, "--shard"), ModelFolder.open(model)
    search = search_config(
        folder,
        beam_size=beam,
        batch_size=batch_size,
        method=method,
        temperature=temperature,
        top_k=top_k,
        top_p=top_p,
        seed=seed,
        precision=precision,
        fast=fast,
        **text_rules(protect, split, raw),
    )
    inputs = input or [STREAM]
    job = backtranslate(
        folder,
        inputs,
        out,
        search,
        mirror,
        shard=part,
        encoding=encoding,
        chunk_lines=chunk_size,
        glossary=glossary,
    )
    print(as_address(job.describe()))


def score(
    model: Model,
    source: Annotated[Path, read_option(help="The sentences.")],
    target: Annotated[Path, read_option(help="Their translations.")],
    output: Output = STREAM,
    encoding: Encoding = "utf-8",
) -> None:
    """Print each pair's log-probability, or nan if a side is blank."""
    tune_for_jax()
    warn_of_unused_card()
    from jaxnmt.storage.files import read_aligned, write_lines
    from jaxnmt.translate.translator import Translator

    refuse_overwriting([output], [source, target], [model])
    sources, targets = read_aligned([source, target], encoding)
    scores = Translator.load(model).score(sources, targets)
    write_lines(output, (f"{each:.4f}" for each in scores))


def check(
    source: Annotated[Path, read_option(help="The sentences.")],
    target: Annotated[Path, read_option(help="Their translations.")],
    direction: Annotated[str, Option(metavar="S-T", help="Their languages, as in en-de.")],
    output: Output = STREAM,
    glossary: Glossary = None,
    encoding: Encoding = "utf-8",
) -> None:
    """List the translations that need a person, as a TSV. It needs no model."""
    from jaxnmt.tokenize.languages import split_direction
    from jaxnmt.translate.review import check_files
    from jaxnmt.translate.terms import read_glossary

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
    from jaxnmt.storage.files import open_text, write_lines
    from jaxnmt.translate.segmenting import segment_lines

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
    from jaxnmt.cli.tables import print_rare_words, print_scores, print_signatures
    from jaxnmt.metrics.evaluation import Scoring, evaluate_files

    scoring = Scoring(language, tokenize, lowercase, rare_rank)
    found = evaluate_files(
        hypotheses, reference, scoring, encoding, reference_encoding, training_text
    )
    named = list(zip(map(as_address, hypotheses), found, strict=True))
    if as_json:
        print(json.dumps([{"file": name, **each.to_json()} for name, each in named], indent=2))
        return
    print_scores(["file"], [([name], each.scores) for name, each in named])
    if training_text:
        print_rare_words((name, each.rare_words) for name, each in named if each.rare_words)
    print_signatures(found[0].scores)
    for name, each in named[1:]:
        print(f"{name} against {named[0][0]}: {each.difference}")
