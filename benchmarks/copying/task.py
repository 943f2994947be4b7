"""The GPU benchmark's work: models that learn to copy drawn ids, and the batches that are timed."""

import dataclasses
from collections import Counter
from typing import NamedTuple

import numpy as np

from jaxnmt.batch import TAG, Batch, Sentences
from jaxnmt.config.presets import PRESETS
from jaxnmt.config.resolve import ResolvedModel, ResolvedTraining, resolve_model
from jaxnmt.config.sections import ModelConfig
from jaxnmt.data.mixture import choose_shapes, form_batches

BEAM = 5


class Task(NamedTuple):
    """What both sides are given. `timed` are training batches, and `sources` are to be searched."""

    name: str
    model: ResolvedModel
    training: ResolvedTraining
    vocabulary: int
    timed: list[Batch]
    sources: Sentences


def lstm_task(size: int, small: bool, steps: int | None) -> tuple[Task, list[Batch]]:
    """Returns the task of the paper's LSTM at this hidden size, and the batches it learns from."""
    size, vocabulary, usual_steps, timed, lines, shapes, longest = (
        (32, 40, 400, 4, 200, 1, 8) if small else (size, 20_434, 1500, 60, 30_000, 5, 50)
    )
    model = ModelConfig(
        hidden_size=size,
        layers=2,
        encoder_layers=1,
        dropout=0.2,
        word_dropout=0,
        tie_embeddings="none",
        initialization="uniform",
    )
    rows, steps, rng = 128, steps or usual_steps, np.random.default_rng(1)
    training = ResolvedTraining(learning_rate=0.032 / size**0.5, label_smoothing=0, averaging=0)
    sentences = _draw(steps * rows, vocabulary, longest, rng)
    needed = np.stack([sentences.lengths + 1] * 2, 1)
    chosen = choose_shapes(Counter(map(tuple, needed.tolist())), shapes)
    lessons = [
        Batch(*(sentences[which].pad(rows, length) for length in shape))
        for which, shape in form_batches(needed, chosen, rows, rng)
    ]
    sources = _draw(lines, vocabulary, longest, rng)
    name = f"LSTM {size:,}"
    return Task(name, resolve_model(model), training, vocabulary, lessons[:timed], sources), lessons


def transformer_task(small: bool, steps: int | None) -> tuple[Task, list[Batch]]:
    """Returns the task of the base Transformer, and the batches it learns from.

    All batches have one shape, because each would cost both compilers about a minute. The model
    learns from sentences of every length. The timed batches hold only sentences that nearly fill
    the shape, as when a corpus is sorted by length.
    """
    vocabulary, usual_steps, timed, lines, rows, length = (
        (40, 300, 4, 200, 32, 8) if small else (32_000, 800, 16, 20_000, 768, 32)
    )
    # One table for source, target and output, as Vaswani et al. have it, lets the model copy even
    # the units that are too rare to be learned one by one.
    model = ModelConfig(
        architecture="transformer", preset="base", dropout=0.1, word_dropout=0, tie_embeddings="all"
    )
    if small:
        model = dataclasses.replace(
            model, layers=2, encoder_layers=1, hidden_size=32, heads=2, feed_forward_size=64
        )
    preset, steps, rng = (
        PRESETS["transformer"]["base"],
        steps or usual_steps,
        np.random.default_rng(1),
    )
    # The preset's warm-up is longer than this whole run. With each norm before its sublayer, a
    # short one is enough (Xiong et al. 2020).
    training = ResolvedTraining(
        learning_rate=0.01 if small else preset.learning_rate, warmup_steps=steps // 8, averaging=0
    )

    def copies(sentences: Sentences) -> Batch:
        ids = sentences.pad(rows, length)
        return Batch(ids, ids)

    lessons = [copies(_draw(rows, vocabulary, length - 1, rng)) for _ in range(steps)]
    lengths = rng.integers(length * 3 // 4, length, (timed, rows))
    full = [copies(_of_lengths(each, vocabulary, rng)) for each in lengths]
    sources = _draw(lines, vocabulary, length - 1, rng)
    name = "small Transformer" if small else "base Transformer"
    return Task(name, resolve_model(model), training, vocabulary, full, sources), lessons


def _draw(lines: int, vocabulary: int, longest: int, rng: np.random.Generator) -> Sentences:
    """Returns sentences of about the paper's lengths."""
    lengths = rng.lognormal(np.log(13), 0.45, lines).astype(int).clip(2, longest)
    return _of_lengths(lengths, vocabulary, rng)


def _of_lengths(lengths: np.ndarray, vocabulary: int, rng: np.random.Generator) -> Sentences:
    """Returns sentences whose units have Zipf's frequencies."""
    ranks = np.exp(rng.uniform(0, np.log(vocabulary - TAG), lengths.sum()))
    return Sentences.from_flat((TAG + ranks).astype(np.int32), lengths)
