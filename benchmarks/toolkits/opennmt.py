"""OpenNMT-py 3.5.1, with the same model, batches and schedule as ours."""

import dataclasses
import json
import re
from pathlib import Path

from benchmarks.toolkits.task import TIMED_PEER, WARM_UP_STEPS, Mode, Task
from jaxnmt.config.sections import Config

_SEARCHES = {
    "beam": "-beam_size 5 -length_penalty avg",
    "fast": "-beam_size 5 -length_penalty avg -precision int8",
    "greedy": "-beam_size 1 -random_sampling_topk 1",
    "sampling": "-beam_size 1 -random_sampling_topk -1 -seed 1",
}


@dataclasses.dataclass(frozen=True)
class OpenNMT:
    python: Path
    name = "OpenNMT-py"
    batch_sizes = (64, 128, 256)
    modes = tuple(_SEARCHES)

    def model(self, task: Task, out: Path) -> Path:
        return out / f"model_step_{task.config.training.steps}.pt"

    def train(self, task: Task, out: Path, steps: int) -> list:
        model, training, data = task.config.model, task.config.training, task.folder
        settings = {
            "data": {"real": {"path_src": f"{data}/train.src", "path_tgt": f"{data}/train.tgt"}},
            "src_vocab": f"{data}/units.src",
            "tgt_vocab": f"{data}/units.tgt",
            "vocab_size_multiple": 1,
            **_architecture(task.config),
            "layers": model.layers,
            "hidden_size": model.hidden_size,
            "word_vec_size": model.hidden_size,
            "dropout": [model.dropout],
            "batch_size": training.batch_size,
            "bucket_size": task.pairs,  # A bucket is sorted by length: this has the least padding.
            "num_workers": 0,
            "optim": "adam",
            "start_decay_steps": training.decay_from,
            "decay_steps": training.decay_every,
            "learning_rate_decay": 0.5,
            "max_grad_norm": training.clip_norm,
            "seed": training.seed,
            "train_steps": steps,
            "report_every": WARM_UP_STEPS,
            "save_checkpoint_steps": steps,
            "save_model": f"{out}/model",
        }
        out.mkdir(parents=True, exist_ok=True)
        (out / "config.yaml").write_text(json.dumps(settings))
        return [self.python, "-m", "onmt.bin.train", "-config", out / "config.yaml"]

    def time_training(self, task: Task, out: Path, steps: int) -> list:
        return self.train(task, out / "timed", WARM_UP_STEPS + steps)

    def training_speed(self, log: str) -> float:
        reports = re.findall(r"bsz: *\d+/ *(\d+)/ *\d+; *\d+/ *(\d+) tok/s", log)[1:]
        tokens = sum(int(size) for size, _ in reports)
        return tokens / sum(int(size) / int(speed) for size, speed in reports)

    def time_search(self, task: Task, out: Path, mode: Mode, batch_size: int) -> list:
        options = self._options(task, out, task.folder / "test.src", out / f"{mode}.txt", mode)
        return [self.python, *TIMED_PEER, "opennmt", *options, "-batch_size", batch_size]

    def translate(self, task: Task, out: Path, source: Path) -> list:
        options = self._options(task, out, source, out / "few.txt", "beam")
        return [self.python, "-m", "onmt.bin.translate", *options]

    def _options(self, task: Task, out: Path, source: Path, output: Path, mode: Mode) -> list:
        files = ["-model", self.model(task, out), "-src", source, "-output", output]
        return [*files, "-max_length_ratio", 3, *_SEARCHES[mode].split()]


def _architecture(config: Config) -> dict[str, object]:
    model, training = config.model, config.training
    if model.architecture != "transformer":
        is_gru = model.architecture == "bahdanau_gru"
        return {
            "encoder_type": "brnn",
            "decoder_type": "rnn",
            "rnn_type": "GRU" if is_gru else "LSTM",
            "global_attention": "mlp" if is_gru else "general",
            "input_feed": 1,
            "learning_rate": training.learning_rate,
        }
    assert training.learning_rate and training.warmup_steps and model.hidden_size
    return {
        "encoder_type": "transformer",
        "decoder_type": "transformer",
        "heads": model.heads,
        "transformer_ff": model.feed_forward_size,
        "position_encoding": True,
        "share_decoder_embeddings": model.tie_embeddings != "none",
        "attention_dropout": [0.0],
        "label_smoothing": training.label_smoothing,
        "param_init": 0,
        "param_init_glorot": True,
        "decay_method": "noam",  # Its only warm-up. This rate makes it peak where ours does.
        "warmup_steps": training.warmup_steps,
        "learning_rate": training.learning_rate
        * (model.hidden_size * training.warmup_steps) ** 0.5,
    }
