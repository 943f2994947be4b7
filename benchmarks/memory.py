"""Measures the peak memory of reading each format, and of `evaluate`, at two sizes. For Linux.

python -m benchmarks.memory --pairs 20000 --scored 5000
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import chain, cycle, islice
from pathlib import Path

from benchmarks import harness
from jaxnmt.demo.grammar import sentence_pairs
from jaxnmt.storage.files import write_lines

Pairs = Iterator[tuple[str, str]]

_REPORT_PEAK = """
import atexit, re, sys
from pathlib import Path
status = Path("/proc/self/status")
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", status.read_text())[1]))
"""
_READ = """
from jaxnmt.corpus.alignment import check_corpus
from jaxnmt.corpus.entries import parallel_corpus
check_corpus(parallel_corpus(sys.argv[1:], ("ko", "en"), "utf-8", Path()))
"""
_COMMAND = "from jaxnmt.cli.main import main; main()"
TEMPLATES = {  # What comes before the pairs, each pair, and what comes after.
    "tsv": ("ko\ten", "{ko}\t{en}", ""),
    "jsonl": ("", '{{"translation": {{"ko": "{ko}", "en": "{en}"}}}}', ""),
    "json": ('{"data": [', '{{"ko": "{ko}", "en": "{en}"}},', "{}]}"),
    "tmx": (
        "<tmx><body>",
        '<tu><tuv xml:lang="ko"><seg>{ko}</seg></tuv><tuv xml:lang="en"><seg>{en}</seg></tuv></tu>',
        "</body></tmx>",
    ),
    "xlf": (
        '<xliff><file source-language="ko" target-language="en"><body>',
        "<trans-unit><source>{ko}</source><target>{en}</target></trans-unit>",
        "</body></file></xliff>",
    ),
    "xml": (
        "<dataset>",
        '<doc><src lang="ko"><seg>{ko}</seg></src><ref lang="en"><seg>{en}</seg></ref></doc>',
        "</dataset>",
    ),
    "po": ('msgid ""\nmsgstr "Language: ko\\n"\n', 'msgid "{en}"\nmsgstr "{ko}"\n', ""),
}


def pairs(count: int) -> Pairs:
    """Each is made distinct by a number, so that no cache or dictionary hides its size."""
    texts = islice(cycle(list(islice(sentence_pairs(1), 5000))), count)
    return ((f"{ko} {number}", f"{en} {number}") for number, (ko, en) in enumerate(texts))


def write_text(path: Path, rows: Pairs) -> None:
    before, each, after = TEMPLATES[path.suffix[1:]]
    write_lines(path, chain([before], (each.format(ko=ko, en=en) for ko, en in rows), [after]))


def write_parquet(path: Path, rows: Pairs) -> None:
    import pyarrow
    from pyarrow import parquet

    translations = [{"ko": ko, "en": en} for ko, en in rows]
    parquet.write_table(pyarrow.table({"translation": translations}), path)


def write_xlsx(path: Path, rows: Pairs) -> None:
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in rows:
        sheet.append(row)
    book.save(path)


def peak_megabytes(program: str, *arguments: object) -> str:
    command = [sys.executable, "-c", _REPORT_PEAK + program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, check=True)
    return f"{int(done.stdout.split()[-1]) / 1024:.0f}"


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--pairs", type=int, default=20_000)
    parser.add_argument("--scored", type=int, default=5000)
    parser.add_argument("--only", nargs="*", help="Extensions, or evaluate.")
    options = parser.parse_args()
    writers: dict[str, Callable[[Path, Pairs], None]] = dict.fromkeys(TEMPLATES, write_text)
    writers |= {"parquet": write_parquet, "xlsx": write_xlsx}

    def measure(name: str, folder: Path, size: int) -> str:
        if name == "evaluate":
            write_lines(right := folder / "right.en", (en for _, en in pairs(size)))
            write_lines(wrong := folder / "wrong.en", (en[2:] for _, en in pairs(size)))
            return peak_megabytes(_COMMAND, name, wrong, "--reference", right, "--language", "en")
        writers[name](path := folder / f"pairs.{name}", pairs(size))
        return peak_megabytes(_READ, path)

    def row(name: str) -> list[str]:
        size = options.scored if name == "evaluate" else options.pairs
        with tempfile.TemporaryDirectory() as folder:
            return [name, f"{size:,}", *(measure(name, Path(folder), x) for x in (size, 10 * size))]

    headings = ["what", "lines", "MB", "MB at ten times the size"]
    harness.print_table(headings, map(row, options.only or [*writers, "evaluate"]))


if __name__ == "__main__":
    main()
