"""Any number of sentences of any lengths, searched in a small, fixed set of shapes."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxnmt import parallel
from jaxnmt.batch import Sentences
from jaxnmt.config import Precision, SearchConfig
from jaxnmt.models.ensemble import Ensemble
from jaxnmt.models.protocol import IMPOSSIBLE, Decoder, Memory, Model, State
from jaxnmt.models.shortlist import Shortlist, Shortlisted
from jaxnmt.search import loop
from jaxnmt.search.beam import BeamSearch
from jaxnmt.search.single import Greedy, Sampling
from jaxnmt.search.strategy import Hypotheses, Strategy

SHORTEST = 16  # Queues hold sources of this length, or of twice, four times ... this length.
FULL_BATCH_LENGTH = 32  # Longer sources get fewer slots, so that memory stays level.
FEW = 16  # A job of up to twice this many sentences gets this many slots.
QUEUE_BATCHES, BEAM_QUEUE_BATCHES = 6, 20  # A beam has fewer slots, so its batches are smaller.
QUEUES_IN_FLIGHT = 2  # On each device: one fills the gaps between the other's operations.
CPU_ROWS, ACCELERATOR_ROWS = 256, 8192  # Hypotheses in flight, unless a batch size is set.
CPU_BYTES, ACCELERATOR_BYTES = 2**31, 2**32  # A large model gets as few slots as fit a queue in.


class Found(NamedTuple):
    """`nbest` hypotheses for each source, in order. One that does not exist scores -inf."""

    sentences: Sentences
    log_probabilities: np.ndarray


class Window(NamedTuple):
    """The rows of one queue, longest first, and the shape in which they are searched."""

    rows: np.ndarray
    slots: int
    capacity: int
    length: int


def search_precision(config: SearchConfig) -> Precision:
    if config.precision:
        return config.precision
    if parallel.on_cpu():
        return "int8" if config.fast else "float32"
    return parallel.fastest_float()


def strategy_of(config: SearchConfig, nbest: int = 1) -> Strategy:
    if config.method == "sampling":
        return Sampling(config.temperature, config.top_k, config.top_p)
    if config.method == "greedy" or config.beam_size == 1:
        return Greedy()
    lookahead = 0 if config.fast else config.lookahead
    return BeamSearch(
        width=config.beam_size,
        nbest=nbest,
        length_penalty=config.length_penalty,
        lookahead=lookahead,
    )


@dataclasses.dataclass(frozen=True)
class Searcher:
    """`decoders` are copies of one decoder, each on a device of its own."""

    decoders: tuple[Decoder, ...]
    config: SearchConfig
    has_unknown: bool
    shortlist: Shortlist | None

    @classmethod
    def for_models(
        cls,
        models: Sequence[Model],
        config: SearchConfig,
        *,
        has_unknown: bool = False,
        shortlist: Shortlist | None = None,
    ) -> "Searcher":
        """Several models are searched as an ensemble. Only with `has_unknown` is UNK written."""
        on_host = jax.device_get(tuple(models))
        members = _for_search(on_host, search_precision(config), *(shortlist or ()))
        decoder = members[0] if len(members) == 1 else Ensemble(members)
        copies = tuple(jax.device_put(decoder, each) for each in jax.local_devices())
        return cls(copies, config, has_unknown, shortlist)

    @property
    def whole_decoders(self) -> tuple[Decoder, ...]:
        """With no shortlist, so that they can be given any translation."""
        return jax.tree.map(
            lambda node: node.model if isinstance(node, Shortlisted) else node,
            self.decoders,
            is_leaf=lambda node: isinstance(node, Shortlisted),
        )

    def __call__(
        self, sources: Sentences, numbers: np.ndarray | None = None, nbest: int = 1
    ) -> Found:
        """`numbers` key the sampling; by default they are the sources' places."""
        if not len(sources):
            return Found(sources, np.zeros(0, np.float32))
        keys = np.arange(len(sources)) if numbers is None else numbers
        strategy = strategy_of(self.config, nbest)
        sizes = queue_sizes(self.decoders[0], strategy.width, self.config.batch_size)
        windows = list(plan_windows(sources.lengths + 1, *sizes))

        def search(index: int) -> Found:
            decoder, window = self.decoders[index % len(self.decoders)], windows[index]
            return self._search(decoder, strategy, sources[window.rows], keys[window.rows], window)

        with (
            parallel.if_memory_runs_out("Lower --batch-size (search.batch_size), or --beam."),
            ThreadPoolExecutor(QUEUES_IN_FLIGHT * len(self.decoders)) as threads,
        ):
            parts = list(threads.map(search, range(len(windows))))
        order = np.argsort(np.concatenate([window.rows for window in windows]))
        every = (order[:, None] * nbest + np.arange(nbest)).ravel()
        return Found(
            Sentences.concatenate([part.sentences for part in parts])[every],
            np.concatenate([part.log_probabilities for part in parts])[every],
        )

    def _search(
        self,
        decoder: Decoder,
        strategy: Strategy,
        sources: Sentences,
        keys: np.ndarray,
        window: Window,
    ) -> Found:
        memory = loop.empty_memory(decoder, window.capacity, window.length)
        # Placed as the encoder returns it, or each shape of the encoder would compile twice.
        memory = jax.device_put(memory, jax.tree.leaves(decoder)[0].sharding)
        for row in range(0, len(sources), window.slots):
            batch = sources[row : row + window.slots]
            length = encoder_length(batch.lengths.max() + 1, window.length)
            memory = loop.encode_into(decoder, memory, batch.pad(window.slots, length), row)
        spare = (0, window.capacity - len(sources))
        limits = np.pad(loop.length_limit(sources.lengths), spare).astype(np.int32)
        numbers = np.pad(keys, spare).astype(np.uint32)
        known: tuple = limits, numbers, np.uint32(self.config.seed), np.int32(len(sources))
        queue = loop.Queue(memory, *known)
        longest = int(loop.length_limit(np.array(window.length)))
        found = compiled_drain()(decoder, queue, strategy, window.slots, longest, self.has_unknown)
        tokens, lengths, scores = (x[: len(sources)] for x in jax.device_get(found))
        if self.shortlist:
            tokens = self.shortlist.units(tokens, sources.pad(len(sources), window.length))
        scores = np.where(scores > IMPOSSIBLE / 2, scores, -np.inf).ravel()
        return Found(Sentences.from_rows(tokens.reshape(len(scores), -1), lengths.ravel()), scores)


@functools.partial(jax.jit, static_argnames=("precision", "frequent"))
def _for_search(
    models: tuple[Model, ...], precision: Precision, frequent: int = 0, translations: Any = None
) -> tuple[Decoder, ...]:
    ready = tuple(model.for_search(precision) for model in models)
    return tuple(Shortlisted.of(x, frequent, translations) for x in ready) if frequent else ready


@functools.cache
def compiled_drain() -> Callable[..., Hypotheses]:
    return jax.jit(loop.drain, static_argnums=(2, 3, 4, 5))


def queue_sizes(decoder: Decoder, width: int, batch_size: int | None) -> tuple[int, int]:
    """How many sentences are searched at once, and how many such batches a queue holds."""
    rows = CPU_ROWS if parallel.on_cpu() else ACCELERATOR_ROWS
    slots, batches = (
        (rows // width, BEAM_QUEUE_BATCHES) if width > 2 else (rows // 2, QUEUE_BATCHES)
    )
    room = CPU_BYTES if parallel.on_cpu() else ACCELERATOR_BYTES
    memory, state = (
        sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(tree))
        for tree in jax.eval_shape(_one_sentence, decoder)
    )
    return batch_size or max(1, min(slots, room // (batches * memory + state * width))), batches


@jax.jit  # So that it is traced once.
def _one_sentence(decoder: Decoder) -> tuple[Memory, State]:
    memory = decoder.encode(jnp.zeros((1, FULL_BATCH_LENGTH), jnp.int32))
    return memory, decoder.start(memory, 1, int(loop.length_limit(np.array(FULL_BATCH_LENGTH))))


def plan_windows(needed: np.ndarray, batch_size: int, batches: int) -> Iterator[Window]:
    """Sorts sentences that need these numbers of positions into queues of so many batches."""
    if len(needed) <= 2 * FEW:
        batch_size = min(batch_size, FEW)
    order = np.argsort(-needed, kind="stable")
    while len(order):
        length = max(SHORTEST, 1 << int(needed[order[0]] - 1).bit_length())
        slots = max(1, batch_size * FULL_BATCH_LENGTH // max(length, FULL_BATCH_LENGTH))
        capacity = slots * batches
        alike = int((needed[order[:capacity]] > (length // 2 if length > SHORTEST else 0)).sum())
        count = -(-alike // slots) * slots  # Shorter sentences fill the last batch.
        count = len(order) if len(order) <= min(capacity, count + slots) else count
        yield Window(order[:count], slots, capacity, length)
        order = order[count:]


def encoder_length(needed: int, window_length: int) -> int:
    return next(
        n for n in (window_length // 2, window_length * 3 // 4, window_length) if n >= needed
    )
