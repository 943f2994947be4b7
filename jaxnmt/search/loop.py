"""The compiled search loop.

A queue of sentences goes through a fixed number of slots. It is encoded a batch at a time. When a
sentence ends, its slot takes the next one, on the device, so no batch waits for its slowest member.
The last few sentences finish in fewer slots.
"""

import dataclasses
import functools
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, UInt32

from jaxnmt.batch import BOS
from jaxnmt.config.sections import LONGEST
from jaxnmt.models.protocol import Decoder, Memory, State, map_beams
from jaxnmt.models.random import mix
from jaxnmt.runtime.devices import Device
from jaxnmt.search.candidates import Candidates, pick
from jaxnmt.search.strategies import Hypotheses, Position, Strategy

# The last sentences move to a fifth of the slots, and then to a fifth of those. Each move is
# compiled apart, so it is made only if it leaves enough slots to repay that.
TAIL_SHARE = 5
FEWEST_SLOTS = (4, 32)  # After the first move, and after the second.
ENTERING_SHARE = 3  # Without free loops, a third of the slots may take a new sentence in one step.


class Queue(NamedTuple):
    """The length limits of sentences, in its first `size` rows, and the keys of their sampling."""

    limits: Int[Array, "queue"]
    numbers: UInt32[Array, "queue"]
    seed: UInt32[Array, ""]
    size: Int[Array, ""]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Search:
    """All that stays the same while a queue is searched. `length` is its largest limit, or more."""

    decoder: Decoder
    strategy: Strategy
    queue: Queue
    length: int = dataclasses.field(metadata={"static": True})
    device: Device = dataclasses.field(metadata={"static": True})
    has_unknown: bool = dataclasses.field(default=False, metadata={"static": True})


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


def search_queue(search: Search, batches: Iterable[Memory]) -> tuple[Hypotheses, Int[Array, "2"]]:
    """Searches every sentence of the queue, with a slot for each row of an encoded batch.

    Beside the hypotheses, it returns how many steps the slots took with a sentence, and in all.
    """
    carry = None
    for memory in batches:
        # Without the wait, the whole queue would be encoded ahead and held.
        carry = begin(search, memory) if carry is None else jax.block_until_ready(carry)
        carry = search_batch(search, carry, memory)
    assert carry
    return finish(search, carry)


@functools.partial(jax.jit, static_argnames="length")
def encode(decoder: Decoder, source: Int[Array, "batch src"], length: int) -> Memory:
    """Returns the sources' memory, with zeros appended as if they were `length` long.

    That spares the encoder most padding, and gives the loop one shape.
    """
    memory = decoder.encode(source)
    if source.shape[1] == length:
        return memory

    def padded(x: Array, like: Array) -> Array:
        return jnp.pad(x, [(0, a - b) for a, b in zip(like.shape, x.shape, strict=True)])

    whole = jax.ShapeDtypeStruct((len(source), length), source.dtype)
    return jax.tree.map(padded, memory, jax.eval_shape(decoder.encode, whole))


@functools.partial(jax.jit, keep_unused=True)  # Or the result would be on the first device.
def begin(search: Search, memory: Memory) -> Carry:
    """Returns an idle slot for each row of the memory, and no results."""
    capacity, strategy = len(search.queue.limits), search.strategy
    progress = _initial_progress(search, memory)
    idle = jnp.full_like(progress.length, capacity)
    slots = Slots(idle, jax.tree.map(jnp.zeros_like, memory), progress)
    nothing = strategy.results(strategy.start(capacity, search.length))
    return Carry(slots, jnp.int32(0), nothing, jnp.zeros(2, jnp.int32))


@functools.partial(jax.jit, donate_argnames="carry")
def search_batch(search: Search, carry: Carry, memory: Memory) -> Carry:
    """Steps until the queue's next batch has slots or, if it is the last, until few are busy."""
    first, size, slots = carry.taken, search.queue.size, len(carry.slots.sentence)
    end = jnp.minimum(first + slots, size)
    refill = _refill_each if search.device.free_loops else _refill_share

    def turn(carry: Carry) -> Carry:
        idle = carry.slots.sentence >= size
        filled, count = refill(carry.slots, idle, memory, first, carry.taken, end)
        return _step(search, carry._replace(slots=filled, taken=carry.taken + count))

    def goes_on(carry: Carry) -> Array:
        is_crowded = _holds_more_than(search, _tail_sizes(slots)[0], carry)
        return (carry.taken < end) | ((end == size) & is_crowded)

    return jax.lax.while_loop(goes_on, turn, carry)


@jax.jit
def finish(search: Search, carry: Carry) -> tuple[Hypotheses, Int[Array, "2"]]:
    """Ends the sentences that are left, in ever fewer slots. Returns the results and the steps."""
    for size, following in pairwise(_tail_sizes(len(carry.slots.sentence))):
        carry = jax.lax.while_loop(
            functools.partial(_holds_more_than, search, following),
            functools.partial(_step, search),
            carry._replace(slots=_rows(carry.slots, carry.slots.sentence.argsort()[:size])),
        )
    return carry.results, carry.steps


def _initial_progress(search: Search, memory: Memory) -> Progress:
    rows, width = len(jax.tree.leaves(memory)[0]), search.strategy.width
    single = search.decoder.start(memory, width, search.length + 1)
    state = map_beams(lambda x: jnp.repeat(x, width, 1), single)
    tokens = jnp.full((rows, width), BOS, jnp.int32)
    nothing = search.strategy.start(rows, search.length)
    return Progress(jnp.zeros(rows, jnp.int32), tokens, state, nothing)


def _step(search: Search, carry: Carry) -> Carry:
    """Extends every slot's hypotheses by a token, and stores those of the sentences that end."""
    (sentence, memory, now), taken, results, steps = carry
    queue, strategy, capacity = search.queue, search.strategy, len(search.queue.limits)
    now = _where_rows(now.length > 0, now, _initial_progress(search, memory))
    logits, _, state = search.decoder.step(memory, now.model_state, now.tokens)
    limit, number = _rows((queue.limits, queue.numbers), sentence)
    at = Position(now.length, limit, mix(1, queue.seed, number))
    found, move = strategy.advance(
        now.strategy_state, Candidates.of(logits, search.has_unknown), at
    )
    if move.parents is not None:
        state = map_beams(functools.partial(pick, indices=move.parents), state)

    is_busy = sentence < queue.size
    ended = jnp.where(move.done & is_busy, sentence, capacity)
    results = _set_rows(results, ended, strategy.results(found))
    # An idle slot stays at length 0, where it reads the least of its cache.
    length = jnp.where(move.done | ~is_busy, 0, now.length + 1)
    after = Progress(length, move.tokens, state, found)
    slots = Slots(jnp.where(move.done, capacity, sentence), memory, after)
    return Carry(slots, taken, results, steps + jnp.array([is_busy.sum(), len(sentence)]))


def _holds_more_than(search: Search, sentences: int, carry: Carry) -> Array:
    return (carry.slots.sentence < search.queue.size).sum() > sentences


def _tail_sizes(slots: int) -> list[int]:
    """Returns the ever fewer slots in which the search goes on once the queue is empty, and 0."""
    sizes = (slots // TAIL_SHARE, slots // TAIL_SHARE**2)
    return [*(size for size, fewest in zip(sizes, FEWEST_SLOTS, strict=True) if size >= fewest), 0]


def _refill_each(
    slots: Slots, idle: Bool[Array, "batch"], batch: Memory, first: Array, start: Array, end: Array
) -> tuple[Slots, Array]:
    """Gives idle slots the sentences from `start` up to `end`, and returns how many entered.

    The `batch` encodes those from `first` on. Only what enters is copied.
    """
    (places,) = jnp.nonzero(idle, size=len(idle))
    count = jnp.minimum(idle.sum(), end - start)

    def enter(index: Array, held: tuple[Array, Memory]) -> tuple[Array, Memory]:
        new = start + index
        row = jax.tree.map(lambda x: jax.lax.dynamic_index_in_dim(x, new - first), batch)
        put = functools.partial(jax.lax.dynamic_update_index_in_dim, index=places[index], axis=0)
        return jax.tree.map(put, held, (new, row))

    sentence, memory = jax.lax.fori_loop(0, count, enter, (slots.sentence, slots.memory))
    return Slots(sentence, memory, slots.progress), count


def _refill_share(
    slots: Slots, idle: Bool[Array, "batch"], batch: Memory, first: Array, start: Array, end: Array
) -> tuple[Slots, Array]:
    """Does what `_refill_each` does with no loop, for a share of the slots at most."""
    entering = -(-len(idle) // ENTERING_SHARE)
    (places,) = jnp.nonzero(idle, size=entering, fill_value=len(idle))
    new = start + jnp.arange(entering)
    places = jnp.where(new < end, places, len(idle))
    sentence = _set_rows(slots.sentence, places, new)
    memory = _set_rows(slots.memory, places, _rows(batch, new - first))
    return Slots(sentence, memory, slots.progress), (places < len(idle)).sum()


def _rows(tree: Any, rows: Int[Array, "n"]) -> Any:
    return jax.tree.map(lambda x: x.at[rows].get(mode="clip"), tree)


def _set_rows(tree: Any, rows: Int[Array, "n"], new: Any) -> Any:
    """Returns the tree with these rows replaced. Rows past the end are left out."""
    return jax.tree.map(lambda x, values: x.at[rows].set(values, mode="drop"), tree, new)


def _where_rows(condition: Bool[Array, "batch"], first: Progress, second: Progress) -> Progress:
    def choose(a: Array, b: Array) -> Array:
        return jnp.where(condition.reshape(-1, *[1] * (a.ndim - 1)), a, b)

    return map_beams(choose, first, second)
