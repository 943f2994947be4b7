"""What the rules of `translate` do to a model's output, and what they cost.

    python -m benchmarks.rules MODEL test.ko test.en [--lines 998:] [--out FILE]

The text is translated with all the rules off, and then on. Their cost is the CPU time of all that
comes before and after the search, less that of only segmenting the text and joining it again. It is
given as a share of the whole translation's CPU time, after compiling.
"""

import functools
import statistics
import time
from pathlib import Path

from sacrebleu import sentence_chrf

import jaxnmt
from benchmarks import harness
from jaxnmt.cli.process import tune_for_jax
from jaxnmt.config.sections import TEXT_RULES
from jaxnmt.rules.checks import check
from jaxnmt.rules.spans import find_spans
from jaxnmt.storage.files import read_aligned
from jaxnmt.translate.postprocess import select_nbest
from jaxnmt.translate.preprocess import Block, encode_block
from jaxnmt.translate.review import describe_reasons, open_review


def cost_of_rules(translator: jaxnmt.Translator, sources: list[str]) -> tuple[float, float]:
    """Returns the CPU seconds of the rules, and of the whole translation."""
    settings = translator.settings
    timed = functools.partial(harness.timed, clock=time.process_time)
    source, target = settings.source.load(), settings.target.load()
    block, reading = timed(lambda: encode_block(settings, False, Block(0, sources)))
    (beams,), searching = timed(lambda: list(translator.search([block])))
    _, writing = timed(lambda: translator.finish(block, select_nbest(settings, False, 1, beams)))
    best = [next(beams.beam(place)).ids for place in range(len(beams.masked))]
    _, bare = timed(lambda: [*map(source.encode, sources), *map(target.decode, best)])
    return reading + writing - bare, reading + searching + writing


def main() -> None:
    parser = harness.parser(__doc__)
    for name in ("model", "source", "reference"):
        parser.add_argument(name, type=Path)
    parser.add_argument(
        "--lines", type=harness.line_range, default=":", help="A slice, counted from 0."
    )
    parser.add_argument("--out", type=Path, help="Write the review there.")
    parser.add_argument("--no-time", action="store_true", help="Leave out the cost.")
    options = parser.parse_args()
    tune_for_jax()
    sources, references = (
        x[options.lines] for x in read_aligned([options.source, options.reference])
    )
    for rules in (False, True):
        translator = jaxnmt.Translator.load(options.model, **dict.fromkeys(TEXT_RULES, rules))
        languages = translator.settings.languages
        with open_review(options.out if rules else None) as review:
            found = [best for (best,) in translator.translate_lines(sources, review)]
        texts = [each.text for each in found]
        scores = jaxnmt.evaluate(texts, references, languages[1])
        pairs = [x for x in zip(sources, texts, strict=True) if any(map(find_spans, x))]
        broken = sum("syntax" in check(*pair, languages) for pair in pairs)
        print(
            f"Rules {'on' if rules else 'off'}: BLEU {scores['bleu']:.2f}, chrF "
            f"{scores['chrf']:.2f}, syntax kept in {len(pairs) - broken} of {len(pairs)} lines"
        )
    chrf: dict[bool, list[float]] = {True: [], False: []}
    for each, reference in zip(found, references, strict=True):
        chrf[bool(each.reasons)].append(sentence_chrf(each.text, [reference]).score)
    listed, others = (statistics.fmean(chrf[key] or [0]) for key in (True, False))
    counts = review.reasons
    inserted, doubtful = counts["inserted"] / len(found), review.listed / len(found)
    print(f"Inserted in {inserted:.1%}, listed {doubtful:.1%}")
    print(f"Mean chrF: {listed:.1f} listed, {others:.1f} others ({describe_reasons(counts)})")
    if not options.no_time:
        spent, whole = cost_of_rules(translator, sources)
        print(f"The rules take {spent:.2f} of {whole:.1f} CPU seconds, {spent / whole:.1%}")


if __name__ == "__main__":
    main()
