"""Any number of sentences of any lengths, searched in a small, fixed set of shapes."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxnmt.batch import Sentences
from jaxnmt.config.sections import Precision, SearchConfig
from jaxnmt.models.protocol import IMPOSSIBLE, Decoder, Model
from jaxnmt.runtime import parallel
from jaxnmt.runtime.devices import Device, free_memory, local_device
from jaxnmt.search import loop
from jaxnmt.search.decoders import Shortlist, Shortlisted, decoder_of
from jaxnmt.search.queues import (
    QueuePlan,
    encoder_lengths,
    on_all_devices,
    plan_queues,
    possible_queues,
    queue_sizes,
)
from jaxnmt.search.strategies import BeamSearch, Greedy, Sampling, Strategy

log = logging.getLogger(__name__)


class Request(NamedTuple):
    """Sentences to translate, and the `numbers` that key their sampling."""

    sources: Sentences
    numbers: np.ndarray


Planned = tuple[list[Request], list[QueuePlan]]  # Requests, and the queues that they are cut into.


class SearchResult(NamedTuple):
    """As many hypotheses for each source, in order. One that does not exist scores -inf."""

    sentences: Sentences
    log_probabilities: np.ndarray


class Usage(NamedTuple):
    """What is logged of each queue: the steps that its slots took with a sentence, and in all."""

    device: int
    sentences: int
    busy_steps: int
    steps: int


def search_precision(config: SearchConfig, device: Device) -> Precision:
    """Returns the precision that the config names, or else the one that suits the device."""
    default = device.fast_search_precision if config.fast else device.search_precision
    return device.usable(config.precision or default)


def strategy_of(config: SearchConfig, nbest: int = 1, extra: int = 0) -> Strategy:
    """Returns the strategy that the config asks for. A beam of one is greedy search."""
    if config.method == "sampling":
        return Sampling(config.temperature, config.top_k, config.top_p)
    if config.method == "greedy" or config.beam_size == 1:
        return Greedy()
    lookahead = 0 if config.fast else config.lookahead
    return BeamSearch(
        width=config.beam_size,
        kept=nbest + extra,
        nbest=nbest,
        length_penalty=config.length_penalty,
        lookahead=lookahead,
    )


@dataclasses.dataclass(frozen=True)
class Searcher:
    """Translates sentences of ids, on all of this host's devices.

    `decoders` are copies of one decoder, each on a device that has `free_bytes` for queues.
    """

    decoders: tuple[Decoder, ...]
    config: SearchConfig
    has_unknown: bool
    shortlist: Shortlist | None
    device: Device
    free_bytes: int

    @classmethod
    def for_models(
        cls,
        models: Sequence[Model],
        config: SearchConfig,
        *,
        has_unknown: bool = False,
        shortlist: Shortlist | None = None,
        device: Device | None = None,
    ) -> "Searcher":
        """Returns a searcher for a model, or for several as an ensemble.

        It writes UNK only with `has_unknown`.
        """
        on_host, device = jax.device_get(tuple(models)), device or local_device()
        decoder = decoder_of(on_host, search_precision(config, device), device, *(shortlist or ()))
        copies = tuple(jax.device_put(decoder, each) for each in jax.local_devices())
        return cls(copies, config, has_unknown, shortlist, device, free_memory(device))

    @property
    def whole_decoders(self) -> tuple[Decoder, ...]:
        """The decoders without their shortlist, so that they can score any translation."""
        return jax.tree.map(
            lambda node: node.model if isinstance(node, Shortlisted) else node,
            self.decoders,
            is_leaf=lambda node: isinstance(node, Shortlisted),
        )

    def __call__(
        self, sources: Sentences, numbers: np.ndarray | None = None, nbest: int = 1
    ) -> SearchResult:
        """Returns each source's `nbest` hypotheses.

        `numbers` key the sampling; by default they are the sources' places.
        """
        keys = np.arange(len(sources)) if numbers is None else numbers
        (found,) = self.stream([Request(sources, keys)], nbest)
        return found

    def stream(
        self, requests: Iterable[Request], nbest: int = 1, extra: int = 0
    ) -> Iterator[SearchResult]:
        """Yields each request's hypotheses in order, reading ahead so that no device waits.

        A beam search gives `extra` more for each source, but does not wait for them.
        """
        strategy, count = strategy_of(self.config, nbest, extra), len(self.decoders)
        slots, batches = self._queue_sizes

        def tasks_for(pool: list[Request]) -> tuple[Planned, Sequence[tuple[int, Callable]]]:
            sources, numbers = zip(*pool, strict=True)
            whole = Request(Sentences.concatenate(sources), np.concatenate(numbers))
            needed = whole.sources.lengths + 1
            plans = list(plan_queues(needed, slots, batches))
            sizes = [int(needed[plan.rows].sum()) for plan in plans]
            tasks = [functools.partial(self._search, strategy, whole, x) for x in plans]
            return (pool, plans), list(zip(sizes, tasks, strict=True))

        pools = _pools(requests, self.device.pooled_queues * slots * batches)
        with parallel.if_memory_runs_out("Lower --batch-size (search.batch_size), or --beam."):
            for (pool, plans), parts in on_all_devices(map(tasks_for, pools), count):
                yield from _by_request(pool, plans, parts, nbest + extra)

    def warm_ups(self, longest: int) -> list[Callable[[], object]]:
        """Returns calls that compile every program for sources of up to so many units."""
        strategy = strategy_of(self.config, 1, self.config.extra_hypotheses())
        nothing = Request(Sentences.from_lists([]), np.zeros(0, int))

        def warm_up(decoder: Decoder, plan: QueuePlan) -> None:
            blanks = [nothing.sources.pad(plan.slots, x) for x in encoder_lengths(plan)]
            self._search_batches(decoder, strategy, nothing, blanks, plan)

        plans = possible_queues(longest + 1, *self._queue_sizes)
        return [functools.partial(warm_up, x, plan) for plan in plans for x in self.decoders]

    @functools.cached_property
    def _queue_sizes(self) -> tuple[int, int]:
        width, batch_size = self.config.width, self.config.batch_size
        return queue_sizes(self.decoders[0], width, batch_size, self.device, self.free_bytes)

    def _search(
        self, strategy: Strategy, pool: Request, plan: QueuePlan, device: int
    ) -> SearchResult:
        """Encodes one queue of the pool on this device, and searches it."""
        decoder, sources = self.decoders[device], pool.sources[plan.rows]
        queued, batches = Request(sources, pool.numbers[plan.rows]), []
        for row in range(0, len(sources), plan.slots):
            batch = sources[row : row + plan.slots]
            length = next(x for x in encoder_lengths(plan) if x > batch.lengths.max())
            batches.append(batch.pad(plan.slots, length))
        found, steps = self._search_batches(decoder, strategy, queued, batches, plan)
        log.debug("Searched a queue: %s", Usage(device, len(sources), *steps.tolist()))
        tokens, lengths, scores = (x[: len(sources)] for x in found)
        if self.shortlist:
            tokens = self.shortlist.units(tokens, sources.pad(len(sources), plan.length))
        scores = np.where(scores > IMPOSSIBLE / 2, scores, -np.inf).ravel()
        sentences = Sentences.from_rows(tokens.reshape(len(scores), -1), lengths.ravel())
        return SearchResult(sentences, scores)

    def _search_batches(
        self,
        decoder: Decoder,
        strategy: Strategy,
        queued: Request,
        batches: list[np.ndarray],
        plan: QueuePlan,
    ) -> tuple[Any, np.ndarray]:
        """Returns what `loop.search_queue` does, in NumPy. `batches` are the padded sources."""
        size, spare = len(queued.sources), (0, plan.capacity - len(queued.sources))
        limits = np.pad(loop.length_limit(queued.sources.lengths), spare).astype(np.int32)
        numbers = np.pad(queued.numbers, spare).astype(np.uint32)
        known: tuple = limits, numbers, np.uint32(self.config.seed), np.int32(size)
        queue, longest = loop.Queue(*known), int(loop.length_limit(np.array(plan.length)))
        search = loop.Search(decoder, strategy, queue, longest, self.device, self.has_unknown)
        encoded = (loop.encode(decoder, batch, plan.length) for batch in batches)
        return jax.device_get(loop.search_queue(search, encoded))


def _pools(requests: Iterable[Request], sentences: int) -> Iterator[list[Request]]:
    """Yields groups of consecutive requests that share queues, of so many sentences or more."""
    pool, count = list[Request](), 0
    for request in requests:
        pool.append(request)
        count += max(len(request.sources), 1)
        if count >= sentences:
            yield pool
            pool, count = [], 0
    if pool:
        yield pool


def _by_request(
    pool: Sequence[Request], plans: Sequence[QueuePlan], parts: Sequence[SearchResult], nbest: int
) -> Iterator[SearchResult]:
    """Puts the queues' hypotheses back in the order of their sources, a request at a time."""
    if not plans:
        yield from (SearchResult(each.sources, np.zeros(0, np.float32)) for each in pool)
        return
    sentences = Sentences.concatenate([part.sentences for part in parts])
    scores = np.concatenate([part.log_probabilities for part in parts])
    order = np.argsort(np.concatenate([plan.rows for plan in plans]))
    for places in np.split(order, np.cumsum([len(each.sources) for each in pool[:-1]], dtype=int)):
        rows = (places[:, None] * nbest + np.arange(nbest)).ravel()
        yield SearchResult(sentences[rows].compact(), scores[rows])
