"""A short trial of this machine's devices: the default LSTM learns to copy, and then searches.

Both are timed, and checked against the same work on the CPU in float32.
"""

import dataclasses
import time
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np

from jaxnmt.batch import PAD, TAG, Batch, Sentences
from jaxnmt.config.presets import USUAL_BATCH_SIZE
from jaxnmt.config.resolve import ResolvedModel, ResolvedTraining, resolve_model
from jaxnmt.config.sections import ModelConfig, SearchConfig
from jaxnmt.models.architectures import build_model
from jaxnmt.models.protocol import Model
from jaxnmt.runtime import parallel
from jaxnmt.runtime.devices import CPU, Device, local_device
from jaxnmt.search.decoders import decoder_of
from jaxnmt.search.searcher import Searcher, search_precision
from jaxnmt.training.step import StepInputs, TrainState, device_step, make_train_step

MODEL = resolve_model(ModelConfig(), is_new=True)
UNITS, LONGEST, RATE = 4000, 15, 0.003
TRAINING_SECONDS, SEARCH_SECONDS = 20, 5
CHECKED_STEPS, CHECKED_SENTENCES = 4, 32
# Rounding to bfloat16 stays well inside these, and a wrong kernel does not.
MOST_LOSS_ERROR, LEAST_ALIKE = 0.01, 0.9


class Finding(NamedTuple):
    """A line of the trial's report. One that is not `right` differs too much from the CPU's."""

    name: str
    text: str
    right: bool = True


def try_device() -> Iterator[Finding]:
    """Yields the speeds of training and of search, each with its check."""
    model, device, rng = MODEL, local_device(), np.random.default_rng(1)
    rows = (device.largest_batch or USUAL_BATCH_SIZE) * jax.local_device_count()
    batches = [Batch(*[_sentences(rows, rng).pad(rows, LONGEST + 1)] * 2) for _ in range(200)]
    config = ResolvedTraining(precision=device.training_precision)
    weights, losses, speed = _train(model, config, device, batches)
    work = f"LSTM {model.layers} × {model.hidden_size}, {UNITS:,} tokens, batch {rows:,}"
    yield Finding("training", f"{speed:,.0f} target tokens/s ({work}, {config.precision})")
    wanted = _losses_on_cpu(model, batches[:CHECKED_STEPS])
    error = float(np.abs(np.array(losses[:CHECKED_STEPS]) / wanted - 1).max())
    text = f"{losses[0]:.2f} to {losses[-1]:.2f}; the first are within {error:.2%} of the CPU's"
    yield Finding("loss", text, error < MOST_LOSS_ERROR and losses[-1] < losses[0])

    search, sources = (
        SearchConfig(),
        _sentences(4 * device.hypotheses * jax.local_device_count(), rng),
    )
    searcher = Searcher.for_models([weights], search)
    found, done, start = searcher(sources).sentences.to_lists(), 0, time.perf_counter()
    while not done or time.perf_counter() - start < SEARCH_SECONDS:
        done += len(searcher(sources).sentences)
    speed, precision = done / (time.perf_counter() - start), search_precision(search, device)
    yield Finding("search", f"{speed:,.0f} sentences/s (beam {search.beam_size}, {precision})")
    on_cpu = _on_cpu(searcher, weights)(sources[:CHECKED_SENTENCES]).sentences.to_lists()
    alike = sum(a == b for a, b in zip(found, on_cpu, strict=False))
    text = f"{alike} of {len(on_cpu)} are the same as the CPU's"
    yield Finding("translations", text, alike >= LEAST_ALIKE * len(on_cpu))


def _sentences(count: int, rng: np.random.Generator) -> Sentences:
    """Returns sentences whose units have Zipf's frequencies."""
    lengths = rng.integers(LONGEST // 2, LONGEST + 1, count)
    ranks = np.exp(rng.uniform(0, np.log(UNITS - TAG), lengths.sum()))
    return Sentences.from_flat((TAG + ranks).astype(np.int32), lengths)


def _inputs(step: int) -> StepInputs:
    return StepInputs(np.int32(step), np.int32(1), np.float32(RATE))


def _train(
    model: ResolvedModel, config: ResolvedTraining, device: Device, batches: list[Batch]
) -> tuple[Model, list[float], float]:
    """Returns the weights, each step's loss, and the tokens a second after the checked steps."""
    state = TrainState.create(build_model(model, (UNITS, UNITS)), config)
    step, losses, tokens = make_train_step(model, config, device), list[jax.Array](), 0
    for batch in batches[:CHECKED_STEPS]:
        state, loss = step(state, batch, _inputs(len(losses)))
        losses.append(jax.block_until_ready(loss))
    start = time.perf_counter()
    while not tokens or time.perf_counter() - start < TRAINING_SECONDS:
        batch = batches[len(losses) % len(batches)]
        state, loss = step(state, batch, _inputs(len(losses)))
        jax.block_until_ready(losses[-1])  # One step behind, so that the device never waits.
        losses.append(loss)
        tokens += int((batch.target != PAD).sum())
    weights = jax.device_get(state.eval_model)
    speed = tokens / (time.perf_counter() - start)
    return weights, list(map(float, losses)), speed


def _losses_on_cpu(model: ResolvedModel, batches: list[Batch]) -> np.ndarray:
    config, losses = ResolvedTraining(precision="float32"), []
    state = jax.device_get(TrainState.create(build_model(model, (UNITS, UNITS)), config))
    cpu = jax.sharding.Mesh(jax.devices("cpu")[:1], (parallel.AXIS,))
    plain = device_step(model, config, CPU)
    step = jax.jit(
        jax.shard_map(plain, mesh=cpu, in_specs=jax.P(), out_specs=jax.P(), check_vma=False)
    )
    state = jax.device_put(state, jax.NamedSharding(cpu, jax.P()))
    for number, batch in enumerate(batches):
        state, loss = step(state, batch, _inputs(number))
        losses.append(float(loss))
    return np.array(losses)


def _on_cpu(searcher: Searcher, weights: Model) -> Searcher:
    """Returns the same search of these weights, on the CPU and in float32."""
    cpu = jax.devices("cpu")[0]
    decoder = decoder_of(jax.device_put((weights,), cpu), "float32", CPU)
    return dataclasses.replace(searcher, decoders=(decoder,), device=CPU, free_bytes=CPU.memory)
