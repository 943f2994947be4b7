"""The options that `translate` and `backtranslate` share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from jaxnmt.cli.options import read_option
from jaxnmt.config.sections import TEXT_RULES

Beam = Annotated[int | None, Option(metavar="N", help="Beam size; 1 is greedy search.")]
BatchSize = Annotated[int | None, Option(metavar="N", help="Sentences searched at once.")]
Method = Annotated[str | None, Option(metavar="NAME", help="beam, greedy or sampling.")]
Temperature = Annotated[float | None, Option(metavar="T", help="For sampling.")]
TopK = Annotated[int | None, Option(metavar="K", help="Sample among the K likeliest units.")]
TopP = Annotated[float | None, Option(metavar="P", help="Sample within this much probability.")]
Seed = Annotated[int | None, Option(metavar="N", help="For sampling.")]
Precision = Annotated[str | None, Option(metavar="NAME", help="float32, bfloat16 or int8.")]
Fast = Annotated[bool | None, Option("--fast/--exact", help="Trade a little BLEU for speed.")]
Glossary = Annotated[Path | None, read_option(help="A table of terms and their translations.")]
Protect = Annotated[
    bool | None, Option("--protect/--no-protect", help="Keep syntax, and choose by the checks.")
]
Split = Annotated[bool | None, Option("--split/--no-split", help="Cut lines into sentences.")]
Raw = Annotated[bool, Option("--raw", help="Give the model each line as it is, and mend nothing.")]


def text_rules(protect: bool | None, split: bool | None, raw: bool) -> dict[str, bool]:
    """Returns the `search` keys that these options set. The first two outweigh `raw`."""
    given = {"protect": protect, "split_sentences": split}
    rules = dict.fromkeys(TEXT_RULES, False) if raw else {}
    return rules | {key: value for key, value in given.items() if value is not None}
