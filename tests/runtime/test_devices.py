"""The accelerator's branches, taken on a CPU. Lowering fails on anything that only a CPU can do."""

import dataclasses
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import SIZES, STORED, STORED_MODEL, random_model, random_sentences

from jaxnmt.batch import Batch, Sentences
from jaxnmt.config.resolve import ResolvedTraining, resolve_model
from jaxnmt.config.sections import ModelConfig, SearchConfig
from jaxnmt.errors import UserError
from jaxnmt.models.architectures import build_model
from jaxnmt.models.random import Dropout
from jaxnmt.runtime import devices, parallel
from jaxnmt.runtime.devices import ACCELERATOR, ACCELERATOR_WITHOUT_BFLOAT16, CPU, device_for
from jaxnmt.search import loop
from jaxnmt.search.decoders import decoder_of
from jaxnmt.search.searcher import search_precision, strategy_of
from jaxnmt.storage.files import read_stored_lines
from jaxnmt.training.loss import cross_entropy
from jaxnmt.training.step import StepInputs, TrainState, device_step
from jaxnmt.translate.translator import Translator

ARCHITECTURES = ["luong_lstm", "bahdanau_gru", "transformer"]
LSTM_METHODS = {"lexical": True, "alignment_biases": True}
IDS = np.ones((4, 13), np.int32)  # Odd, as most real shapes are, and past the unrolling twice.
SMALL_CHUNKS = dataclasses.replace(ACCELERATOR, loss_tokens=10)


@pytest.mark.parametrize(
    ("platform", "capability", "precision"),
    [
        ("gpu", "7.0", "float32"),
        ("gpu", "7.5", "float32"),
        ("gpu", "8.0", "bfloat16"),
        ("gpu", "12.0", "bfloat16"),
        ("gpu", "gfx906", "float32"),
        ("gpu", "gfx90a", "bfloat16"),
        ("gpu", "gfx1030", "float32"),
        ("gpu", "gfx1100", "bfloat16"),
        ("gpu", "", "float32"),
        ("tpu", "", "bfloat16"),
    ],
)
def test_each_card_gets_the_fastest_float_that_it_has(platform, capability, precision):
    device = device_for(platform, capability, 123)
    assert device.training_precision == device.usable("bfloat16") == precision
    assert search_precision(SearchConfig(precision="bfloat16"), device) == precision
    assert (device.free_loops, device.memory) == (False, 123)


def test_an_unknown_device_to_simulate_is_refused(simulate):
    simulate("h100")
    with pytest.raises(UserError, match="JAXNMT_SIMULATE is 'h100'. Use accelerator"):
        devices.local_device()


def lowered(function, *arguments):
    """`jax.export` itself refuses callbacks to the host, and calls into a CPU's libraries."""
    leaves, tree = jax.tree.flatten(arguments)
    flat = jax.jit(lambda *leaves: jax.tree.leaves(function(*jax.tree.unflatten(tree, leaves))))
    return jax.export.export(flat, platforms=["tpu", "cuda"])(*leaves).mlir_module()


def products(module):
    """Each kind of product in a module: its operands' types, and whether it may round them."""
    found = re.findall(r"dot_general(.*): \(tensor<(?:\d+x)*(\w+)>, tensor<(?:\d+x)*(\w+)>", module)
    return {(a, b, "exact" if "HIGHEST, HIGHEST" in rest else "default") for rest, a, b in found}


def lowered_step(architecture, device):
    config = ResolvedTraining(
        precision="bfloat16", batch_size=1, sampled_vocabulary=30, accumulation=2
    )
    model = random_model(layers=1, architecture=architecture, **LSTM_METHODS)
    state = jax.eval_shape(lambda model: TrainState.create(model, config), model)
    step = device_step(resolve_model(ModelConfig()), config, device)
    mapped = jax.vmap(step, (None, 0, None), axis_name=parallel.AXIS)
    return lowered(mapped, state, Batch(*[IDS.reshape(2, 2, -1)] * 2), StepInputs(0, 1, 0.1))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.slow
def test_the_step_lowers_for_tpu_and_cuda_with_every_product_in_bfloat16(architecture):
    assert products(lowered_step(architecture, SMALL_CHUNKS)) == {("bf16", "bf16", "default")}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.slow
def test_a_card_without_bfloat16_trains_such_a_run_in_unrounded_float32(architecture):
    module = lowered_step(architecture, ACCELERATOR_WITHOUT_BFLOAT16)
    assert "bf16" not in module
    assert products(module) == {("f32", "f32", "exact")}


@pytest.mark.parametrize(
    ("architecture", "method", "precision", "frequent"),
    [
        ("luong_lstm", "beam", "float32", 64),
        ("luong_lstm", "sampling", "int8", 64),
        ("bahdanau_gru", "greedy", "bfloat16", 0),
        ("transformer", "beam", "bfloat16", 0),
        ("transformer", "greedy", "float32", 0),
    ],
)
@pytest.mark.slow
def test_the_search_lowers_for_tpu_and_cuda_as_one_loop(architecture, method, precision, frequent):
    def search(decoder, memory):
        rows = jnp.arange(4)
        queue = loop.Queue(rows + 9, rows.astype(jnp.uint32), jnp.uint32(1), jnp.int32(4))
        work = loop.Search(
            decoder, strategy_of(SearchConfig(method=method)), queue, 16, ACCELERATOR
        )
        return loop.search_queue(work, [memory])

    def prepare(model):
        table = jnp.ones((SIZES[0], 2), jnp.int32)
        decoder = decoder_of((model,), precision, ACCELERATOR, frequent, table)
        return decoder, decoder.encode(IDS)

    model = random_model(layers=1, architecture=architecture)
    arguments = jax.eval_shape(prepare, model)
    assert str(jax.make_jaxpr(search)(*arguments)).count("while[") == 1
    expected = {
        "float32": {("f32", "f32", "exact")},
        "bfloat16": {("bf16", "bf16", "default")},
        "int8": {("i8", "i8", "default"), ("bf16", "bf16", "default")},
    }
    assert products(lowered(search, *arguments)) == expected[precision]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.slow
def test_the_accelerators_gradients_are_the_cpus_but_for_rounding(architecture):
    sizes = {"heads": 2, "feed_forward_size": 12} if architecture == "transformer" else {}
    config = ModelConfig(
        architecture=architecture, hidden_size=16, layers=1, **sizes | LSTM_METHODS
    )
    source, target = (
        Sentences.from_lists(random_sentences([6, 2, 5], size)).pad(4, 7) for size in SIZES
    )

    def gradients(precision, device):
        def loss(model):
            model = model.at_precision(precision, device)
            dropout = Dropout.at_step(1, 1, jnp.arange(4), 0.2, 0.1)
            features = model.features(source, target[:, ::-1] % SIZES[0], dropout)
            rows = features.reshape(target.size, -1)
            return cross_entropy(model.output_layer, rows, target.ravel(), 0.1, device)

        found = jax.jit(jax.grad(loss))(build_model(resolve_model(config), SIZES))
        return np.concatenate([np.ravel(each) for each in jax.tree.leaves(found)])

    plain, rounded = gradients("float32", CPU), gradients("bfloat16", SMALL_CHUNKS)
    assert 0 < np.linalg.norm(rounded - plain) < 0.05 * np.linalg.norm(plain)


@pytest.mark.slow
def test_a_simulated_accelerator_translates_the_stored_model_as_a_cpu_does(simulate):
    simulate("accelerator")
    sources, expected = (read_stored_lines(STORED / f"sentences.{x}") for x in ("en", "ko"))
    translator = Translator.load(STORED_MODEL)
    assert translator.searcher.decoders[0].dtype == "bfloat16"
    assert translator.translate(sources) == expected


def test_running_out_of_memory_names_what_to_lower():
    with (
        pytest.raises(UserError, match="memory. Lower it"),
        parallel.if_memory_runs_out("Lower it"),
    ):
        jnp.zeros((2**30, 2**28)).block_until_ready()
