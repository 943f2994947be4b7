"""An imported T5 or Marian model beside transformers: speed, and agreement.

    python -m venv .venv-transformers
    .venv-transformers/bin/pip install torch transformers sentencepiece
    python -m benchmarks.imported google-t5/t5-small corpus/multi30k/dev.en en de

Each goes once from text to text, on all cores and in float32, after it has loaded and warmed up.
jaxnmt has its default settings but for the beam. Its first pass, which compiles, has its own row.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jaxnmt
from benchmarks import harness
from jaxnmt.cli.process import tune_for_jax
from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.files import normalize, read_lines
from jaxnmt.tokenize.pieces import WORD_START

Result = tuple[str, float, list[str]]  # A row's title, its seconds and its translations.


def peers(options: argparse.Namespace, task: dict[str, Any], file: Path) -> Iterator[Result]:
    """Yields each peer's result. The first is what the others are compared with."""
    ways = {
        "transformers, sorted by length": {"sorted": True},
        "transformers, in the file's order": {"sorted": False, "batch": 32},
    }
    for title, way in ways.items():
        settings = task | {"name": options.name, "beam": options.beam, "batch": options.batch} | way
        file.write_text(json.dumps(settings))
        harness.run(
            [options.peers / "bin" / "python", "-m", "benchmarks.toolkits.transformers_peer", file]
        )
        seconds, translations = json.loads(file.read_bytes())
        yield (
            f"{title}, batches of {settings['batch']}",
            seconds,
            list(map(normalize, translations)),
        )


def ours(model: str, lines: list[str], beam: int) -> Iterator[Result]:
    translator = jaxnmt.Translator.load(model, beam_size=beam)
    for title in ("jaxnmt, with compiling", "jaxnmt"):
        translations, seconds = harness.timed(lambda: translator.translate(lines))
        yield title, seconds, translations


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("name", help="on the hub, or a folder")
    parser.add_argument("text", type=Path)
    parser.add_argument("languages", nargs=2, metavar="CODE", help="the source and the target")
    parser.add_argument("--beam", type=int, default=1)
    parser.add_argument("--batch", type=int, default=64, help="the peers' sorted batches")
    parser.add_argument("--lines", type=int, help="only the first so many")
    parser.add_argument("--peers", type=Path, default=Path(".venv-transformers"))
    options = parser.parse_args()
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    tune_for_jax()

    lines = [line for line in read_lines(options.text) if line][: options.lines]
    with tempfile.TemporaryDirectory() as scratch:
        source, target = options.languages
        model = jaxnmt.import_model(options.name, source, target, Path(scratch, "model"))
        prefix = "".join(ModelFolder.open(Path(model)).settings.shape.layout.prefix)
        task = {"lines": lines, "prefix": prefix.replace(WORD_START, " ")}
        results = [
            *peers(options, task, Path(scratch, "task.json")),
            *ours(model, lines, options.beam),
        ]
    _, their_seconds, theirs = results[0]
    rows = []
    for title, seconds, found in results:
        same = sum(a == b for a, b in zip(found, theirs, strict=True))
        speeds = f"{len(lines) / seconds:.1f}", f"{their_seconds / seconds:.2f}"
        rows.append([title, *speeds, f"{same:,} ({same / len(lines):.1%})"])
    harness.print_table(["", "sentences/s", "times the first", "same as the first"], rows)


if __name__ == "__main__":
    main()
