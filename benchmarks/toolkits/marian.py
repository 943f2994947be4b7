"""Marian 1.12. Its one encoder layer has the full size each way, so it stands for our two."""

import dataclasses
import re
from pathlib import Path

from benchmarks import harness
from benchmarks.toolkits.task import TIMED_PEER, WARM_UP_STEPS, Mode, Task

_SEARCHES = {
    "beam": "--beam-size 5 --normalize 1",
    "fast": "--beam-size 5 --normalize 1 --optimize --gemm-type packed8",
    "greedy": "--beam-size 1",
    "sampling": "--beam-size 1 --output-sampling full --seed 1",
}
_CORES = harness.cores()


@dataclasses.dataclass(frozen=True)
class Marian:
    python: Path
    name = "Marian"
    batch_sizes = (32, 128)
    modes = tuple(_SEARCHES)

    def model(self, task: Task, out: Path) -> Path:
        return out / "model.npz"

    def train(self, task: Task, out: Path, steps: int) -> list:
        model, training, data = task.config.model, task.config.training, task.folder
        cell = "gru" if model.architecture == "bahdanau_gru" else "lstm"
        out.mkdir(parents=True, exist_ok=True)
        for side in ("src", "tgt"):
            units = (data / f"units.{side}").read_bytes()
            (out / f"units.{side}.txt").write_bytes(b"</s>\n<unk>\n" + units)
        options = f"""
            --type s2s --enc-cell {cell} --dec-cell {cell} --enc-depth 1 --dec-depth {model.layers}
            --dec-cell-base-depth 1 --dim-emb {model.hidden_size} --dim-rnn {model.hidden_size}
            --dropout-rnn {model.dropout} --learn-rate {training.learning_rate}
            --clip-norm {training.clip_norm} --mini-batch {training.batch_size} --maxi-batch 1000
            --max-length 200 --cost-type ce-mean-words --seed {training.seed} --sync-sgd
            --cpu-threads {_CORES} --workspace 1024 --after {steps}u --disp-freq {WARM_UP_STEPS}
            --overwrite --no-reload
        """.split()
        files = ["--train-sets", data / "train.src", data / "train.tgt", *self._files(task, out)]
        return [self.python, *TIMED_PEER, "marian-train", *files, *options]

    def time_training(self, task: Task, out: Path, steps: int) -> list:
        return self.train(task, out / "timed", WARM_UP_STEPS + steps)

    def training_speed(self, log: str) -> float:
        reports = re.findall(r"Time ([\d.]+)s : ([\d.]+) words/s", log)[1:]
        tokens = sum(float(seconds) * float(speed) for seconds, speed in reports)
        return tokens / sum(float(seconds) for seconds, _ in reports)

    def time_search(self, task: Task, out: Path, mode: Mode, batch_size: int) -> list:
        texts = [task.folder / "test.src", out / f"{mode}.txt"]
        options = f"""
            {_SEARCHES[mode]} --mini-batch {batch_size} --maxi-batch 1000 --maxi-batch-sort src
            --cpu-threads {_CORES} --quiet --quiet-translation
        """.split()
        files = self._files(task, out, "--models")
        return [self.python, *TIMED_PEER, "marian", *texts, *files, *options]

    def _files(self, task: Task, out: Path, flag: str = "--model") -> list:
        vocabularies = [out / "units.src.txt", out / "units.tgt.txt"]
        return [flag, self.model(task, out), "--vocabs", *vocabularies]
