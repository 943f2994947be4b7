"""The log-probability and the attention that a decoder gives to known translations."""

import functools
from collections.abc import Callable, Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxnmt.batch import BOS, PAD, Batch, Sentences
from jaxnmt.config.sections import MAX_UNITS
from jaxnmt.models.protocol import Decoder, State
from jaxnmt.runtime import parallel
from jaxnmt.runtime.devices import Device
from jaxnmt.storage.files import blocks

_SHORTEST = 16
_SMALL_BATCHES = 8  # So many hold as much as a full one.


def score_pairs(
    decoders: Sequence[Decoder], sources: Sentences, targets: Sentences, device: Device
) -> np.ndarray:
    """Returns each target's log-probability given its source, in nats, EOS included.

    `decoders` are copies of one, each on a device of its own.
    """
    scores = np.zeros(len(sources), np.float32)
    for row, score in _each_pair(log_probabilities, decoders, sources, targets, device):
        scores[row] = score
    return scores


def attention_of(
    decoders: Sequence[Decoder], sources: Sentences, targets: Sentences, device: Device
) -> list[np.ndarray]:
    """Returns each pair's attention weights, as `[target units, source units]`."""
    found = {
        row: weights[: targets.lengths[row], : sources.lengths[row]].copy()
        for row, weights in _each_pair(attention_weights, decoders, sources, targets, device)
    }
    return [found[row] for row in range(len(sources))]


def attention_warm_ups(decoders: Sequence[Decoder], device: Device) -> list[Callable[[], object]]:
    """Returns calls that compile every program of `attention_of`."""

    def warm_up(decoder: Decoder, shape: tuple[int, int]) -> None:
        ids = np.full(shape, PAD, np.int32)
        attention_weights.lower(decoder, ids, ids).compile()

    lengths = [2**x for x in range(_SHORTEST.bit_length() - 1, MAX_UNITS.bit_length())]
    shapes = [(size, x) for x in lengths for size in _batch_sizes(x, device.scored_positions)]
    return [functools.partial(warm_up, each, shape) for shape in shapes for each in decoders]


def _each_pair(
    function: Callable[..., Array],
    decoders: Sequence[Decoder],
    sources: Sentences,
    targets: Sentences,
    device: Device,
) -> Iterator[tuple[int, np.ndarray]]:
    """Yields each pair's row and result. Every device gets a batch before any is waited for."""
    for group in blocks(_batches(sources, targets, device.scored_positions), len(decoders)):
        with parallel.if_memory_runs_out("Use a larger one, or the CPU: JAX_PLATFORMS=cpu."):
            begun = [function(x, *batch) for x, (_, batch) in zip(decoders, group, strict=False)]
            found = jax.device_get(begun)
        for (rows, _), results in zip(group, found, strict=True):
            yield from zip(rows.tolist(), results, strict=False)


def _batches(
    sources: Sentences, targets: Sentences, positions: int
) -> Iterator[tuple[np.ndarray, Batch]]:
    """Yields batches and their rows, in square shapes whose sides are powers of two."""
    needed = np.maximum(sources.lengths, targets.lengths) + 1
    lengths = 2 ** np.ceil(np.log2(np.maximum(needed, _SHORTEST))).astype(int)
    for length in np.unique(lengths).tolist():
        alike, (small, full) = np.flatnonzero(lengths == length), _batch_sizes(length, positions)
        size = full if len(alike) > full // 2 else small  # Or most of the work would be on padding.
        for start in range(0, len(alike), size):
            rows = alike[start : start + size]
            yield rows, Batch(sources[rows].pad(size, length), targets[rows].pad(size, length))


def _batch_sizes(length: int, positions: int) -> tuple[int, int]:
    """Returns the pairs in a small batch and in a full one."""
    return max(positions // length // _SMALL_BATCHES, 1), positions // length


@jax.jit
def attention_weights(
    decoder: Decoder, source: Int[Array, "batch src"], target: Int[Array, "batch tgt"]
) -> Float[Array, "batch tgt src"]:
    """Returns the attention with which the decoder would write each unit of the targets."""
    memory = decoder.encode(source)

    def step(state: State, previous: Array) -> tuple[State, Array]:
        _, weights, state = decoder.step(memory, state, previous[:, None])
        return state, weights[:, 0]

    previous = jnp.pad(target[:, :-1], ((0, 0), (1, 0)), constant_values=BOS)
    start = decoder.start(memory, 1, target.shape[1])
    return jax.lax.scan(step, start, previous.T)[1].swapaxes(0, 1)


@jax.jit
def log_probabilities(
    decoder: Decoder, source: Int[Array, "batch src"], target: Int[Array, "batch tgt"]
) -> Float[Array, "batch"]:
    """Returns each target's log-probability, summed over its units and its EOS."""
    memory = decoder.encode(source)

    def step(index: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
        state, total = carry
        wanted, previous = target[:, index], jnp.where(index > 0, target[:, index - 1], BOS)
        logits, _, state = decoder.step(memory, state, previous[:, None])
        logits = logits[:, 0].astype(jnp.float32)
        logit = jnp.take_along_axis(logits, wanted[:, None], -1)[:, 0]
        return state, total + jnp.where(wanted == PAD, 0, logit - jax.nn.logsumexp(logits, -1))

    start = decoder.start(memory, 1, target.shape[1]), jnp.zeros(len(source))
    return jax.lax.fori_loop(0, (target != PAD).sum(-1).max(), step, start)[1]
