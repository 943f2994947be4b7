"""The compiled search loop.

A queue of encoded sentences goes through a fixed number of slots. When a sentence ends, its slot
takes the next one at once, on the device: no batch waits for its slowest member, and the host is
not asked until the queue is empty. The last few sentences finish in fewer slots.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, UInt32

from jaxnmt.batch import BOS
from jaxnmt.config import LONGEST
from jaxnmt.models.hashing import mix
from jaxnmt.models.protocol import Decoder, Memory, State, map_beams
from jaxnmt.search.candidates import Candidates, pick
from jaxnmt.search.strategy import Hypotheses, Position, Strategy

TAIL_SHARE, FEWEST_SLOTS = 5, 4  # The tail has a fifth of the slots, if that makes four.


class Queue(NamedTuple):
    """Only the first `size` rows are sentences. `numbers` and `seed` key their randomness."""

    memory: Memory
    limits: Int[Array, "queue"]
    numbers: UInt32[Array, "queue"]
    seed: UInt32[Array, ""]
    size: Int[Array, ""]


class Slots(NamedTuple):
    """A slot is idle when its sentence is past the queue's size. At length 0 it starts afresh."""

    sentence: Int[Array, "batch"]
    length: Int[Array, "batch"]
    tokens: Int[Array, "batch beam"]
    state: State
    own: Any


class Carry(NamedTuple):
    """`taken` counts the sentences that have had a slot."""

    slots: Slots
    taken: Int[Array, ""]
    results: Hypotheses


def length_limit(source_units: Any) -> Any:
    """The most units that a translation may have."""
    return (3 * source_units + 10).clip(max=LONGEST)


@functools.partial(jax.jit, static_argnames=("rows", "length"))
def empty_memory(decoder: Decoder, rows: int, length: int) -> Memory:
    shapes = jax.eval_shape(decoder.encode, jnp.zeros((rows, length), jnp.int32))
    return jax.tree.map(jnp.zeros_like, shapes)


@functools.partial(jax.jit, donate_argnames="memory")
def encode_into(
    decoder: Decoder, memory: Memory, source: Int[Array, "batch src"], row: int
) -> Memory:
    """The source may be shorter than the memory, which spares the encoder most padding."""

    def write(whole: Array, part: Array) -> Array:
        return jax.lax.dynamic_update_slice(whole, part, (row, *[0] * (part.ndim - 1)))

    return jax.tree.map(write, memory, decoder.encode(source))


def drain(
    decoder: Decoder,
    queue: Queue,
    strategy: Strategy,
    slots: int,
    length: int,
    has_unknown: bool = False,
) -> Hypotheses:
    """Searches every sentence of the queue. `length` is the largest of their limits, or more."""
    capacity = len(queue.limits)

    def rows_of(tree: Any, sentence: Array) -> Any:
        return jax.tree.map(lambda x: x.at[sentence].get(mode="clip"), tree)

    def beginning(sentence: Array, memory: Memory) -> Slots:
        tokens = jnp.full((len(sentence), strategy.width), BOS)
        single = decoder.start(memory, strategy.width, length + 1)
        state = map_beams(lambda x: jnp.repeat(x, strategy.width, 1), single)
        own = strategy.start(len(sentence), length)
        return Slots(sentence, jnp.zeros_like(sentence), tokens, state, own)

    def step(carry: Carry) -> Carry:
        now, taken, results = carry
        memory, limit, number = rows_of((queue.memory, queue.limits, queue.numbers), now.sentence)
        now = _choose(now.length > 0, now, beginning(now.sentence, memory))
        logits, _, state = decoder.step(memory, now.state, now.tokens)
        at = Position(now.length, limit, mix(1, queue.seed, number))
        own, move = strategy.advance(now.own, Candidates.of(logits, has_unknown), at)
        if move.parents is not None:
            state = map_beams(functools.partial(pick, indices=move.parents), state)

        done = move.done & (now.sentence < queue.size)
        rows = jnp.where(done, now.sentence, capacity)
        results = jax.tree.map(
            lambda x, new: x.at[rows].set(new, mode="drop"), results, strategy.results(own)
        )
        sentence = jnp.where(done, taken + jnp.cumsum(done) - 1, now.sentence)
        after = Slots(sentence, jnp.where(move.done, 0, now.length + 1), move.tokens, state, own)
        return Carry(after, taken + done.sum(), results)

    def until(left: int, carry: Carry) -> Carry:
        return jax.lax.while_loop(
            lambda x: (x.slots.sentence < queue.size).sum() > left, step, carry
        )

    first, nothing = jnp.arange(slots), strategy.results(strategy.start(capacity, length))
    carry = Carry(beginning(first, rows_of(queue.memory, first)), jnp.int32(slots), nothing)
    if (tail := slots // TAIL_SHARE) >= FEWEST_SLOTS:
        carry = until(tail, carry)
        carry = carry._replace(slots=rows_of(carry.slots, carry.slots.sentence.argsort()[:tail]))
    return until(0, carry).results


def _choose(condition: Bool[Array, "batch"], first: Slots, second: Slots) -> Slots:
    def choose(a: Array, b: Array) -> Array:
        return jnp.where(condition.reshape(-1, *[1] * (a.ndim - 1)), a, b)

    return map_beams(choose, first, second)
