"""Runs in the peers' environment: a published model in transformers, timed.

Its argument is a JSON file of the task, which it replaces with the seconds and the translations.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers

from benchmarks import harness

CORES = harness.cores()
MOST_TOKENS = 300  # What T5's config allows a translation.

Search = Callable[[list[list[int]]], list[list[int]]]


def generate(task: dict[str, Any], tokenizer: Any) -> Search:
    torch.set_num_threads(CORES)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(task["name"]).eval()
    options = {"num_beams": task["beam"], "do_sample": False, "max_new_tokens": MOST_TOKENS}

    @torch.inference_mode()
    def search(sources: list[list[int]]) -> list[list[int]]:
        rows, found = list(range(len(sources))), {}
        if task["sorted"]:
            rows.sort(key=lambda row: len(sources[row]))
        for start in range(0, len(rows), task["batch"]):
            chosen = rows[start : start + task["batch"]]
            batch = tokenizer.pad({"input_ids": [sources[x] for x in chosen]}, return_tensors="pt")
            found |= zip(chosen, model.generate(**batch, **options).tolist(), strict=True)
        return [found[row] for row in sorted(found)]

    return search


def main(path: Path) -> None:
    task = json.loads(path.read_bytes())
    tokenizer = transformers.AutoTokenizer.from_pretrained(task["name"])
    search = generate(task, tokenizer)

    def translate(lines: list[str]) -> list[str]:
        found = search(tokenizer([f"{task['prefix']} {line}".strip() for line in lines]).input_ids)
        return tokenizer.batch_decode(found, skip_special_tokens=True)

    translate(task["lines"][:8])
    translations, seconds = harness.timed(lambda: translate(task["lines"]))
    path.write_text(json.dumps([seconds, translations]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
