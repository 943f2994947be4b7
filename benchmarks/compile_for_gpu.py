"""Compiles the training step and the search for an NVIDIA card, on a machine that needs none.

    pip install '.[cuda]'
    python -m benchmarks.compile_for_gpu           # Counts the kernels and bytes of four programs.
    python -m benchmarks.compile_for_gpu --json    # The same figures, as JSON alone.
    python -m benchmarks.compile_for_gpu --all     # Each architecture, precision and method.
    python -m benchmarks.compile_for_gpu --fine-tune 600M --card l4    # The memory that NLLB needs.

Nothing runs and nothing is autotuned, so the counts are the compiler's, and are not times.
"""

import dataclasses
import json
import math
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from typing import Any, NamedTuple

os.environ["JAX_PLATFORMS"] = "cpu"  # The card is only described, so none is looked for.

import jax
import numpy as np
from jax.experimental import topologies

from benchmarks import harness, hlo
from jaxnmt.batch import Batch
from jaxnmt.cli.process import add_xla_flags
from jaxnmt.config.layout import Layout
from jaxnmt.config.resolve import ResolvedModel, ResolvedTraining, resolve_model
from jaxnmt.config.sections import MAX_UNITS, ModelConfig, SearchConfig
from jaxnmt.models.architectures import ARCHITECTURES, model_shape
from jaxnmt.runtime import parallel
from jaxnmt.runtime.devices import device_for
from jaxnmt.search import loop, scoring
from jaxnmt.search.decoders import decoder_of
from jaxnmt.search.queues import FULL_BATCH_LENGTH, plan_queues, queue_sizes
from jaxnmt.search.searcher import search_precision, strategy_of
from jaxnmt.tokenize.units import Vocabulary
from jaxnmt.training.ngrams import Ngrams
from jaxnmt.training.step import StepInputs, TrainState, device_step


class Specification(NamedTuple):
    """What the compiler needs to know of a card. Sizes are in bytes."""

    name: str
    capability: tuple[int, int]
    cores: int
    memory: int
    bandwidth: int
    cache: int
    shared_memory: int
    threads: int


CARDS = {
    "h100": Specification(
        "NVIDIA H100 80GB HBM3", (9, 0), 132, 81_000 << 20, 3352 * 10**9, 50 << 20, 228 << 10, 2048
    ),
    "a100": Specification(
        "NVIDIA A100-SXM4-40GB", (8, 0), 108, 40_000 << 20, 1555 * 10**9, 40 << 20, 164 << 10, 2048
    ),
    "l4": Specification(
        "NVIDIA L4", (8, 9), 58, 22_500 << 20, 300 * 10**9, 48 << 20, 100 << 10, 1536
    ),
    "t4": Specification("Tesla T4", (7, 5), 40, 15_000 << 20, 320 * 10**9, 4 << 20, 64 << 10, 1024),
}
JAX_SHARE = 0.75  # Of a card's memory, unless XLA_PYTHON_CLIENT_MEM_FRACTION says otherwise.

PAPER_LSTM = resolve_model(
    ModelConfig(hidden_size=256, layers=2, encoder_layers=1, tie_embeddings="none")
)
BASE = resolve_model(ModelConfig(architecture="transformer", preset="base"))
# The shape of facebook/nllb-200-distilled-600M, as `import` would give it.
NLLB = dataclasses.replace(
    resolve_model(ModelConfig(architecture="transformer", preset="big", layers=12, dropout=0.1)),
    word_dropout=0.0,
    tie_embeddings="all",
    layout=Layout(positions="fairseq", prefix=("eng_Latn",), target_tag="deu_Latn"),
)
NLLB_SIZES = {
    "600M": NLLB,
    "1.3B": dataclasses.replace(NLLB, layers=24, encoder_layers=24, feed_forward_size=8192),
}
NLLB_UNITS = 256_260
# Between them, these take every branch that only an imported model does.
IMPORTED_LAYOUTS = {
    "marian": Layout(post_norm=True, activation="swish"),
    "m2m100": NLLB.layout,
    "t5": Layout(
        head_size=48,
        rms_norm=True,
        biases=False,
        activation="gelu_tanh",
        gated=True,
        positions="relative",
        buckets=32,
        max_distance=128,
        scaled_attention=False,
        separate_output=True,
        prefix=("▁", "<2de>"),
    ),
}


class Card:
    """Lowers the product's programs for a card that is only described."""

    def __init__(self, card: Specification) -> None:
        major, minor = card.capability
        description = f"""
            platform_name: "CUDA" device_description_str: "{card.name}"
            runtime_version {{ major: 13 }} dnn_version_info {{ major: 9 minor: 17 }}
            gpu_device_info {{
                cuda_compute_capability {{ major: {major} minor: {minor} }}
                core_count: {card.cores} fpus_per_core: {128 if major > 8 else 64}
                clock_rate_ghz: {1.98 if major > 8 else 1.5}
                device_memory_size: {card.memory} memory_bandwidth: {card.bandwidth}
                l2_cache_size: {card.cache} shared_memory_per_core: {card.shared_memory}
                shared_memory_per_block: 49152
                shared_memory_per_block_optin: {card.shared_memory - 1024}
                threads_per_warp: 32 threads_per_block_limit: 1024
                threads_per_core_limit: {card.threads}
                registers_per_core_limit: 65536 registers_per_block_limit: 65536
                block_dim_limit_x: {2**31 - 1} block_dim_limit_y: 65535 block_dim_limit_z: 65535
            }}"""
        jax.devices()  # This loads the CUDA plug-in.
        try:
            topology = topologies.get_topology_desc(
                platform="cuda", target_config=description, topology="1x1x1"
            )
        except (NotImplementedError, RuntimeError) as error:
            sys.exit(f"XLA cannot compile for CUDA ({error}). Install the `cuda` extra.")
        self._mesh = jax.sharding.Mesh(topology.devices, (parallel.AXIS,))
        self.device = device_for("gpu", f"{major}.{minor}", int(JAX_SHARE * card.memory))

    def step(
        self, model: ResolvedModel, units: int, shape: tuple[int, int, int], **training: Any
    ) -> jax.stages.Lowered:
        """One update, on a batch of `shape`'s sentences, source positions and target positions."""
        config = ResolvedTraining(batch_size=shape[0], **{"precision": "bfloat16"} | training)
        weights = model_shape(model, (units, units))
        numbers = Vocabulary(map(str, range(units)))
        ngrams = Ngrams.of(weights, numbers, numbers) if config.character_ngrams else None
        state = jax.eval_shape(lambda x: TrainState.create(x, config, ngrams), weights)
        step = device_step(model, config, self.device)
        # This is what `pmap` comes to, which cannot be given a device that is not there.
        mapped = jax.shard_map(
            step, mesh=self._mesh, in_specs=jax.P(), out_specs=jax.P(), check_vma=False
        )
        batch = Batch(_array(shape[0], shape[1]), _array(shape[0], shape[2]))
        inputs = StepInputs(_array(), _array(), _array(dtype=np.float32))
        return jax.jit(mapped, donate_argnums=0).lower(*self._placed(state, batch, inputs))

    def search(
        self,
        model: ResolvedModel,
        units: int,
        source: int = FULL_BATCH_LENGTH,
        last: bool = False,
        **search: Any,
    ) -> jax.stages.Lowered:
        """The search loop, or its `last` turns, in the product's queue for sources this long."""
        config = SearchConfig(**search)
        decoder, strategy = (
            self._decoder(model, units, config),
            strategy_of(config, 1, config.extra_hypotheses()),
        )
        sizes = self.queue_sizes(model, units, **search)
        _, slots, rows, length = next(plan_queues(np.full(math.prod(sizes), source), *sizes))
        memory = jax.eval_shape(lambda x, ids: x.encode(ids), decoder, _array(slots, length))
        numbers, seed = _array(rows, dtype=np.uint32), _array(dtype=np.uint32)
        queue = loop.Queue(_array(rows), numbers, seed, _array())
        longest = int(loop.length_limit(np.array(length)))
        work = jax.eval_shape(
            lambda x: x, loop.Search(decoder, strategy, queue, longest, self.device)
        )
        carry = jax.eval_shape(loop.begin, work, memory)
        if last:
            return loop.finish.lower(*self._placed(work, carry))
        return loop.search_batch.lower(*self._placed(work, carry, memory))

    def queue_sizes(self, model: ResolvedModel, units: int, **search: Any) -> tuple[int, int]:
        config = SearchConfig(**search)
        decoder = self._decoder(model, units, config)
        free = self.device.memory - sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(decoder))
        return queue_sizes(decoder, strategy_of(config).width, None, self.device, free)

    def encoder(self, model: ResolvedModel, units: int, **search: Any) -> jax.stages.Lowered:
        """The encoding of a batch whose sources are shorter than its queue's."""
        decoder = self._decoder(model, units, SearchConfig(**search))
        slots, _ = self.queue_sizes(model, units, **search)
        source = _array(slots, FULL_BATCH_LENGTH * 3 // 4)
        return loop.encode.lower(*self._placed(decoder, source), FULL_BATCH_LENGTH)

    def forced(self, function: Any, model: ResolvedModel, units: int) -> jax.stages.Lowered:
        """The scoring or the aligning of given translations."""
        ids = _array(self.device.scored_positions // FULL_BATCH_LENGTH, FULL_BATCH_LENGTH)
        return function.lower(*self._placed(self._decoder(model, units, SearchConfig()), ids, ids))

    def _decoder(self, model: ResolvedModel, units: int, config: SearchConfig) -> Any:
        precision = search_precision(config, self.device)
        translations = _array(units, config.candidates) if config.shortlist else None
        return jax.eval_shape(
            lambda x, table: decoder_of((x,), precision, self.device, config.shortlist, table),
            model_shape(model, (units, units)),
            translations,
        )

    def _placed(self, *trees: Any) -> Any:
        place = jax.NamedSharding(self._mesh, jax.P())
        return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=place), trees)


def _array(*shape: int, dtype: Any = np.int32) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, dtype)


Programs = Iterator[tuple[str, partial[jax.stages.Lowered]]]


def counted_programs(card: Card) -> Programs:
    """Yields Xu et al.'s LSTM and the base Transformer, in training and at beam 5."""
    yield "lstm-step", partial(card.step, PAPER_LSTM, 20_434, (128, 20, 20))
    yield "lstm-search", partial(card.search, PAPER_LSTM, 20_434)
    yield "base-step", partial(card.step, BASE, 32_000, (768, 32, 32))
    yield "base-search", partial(card.search, BASE, 32_000)


def all_programs(card: Card) -> Programs:
    """Yields each architecture's programs, with the odd lengths and sizes that real corpora give.

    A second layer would only repeat the first one's operations, so the models have one.
    """
    units = 3089
    for name in ARCHITECTURES:
        model = resolve_model(ModelConfig(architecture=name, preset="tiny", layers=1), is_new=True)
        step, search = partial(card.step, model, units), partial(card.search, model, units)
        yield f"{name} bfloat16 step", partial(step, (128, 10, 11))
        yield f"{name} float32 step", partial(step, (128, 9, 7), precision="float32")
        for precision, method in product(
            ("float32", "bfloat16", "int8"), ("beam", "greedy", "sampling")
        ):
            yield (
                f"{name} {precision} {method}",
                partial(search, precision=precision, method=method),
            )
            if method == "beam":
                encoder = partial(card.encoder, model, units, precision=precision)
                yield f"{name} {precision} encoder", encoder
        yield f"{name} scoring", partial(card.forced, scoring.log_probabilities, model, units)
        yield f"{name} alignment", partial(card.forced, scoring.attention_weights, model, units)
    # These do not depend on the architecture, so they are compiled for the last one.
    yield "a long batch, in chunks of the loss", partial(step, (128, 101, 99))
    yield "sentences of one unit", partial(step, (128, 2, 2))
    options = {"optimizer": "adadelta", "accumulation": 2, "sampled_vocabulary": 2000}
    yield "Adadelta, accumulation and a sampled softmax", partial(step, (128, 9, 7), **options)
    yield "character n-grams", partial(step, (128, 9, 7), character_ngrams=True)
    yield "adapters", partial(step, (128, 9, 7), lora_rank=8)
    yield "the shortest queue", partial(search, source=2)
    yield "the longest queue", partial(search, source=MAX_UNITS)
    yield "the end of a queue", partial(search, last=True)
    yield "top-p sampling", partial(search, method="sampling", top_p=0.9)
    yield "a shortlist", partial(search, shortlist=768)
    for name, layout in IMPORTED_LAYOUTS.items():
        imported = dataclasses.replace(model, layout=layout)
        yield f"imported {name} step", partial(card.step, imported, units, (32, 10, 11))
        yield f"imported {name} encoder", partial(card.encoder, imported, units)
        yield f"imported {name} beam", partial(card.search, imported, units)


def fine_tuning_memory(card: Card, model: ResolvedModel, batch: int, **training: int) -> bool:
    """Prints what a step of Adam holds for a shape of NLLB, and returns whether that fits the card.

    It keeps a moving average, and every sentence has the 100 units that cleaning allows.
    """
    weights = sum(x.size for x in jax.tree.leaves(model_shape(model, (NLLB_UNITS, NLLB_UNITS))))
    step = card.step(model, NLLB_UNITS, (batch, 102, 101), **training)
    found = step.compile().memory_analysis()
    state = found.argument_size_in_bytes + found.output_size_in_bytes - found.alias_size_in_bytes
    total = state + found.temp_size_in_bytes
    print(
        f"{weights / 1e6:.0f} million weights, {batch} pairs: {total / 1e9:.2f} GB, of which "
        f"{state / 1e9:.2f} are state. JAX takes {card.device.memory / 1e9:.2f} GB of this card."
    )
    return total <= card.device.memory


def figures(name: str, compiled: jax.stages.Compiled) -> tuple[dict[str, Any], hlo.Body]:
    """Returns a program's row, and the part of it that was counted: for a search, one full turn."""
    body = hlo.read_program(compiled.as_text())
    if name.endswith("search"):
        body = max(body.loops, key=lambda each: each.written)
    sizes = compiled.memory_analysis()
    return {
        "name": name,
        "kernels": body.launches,
        "megabytes_written": round(body.written / 1e6),
        "temporary_megabytes": round(sizes.temp_size_in_bytes / 1e6),
        "argument_megabytes": round(sizes.argument_size_in_bytes / 1e6),
        "inner_loops": len(body.loops),
    }, body


def describe(row: dict[str, Any], body: hlo.Body) -> str:
    written: Counter[str] = Counter()
    for kernel in body.kernels:
        written[kernel.description] += kernel.launches * kernel.written
    largest = (f"{size / 1e6:10,.0f} MB  {what}" for what, size in written.most_common(8))
    return "\n".join([", ".join(f"{key}: {value}" for key, value in row.items()), *largest])


def compiles(name: str, lower: Callable[[], jax.stages.Lowered]) -> bool:
    start = time.perf_counter()
    try:
        lower().compile()
    except Exception as error:
        print(f"{name}: FAILED: {error!s:.500}", flush=True)
        return False
    print(f"{name}: compiled in {time.perf_counter() - start:.0f} s", flush=True)
    return True


def main() -> None:
    parser = harness.parser(__doc__)
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--all", action="store_true", help="check that every program compiles")
    what.add_argument("--json", action="store_true", help="print the figures as JSON")
    what.add_argument("--fine-tune", choices=NLLB_SIZES, help="print the memory for this NLLB")
    parser.add_argument("--batch", type=int, default=32, help="pairs, for --fine-tune")
    parser.add_argument("--accumulation", type=int, default=1, help="for --fine-tune")
    parser.add_argument("--lora-rank", type=int, default=0, help="for --fine-tune")
    parser.add_argument("--card", choices=CARDS, default="h100")
    parser.add_argument("--only", default="", metavar="TEXT", help="programs whose name holds it")
    options = parser.parse_args()
    add_xla_flags()
    card = Card(CARDS[options.card])
    if options.fine_tune:
        training = {"accumulation": options.accumulation, "lora_rank": options.lora_rank}
        model = NLLB_SIZES[options.fine_tune]
        sys.exit(not fine_tuning_memory(card, model, options.batch, **training))
    programs = (all_programs if options.all else counted_programs)(card)
    if not (chosen := {name: lower for name, lower in programs if options.only in name}):
        sys.exit(f"No program's name holds {options.only!r}.")

    with ThreadPoolExecutor(min(harness.cores(), 8)) as threads:
        if options.all:
            passed = sum(threads.map(compiles, chosen, chosen.values()))
            print(f"{passed} of {len(chosen)} programs compile for the {CARDS[options.card].name}.")
            sys.exit(passed < len(chosen))
        found = list(threads.map(lambda name: figures(name, chosen[name]().compile()), chosen))
    for row, _ in found:
        if row["name"].endswith("search"):
            row["slots"] = card.queue_sizes(*chosen[row["name"]].args)[0]
    if options.json:
        print(json.dumps([row for row, _ in found], indent=2))
    else:
        print("\n\n".join(describe(*each) for each in found))


if __name__ == "__main__":
    main()
