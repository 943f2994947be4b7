"""Lowering needs no device, and fails on anything that only a CPU can do."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import random_model

from jaxnmt import parallel
from jaxnmt.batch import Batch
from jaxnmt.config import ModelConfig, SearchConfig, TrainingConfig
from jaxnmt.errors import UserError
from jaxnmt.search import loop
from jaxnmt.search.searcher import strategy_of
from jaxnmt.training.step import Clock, TrainState, device_step

IDS = np.ones((4, 16), np.int32)


@pytest.fixture(autouse=True)
def accelerator(monkeypatch):
    monkeypatch.setattr(parallel, "on_cpu", lambda: False)


def lowered(function, *arguments):
    """`jax.export` itself refuses callbacks to the host, and calls into a CPU's libraries."""
    leaves, tree = jax.tree.flatten(arguments)
    flat = jax.jit(lambda *leaves: jax.tree.leaves(function(*jax.tree.unflatten(tree, leaves))))
    return jax.export.export(flat, platforms=["tpu", "cuda"])(*leaves).mlir_module()


@pytest.mark.parametrize("architecture", ["luong_lstm", "bahdanau_gru", "transformer"])
def test_the_training_step_lowers_for_tpu_and_cuda(architecture):
    config = TrainingConfig(
        precision="bfloat16", batch_size=1, sampled_vocabulary=30, accumulation=2
    )
    model = random_model(layers=1, architecture=architecture)
    state = jax.eval_shape(lambda model: TrainState.create(model, config), model)
    step = jax.vmap(device_step(ModelConfig(), config), (None, 0, None), axis_name=parallel.AXIS)
    batch, clock = Batch(*[IDS.reshape(2, 2, -1)] * 2), Clock(0, 1, 0.1)
    assert "bf16" in lowered(step, state, batch, clock)


@pytest.mark.parametrize(
    ("architecture", "method", "precision"),
    [
        ("luong_lstm", "beam", "bfloat16"),
        ("luong_lstm", "sampling", "int8"),
        ("bahdanau_gru", "greedy", "bfloat16"),
        ("transformer", "beam", "bfloat16"),
    ],
)
def test_the_search_lowers_for_tpu_and_cuda_as_one_loop(architecture, method, precision):
    def search(model, source):
        decoder, rows = model.for_search(precision), jnp.arange(4)
        known = rows + 9, rows.astype(jnp.uint32), jnp.uint32(1), jnp.int32(4)
        queue = loop.Queue(decoder.encode(source), *known)
        return loop.drain(decoder, queue, strategy_of(SearchConfig(method=method)), 2, 16)

    model = random_model(layers=1, architecture=architecture)
    assert "stablehlo.while" in lowered(search, model, IDS)


def test_running_out_of_memory_names_what_to_lower():
    with (
        pytest.raises(UserError, match="memory. Lower it"),
        parallel.if_memory_runs_out("Lower it"),
    ):
        jnp.zeros((2**30, 2**28)).block_until_ready()
