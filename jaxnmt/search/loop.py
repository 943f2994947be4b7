"""The compiled search loop.

A queue of encoded sentences goes through a fixed number of slots. When a sentence ends, its slot
takes the next one, on the device, so no batch waits for its slowest member. The last few
sentences finish in fewer slots.
"""

import functools
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, UInt32

from jaxnmt.batch import BOS
from jaxnmt.config.sections import LONGEST
from jaxnmt.models.protocol import Decoder, Memory, State, map_beams
from jaxnmt.models.random import mix
from jaxnmt.search.candidates import Candidates, pick
from jaxnmt.search.strategies import Hypotheses, Position, Strategy

# The last sentences move to a fifth of the slots, and then to a fifth of those. Each move is
# compiled apart, so it is made only if it leaves enough slots to repay that.
TAIL_SHARE = 5
FEWEST_SLOTS = (4, 32)  # After the first move, and after the second.
ENTERING_SHARE = 3  # At most a third of the slots take a new sentence in one step.


class Queue(NamedTuple):
    """Encoded sentences, in its first `size` rows. `numbers` and `seed` key their sampling."""

    memory: Memory
    limits: Int[Array, "queue"]
    numbers: UInt32[Array, "queue"]
    seed: UInt32[Array, ""]
    size: Int[Array, ""]


class Progress(NamedTuple):
    """How far each slot has come. At length 0 it starts afresh."""

    length: Int[Array, "batch"]
    tokens: Int[Array, "batch beam"]
    model_state: State
    strategy_state: Any


class Slots(NamedTuple):
    """The sentences being searched.

    A slot is idle when its sentence is past the queue's size. It steps on all the same.
    """

    sentence: Int[Array, "batch"]
    memory: Memory
    progress: Progress


class Carry(NamedTuple):
    """The loop's state. `taken` counts the sentences that have had a slot.

    `steps` are as `search_queue` returns them.
    """

    slots: Slots
    taken: Int[Array, ""]
    results: Hypotheses
    steps: Int[Array, "2"]


def length_limit(source_units: Any) -> Any:
    """Returns the most units that the translation of a source this long may have."""
    return (3 * source_units + 10).clip(max=LONGEST)


@functools.partial(jax.jit, static_argnames=("rows", "length"), keep_unused=True)
def empty_memory(decoder: Decoder, rows: int, length: int) -> Memory:
    """Returns a queue's memory as zeros, on the decoder's device.

    Without `keep_unused`, they would be on the first device.
    """
    shapes = jax.eval_shape(decoder.encode, jnp.zeros((rows, length), jnp.int32))
    return jax.tree.map(jnp.zeros_like, shapes)


@functools.partial(jax.jit, donate_argnames="memory")
def encode_into(
    decoder: Decoder, memory: Memory, source: Int[Array, "batch src"], row: int
) -> Memory:
    """Encodes the sources, and returns the memory with them written from `row` on.

    The sources may be shorter than the memory, which spares the encoder most padding.
    """

    def write(whole: Array, part: Array) -> Array:
        return jax.lax.dynamic_update_slice(whole, part, (row, *[0] * (part.ndim - 1)))

    return jax.tree.map(write, memory, decoder.encode(source))


@functools.partial(jax.jit, static_argnames=("slots", "length", "has_unknown"))
def search_queue(
    decoder: Decoder,
    queue: Queue,
    strategy: Strategy,
    slots: int,
    length: int,
    has_unknown: bool = False,
) -> tuple[Hypotheses, Int[Array, "2"]]:
    """Searches every sentence of the queue. `length` is the largest of their limits, or more.

    Beside the hypotheses, it returns how many steps the slots took with a sentence, and in all.
    """
    capacity = len(queue.limits)

    def initial_progress(memory: Memory, rows: int) -> Progress:
        single = decoder.start(memory, strategy.width, length + 1)
        state = map_beams(lambda x: jnp.repeat(x, strategy.width, 1), single)
        tokens = jnp.full((rows, strategy.width), BOS)
        return Progress(jnp.zeros(rows, jnp.int32), tokens, state, strategy.start(rows, length))

    def step(carry: Carry) -> Carry:
        (sentence, memory, now), taken, results, steps = carry
        now = _where_rows(now.length > 0, now, initial_progress(memory, len(sentence)))
        logits, _, state = decoder.step(memory, now.model_state, now.tokens)
        limit, number = _rows((queue.limits, queue.numbers), sentence)
        at = Position(now.length, limit, mix(1, queue.seed, number))
        found, move = strategy.advance(now.strategy_state, Candidates.of(logits, has_unknown), at)
        if move.parents is not None:
            state = map_beams(functools.partial(pick, indices=move.parents), state)

        is_busy = sentence < queue.size
        ended = jnp.where(move.done & is_busy, sentence, capacity)
        results = _set_rows(results, ended, strategy.results(found))
        after = Progress(jnp.where(move.done, 0, now.length + 1), move.tokens, state, found)
        slots = Slots(jnp.where(move.done, capacity, sentence), memory, after)
        return Carry(slots, taken, results, steps + jnp.array([is_busy.sum(), len(sentence)]))

    def holds_more_than(sentences: int, carry: Carry) -> Array:
        return (carry.slots.sentence < queue.size).sum() > sentences

    first, nothing = jnp.arange(slots), strategy.results(strategy.start(capacity, length))
    memory = _rows(queue.memory, first)
    fresh = Slots(first, memory, initial_progress(memory, slots))
    tails = _tail_sizes(slots)
    carry = jax.lax.while_loop(
        lambda x: (x.taken < queue.size) | holds_more_than(tails[0], x),
        lambda x: _refill(step(x), queue),
        Carry(fresh, jnp.int32(slots), nothing, jnp.zeros(2, jnp.int32)),
    )
    for size, following in pairwise(tails):
        carry = carry._replace(slots=_rows(carry.slots, carry.slots.sentence.argsort()[:size]))
        carry = jax.lax.while_loop(functools.partial(holds_more_than, following), step, carry)
    return carry.results, carry.steps


def _tail_sizes(slots: int) -> list[int]:
    """Returns the ever fewer slots in which the search goes on once the queue is empty, and 0."""
    sizes = (slots // TAIL_SHARE, slots // TAIL_SHARE**2)
    return [*(size for size, fewest in zip(sizes, FEWEST_SLOTS, strict=True) if size >= fewest), 0]


def _refill(carry: Carry, queue: Queue) -> Carry:
    """Gives idle slots the next sentences. Only a share may enter, so little memory is copied."""
    sentence, memory, progress = carry.slots
    slots, entering = len(sentence), -(-len(sentence) // ENTERING_SHARE)
    (idle,) = jnp.nonzero(sentence >= queue.size, size=entering, fill_value=slots)
    new = carry.taken + jnp.arange(entering)
    places = jnp.where(new < queue.size, idle, slots)
    filled = Slots(
        _set_rows(sentence, places, new),
        _set_rows(memory, places, _rows(queue.memory, new)),
        progress._replace(length=_set_rows(progress.length, places, 0)),
    )
    return carry._replace(slots=filled, taken=carry.taken + (places < slots).sum())


def _rows(tree: Any, rows: Int[Array, "n"]) -> Any:
    return jax.tree.map(lambda x: x.at[rows].get(mode="clip"), tree)


def _set_rows(tree: Any, rows: Int[Array, "n"], new: Any) -> Any:
    """Returns the tree with these rows replaced. Rows past the end are left out."""
    return jax.tree.map(lambda x, values: x.at[rows].set(values, mode="drop"), tree, new)


def _where_rows(condition: Bool[Array, "batch"], first: Progress, second: Progress) -> Progress:
    def choose(a: Array, b: Array) -> Array:
        return jnp.where(condition.reshape(-1, *[1] * (a.ndim - 1)), a, b)

    return map_beams(choose, first, second)
