"""How sentences are cut into queues of a few fixed shapes, and shared among the devices.

The cutting depends on a device's memory but not on the number of devices, so no translation does.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxnmt.models.protocol import Decoder, Memory, State
from jaxnmt.runtime.devices import Device
from jaxnmt.search.loop import length_limit

Group = TypeVar("Group")
Result = TypeVar("Result")

SHORTEST = 16  # Queues hold sources of this length, or of twice, four times ... this length.
FULL_BATCH_LENGTH = 32  # Longer sources get fewer slots, so that memory stays level.
FEW_SLOTS = (1, 16)  # For a job, and for one of its lengths, of up to twice so many sentences.
QUEUES_IN_FLIGHT = 2  # On each device: one fills the gaps between the other's operations.
HEADROOM = 1.5  # For what a step holds beside its state and its logits.


class QueuePlan(NamedTuple):
    """The rows of one queue, longest first, and the shape in which they are searched."""

    rows: np.ndarray
    slots: int
    capacity: int
    length: int


def queue_sizes(
    decoder: Decoder, width: int, batch_size: int | None, device: Device, free_bytes: int
) -> tuple[int, int]:
    """Returns how many sentences are searched at once, and how many such batches a queue holds."""
    batches = device.beam_queue_batches if width > 2 else device.queue_batches
    if batch_size:
        return batch_size, batches
    memory, state, logits = map(_bytes, jax.eval_shape(_one_sentence, decoder))
    # Memory is held for the slots, for the batch that is entering them, and for the next batch. A
    # step has a second array as large as the logits.
    each = HEADROOM * (3 * memory + width * (state + 2 * logits))
    fitting = int(free_bytes / QUEUES_IN_FLIGHT / each)
    return max(1, min(device.hypotheses // max(width, 2), _rounded_down(fitting))), batches


@jax.jit  # So that it is traced once.
def _one_sentence(decoder: Decoder) -> tuple[Memory, State, jax.Array]:
    memory = decoder.encode(jnp.zeros((1, FULL_BATCH_LENGTH), jnp.int32))
    state = decoder.start(memory, 1, int(length_limit(np.array(FULL_BATCH_LENGTH))))
    return memory, state, decoder.step(memory, state, jnp.zeros((1, 1), jnp.int32))[0]


def _bytes(tree: Any) -> int:
    return sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(tree))


def _rounded_down(count: int) -> int:
    """Keeps three binary digits, so that a small change in free memory compiles nothing new."""
    dropped = max(count.bit_length() - 3, 0)
    return max(count, 0) >> dropped << dropped


def plan_queues(needed: np.ndarray, batch_size: int, batches: int) -> Iterator[QueuePlan]:
    """Sorts sentences that need these numbers of positions into queues of so many batches.

    A length that few of them have gets few slots, or they would make many others wait.
    """
    lone, few = FEW_SLOTS
    batch_size = lone if len(needed) <= 2 * lone else batch_size
    lengths = np.array(list(map(_queue_length, needed.tolist())))
    sentences, order = Counter(lengths.tolist()), np.argsort(-needed, kind="stable")
    while len(order):
        length = int(lengths[order[0]])
        slots = _slots(min(batch_size, few) if sentences[length] <= 2 * few else batch_size, length)
        capacity = slots * batches
        alike = int((lengths[order[:capacity]] == length).sum())
        count = -(-alike // slots) * slots  # Shorter sentences fill the last batch.
        count = len(order) if len(order) <= min(capacity, count + slots) else count
        yield QueuePlan(order[:count], slots, capacity, length)
        order = order[count:]


def possible_queues(longest: int, batch_size: int, batches: int) -> list[QueuePlan]:
    """Returns an empty queue of each shape that a job with up to so many positions may use."""
    sizes = {min(x, batch_size) for x in (*FEW_SLOTS, batch_size)}
    lengths = {_queue_length(needed) for needed in range(1, longest + 1)}
    shapes = sorted({(_slots(size, length), length) for size in sizes for length in lengths})
    return [QueuePlan(np.zeros(0, int), slots, slots * batches, length) for slots, length in shapes]


def _queue_length(needed: int) -> int:
    return max(SHORTEST, 1 << (needed - 1).bit_length())


def _slots(batch_size: int, length: int) -> int:
    return max(1, batch_size * FULL_BATCH_LENGTH // max(length, FULL_BATCH_LENGTH))


def encoder_lengths(plan: QueuePlan) -> tuple[int, ...]:
    """Returns the lengths to which a queue's batches of sources are padded, shortest first.

    With one slot, encoding costs too little to repay compiling several.
    """
    whole = plan.length
    return (whole // 2, whole * 3 // 4, whole) if plan.slots > 1 else (whole,)


def on_all_devices(
    groups: Iterable[tuple[Group, Sequence[tuple[int, Callable[[int], Result]]]]], devices: int
) -> Iterator[tuple[Group, list[Result]]]:
    """Runs each group's tasks, which come with their sizes, and yields the results in order.

    A task is called with the number of the device that has been given the least work. Later groups
    are begun while earlier ones end, and only as many are read as give every device a reserve.
    """
    threads = [ThreadPoolExecutor(QUEUES_IN_FLIGHT) for _ in range(devices)]
    given = [0] * devices

    def submit(size: int, task: Callable[[int], Result]) -> Future[Result]:
        device = given.index(min(given))
        given[device] += size
        return threads[device].submit(task, device)

    pending: deque[tuple[Group, list[Future[Result]]]] = deque()

    def should_wait() -> bool:
        first, *later = (futures for _, futures in pending)
        in_reserve = sum(max(len(futures), 1) for futures in later)
        return in_reserve >= 2 * QUEUES_IN_FLIGHT * devices or all(
            future.done() for future in first
        )

    def oldest() -> tuple[Group, list[Result]]:
        group, futures = pending.popleft()
        return group, [future.result() for future in futures]

    try:
        for group, tasks in groups:
            pending.append((group, [submit(*task) for task in tasks]))
            while pending and should_wait():
                yield oldest()
        while pending:
            yield oldest()
    finally:
        for wait in (False, True):  # No device starts a task while another's is awaited.
            for each in threads:
                each.shutdown(wait, cancel_futures=True)
