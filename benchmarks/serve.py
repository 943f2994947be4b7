"""`serve` under load on loopback, beside the same model on a file: speed, errors and memory.

    python -m benchmarks.serve MODEL corpus/koen/test.ko

Each request has one line, and a client sends its next when the last is answered. The clients run
on the server's cores. The file has the same lines, and is timed after loading and compiling.
"""

import http.client
import json
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import psutil

import jaxnmt
from benchmarks import harness
from jaxnmt.cli.process import tune_for_jax
from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.files import read_lines

LONE_REQUESTS, PARTS = 500, 5


class Reply(NamedTuple):
    """`text` is None for an error."""

    text: str | None
    seconds: float


def client(address: str, languages: tuple[str, str], lines: list[str]) -> list[Reply]:
    """Asks for each line's translation in turn, over one connection."""
    connection, replies = http.client.HTTPConnection(address), []
    for line in lines:
        body = json.dumps({"q": line, "source": languages[0], "target": languages[1]}).encode()
        start = time.perf_counter()
        connection.request("POST", "/translate", body, {"Content-Type": "application/json"})
        text = json.load(connection.getresponse()).get("translatedText")
        replies.append(Reply(text, time.perf_counter() - start))
    return replies


def clients(address: str, languages: tuple[str, str], lines: list[str], count: int) -> list[Reply]:
    """Shares the lines among so many clients. Returns the replies in the lines' order."""
    with ThreadPoolExecutor(count) as threads:
        found = list(
            threads.map(lambda n: client(address, languages, lines[n::count]), range(count))
        )
    return [found[row % count][row // count] for row in range(len(lines))]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("text", type=Path)
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--clients", type=int, default=16)
    options = parser.parse_args()
    tune_for_jax()
    languages = ModelFolder.open(options.model).languages
    lines = list(islice(cycle(filter(None, read_lines(options.text))), options.requests))

    translator = jaxnmt.Translator.load(options.model)
    translator.translate(lines)
    wanted, on_a_file = harness.timed(lambda: translator.translate(lines))

    command = [*harness.JAXNMT, "serve", options.model, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            ready, to_start = harness.timed(server.stdout.readline)
            address, size = ready.strip().rpartition("/")[2], -(-len(lines) // PARTS)
            alone = client(address, languages, lines[:LONE_REQUESTS])
            replies, megabytes, start = list[Reply](), [], time.perf_counter()
            for first in range(0, len(lines), size):
                replies += clients(address, languages, lines[first : first + size], options.clients)
                megabytes.append(psutil.Process(server.pid).memory_info().rss / 2**20)
            served = time.perf_counter() - start
        finally:
            server.terminate()

    def median(found: list[Reply]) -> str:
        return f"{1000 * statistics.median(x.seconds for x in found):.1f}"

    same = harness.share_equal([x.text for x in replies], wanted)
    rows = {
        "Seconds until ready": f"{to_start:.0f}",
        "Lines a second, from a file": f"{len(lines) / on_a_file:,.0f}",
        f"Lines a second, {options.clients} clients": f"{len(lines) / served:,.0f}",
        "Ratio": f"{on_a_file / served:.2f}",
        f"Errors in {len(lines):,} requests": f"{sum(x.text is None for x in replies):,}",
        "Same text as from the file": f"{same:.2%}",
        f"Median ms, {options.clients} clients": median(replies),
        "Median ms, one client": median(alone),
        "MB after each fifth of the requests": ", ".join(f"{x:,.0f}" for x in megabytes),
    }
    harness.print_table(["", ""], rows.items())


if __name__ == "__main__":
    main()
