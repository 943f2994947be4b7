"""The `translate` command."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

from typer import Option

from jaxnmt.cli.bursts import bursts
from jaxnmt.cli.options import (
    STREAM,
    Encoding,
    Input,
    Output,
    read_argument,
    refuse_overwriting,
    written_option,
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
from jaxnmt.runtime import progress
from jaxnmt.storage.files import open_output, open_text

if TYPE_CHECKING:
    from jaxnmt.translate.attention_plot import AttentionPlot
    from jaxnmt.translate.review import Review
    from jaxnmt.translate.translator import Translator

log = logging.getLogger(__name__)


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
    beam: Beam = None,
    batch_size: BatchSize = None,
    nbest: Annotated[
        int | None,
        Option(metavar="N", help="Write N rows for each line: number, log-probability, text."),
    ] = None,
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
) -> None:
    """Translate text, line N for line N, or the text of a document."""
    tune_for_jax()
    warn_of_unused_card()
    from jaxnmt.formats.documents import Request
    from jaxnmt.formats.suffixes import open_document
    from jaxnmt.model_store import ModelFolder
    from jaxnmt.translate.attention_plot import AttentionPlot
    from jaxnmt.translate.review import open_review
    from jaxnmt.translate.terms import read_glossary
    from jaxnmt.translate.translator import Translator

    outputs = [path for path in (output, review, attention_plot) if path]
    refuse_overwriting(outputs, [input, glossary] if glossary else [input], models)
    languages = ModelFolder.open(models[0]).languages
    if not (document := open_document(Request(input, languages, encoding, marks), format)):
        lines, total = open_text(input, encoding)
    elif nbest is not None or alignment or attention_plot:
        raise UserError("A document has no place for --nbest or alignments. Leave them out.")
    terms = read_glossary(glossary, languages, encoding).terms if glossary else None
    plot = AttentionPlot(attention_plot) if attention_plot else None
    with (
        open_review(review, "entry" if document else "line") as rows,
        open_output(output) as stream,
    ):
        translator = Translator.load(
            *models,
            glossary=terms,
            beam_size=beam,
            batch_size=batch_size,
            method=method,
            temperature=temperature,
            top_k=top_k,
            top_p=top_p,
            seed=seed,
            precision=precision,
            fast=fast,
            shortlist=shortlist,
            unknown_words=unknown_words,
            **text_rules(protect, split, raw),
        )
        if document:
            with progress.task("Translating", None, shown=not stream.isatty()):
                stream.write(translator.translate_document(document, rows))
        else:
            _write_lines(translator, lines, total, stream, rows, nbest, alignment, plot)
    if plot:
        plot.save()
    log.info("%s%s", rows, " --review FILE lists them." if rows.listed and not review else "")


def _write_lines(
    translator: "Translator",
    lines: Iterable[str],
    total: int | None,
    stream: IO[bytes],
    review: "Review",
    nbest: int | None,
    alignment: bool,
    plot: "AttentionPlot | None",
) -> None:
    """With no `total` the lines are a stream, which is answered whenever its writer waits."""
    from jaxnmt.translate.translator import BLOCK_LINES

    wanted, aligns = 1 if nbest is None else nbest, alignment or bool(plot)
    translator.check_nbest(wanted)
    # A bar would be drawn among the translations if they too went to the terminal.
    with progress.task("Translating", total, shown=not stream.isatty()) as update:
        for burst in bursts(lines) if total is None else [lines]:
            for found in translator.translate_lines(burst, review, wanted, align=aligns):
                number = review.lines
                for text, score, links, _ in found:
                    before = f"{number}\t{score:.4f}\t" if nbest else ""
                    after = f"\t{links or ''}" if alignment else ""
                    stream.write(f"{before}{text}{after}\n".encode())
                if plot:
                    plot.add(number, found[0].alignment)
                if number % BLOCK_LINES == 0:
                    update(number)
            stream.flush()
