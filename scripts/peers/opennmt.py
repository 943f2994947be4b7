"""OpenNMT-py 3.5.1, with the same model, batches and schedule as ours."""

import json
import re
from pathlib import Path

from peers.common import Task

ENVIRONMENT = {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}


def train_command(python: Path, task: Task, steps: int, report_every: int, out: Path) -> list:
    model, training, data = task.config.model, task.config.training, task.folder
    settings = {
        "data": {"real": {"path_src": f"{data}/train.src", "path_tgt": f"{data}/train.tgt"}},
        "src_vocab": f"{data}/units.src",
        "tgt_vocab": f"{data}/units.tgt",
        "vocab_size_multiple": 1,
        "encoder_type": "brnn",
        "decoder_type": "rnn",
        "rnn_type": "LSTM",
        "layers": model.layers,
        "hidden_size": model.hidden_size,
        "word_vec_size": model.hidden_size,
        "global_attention": "general",
        "input_feed": 1,
        "dropout": [model.dropout],
        "batch_size": training.batch_size,
        "bucket_size": task.pairs,  # It sorts a bucket by length, so this gives the least padding.
        "num_workers": 0,
        "optim": "adam",
        "learning_rate": training.learning_rate,
        "start_decay_steps": training.decay_from,
        "decay_steps": training.decay_every,
        "learning_rate_decay": 0.5,
        "max_grad_norm": training.clip_norm,
        "seed": training.seed,
        "train_steps": steps,
        "report_every": report_every,
        "save_checkpoint_steps": steps,
        "save_model": f"{out}/model",
    }
    out.mkdir(parents=True, exist_ok=True)
    (out / "config.yaml").write_text(json.dumps(settings))
    return [python, "-m", "onmt.bin.train", "-config", out / "config.yaml"]


def training_speeds(log: str) -> list[float]:
    """Real target tokens a second, for each report."""
    return [float(speed) for speed in re.findall(r"\d+/ *(\d+) tok/s", log)]
