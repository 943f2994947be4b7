"""One translator shared by many requests: those that arrive together are searched together."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from jaxnmt.server.access import Refusal
from jaxnmt.translate.postprocess import Translation

MAX_REQUEST_CHARACTERS = 100_000
MAX_QUEUED_CHARACTERS = 1_000_000
LINE_CHARACTERS = 10  # In the queue a line counts for so many more, since a short one takes a slot.
BATCH_CHARACTERS = 20_000  # Requests are joined up to this, so that a small one waits for little.
BATCHES_IN_FLIGHT = 2  # One's text is processed while the other is searched.

Found = list[list[Translation]]  # Each line's translations, best first.


class _Waiting(NamedTuple):
    lines: Sequence[str]
    nbest: int
    size: int
    answer: "asyncio.Future[Found]"


class Batcher:
    """Calls `translate(lines, nbest)` in threads, on the requests that came during other calls.

    So a lone request waits for no other, and batches grow with the load.
    """

    def __init__(self, translate: Callable[[list[str], int], Found]) -> None:
        self._translate = translate
        self._waiting: deque[_Waiting] = deque()
        self._queued = 0  # Characters, with those of the batches in flight.
        self._workers: list[asyncio.Task[None]] = []

    async def __call__(self, lines: Sequence[str], nbest: int) -> Found:
        """Returns the lines' translations, or refuses at once if the queue is full."""
        size = sum(len(line) + LINE_CHARACTERS for line in lines)
        request = _Waiting(lines, nbest, size, asyncio.get_running_loop().create_future())
        if self._queued + request.size > MAX_QUEUED_CHARACTERS:
            raise Refusal(429, "The queue is full. Try again later.")
        self._waiting.append(request)
        self._queued += request.size
        self._workers = [each for each in self._workers if not each.done()]
        if len(self._workers) < BATCHES_IN_FLIGHT:
            self._workers.append(asyncio.create_task(self._work()))
        return await asyncio.shield(request.answer)

    async def _work(self) -> None:
        while self._waiting:
            batch = self._next_batch()
            await self._answer(batch)
            self._queued -= sum(each.size for each in batch)

    def _next_batch(self) -> list[_Waiting]:
        """Takes the oldest request, and those that fit beside it and want as many translations."""
        batch, left = [self._waiting.popleft()], deque[_Waiting]()
        room = BATCH_CHARACTERS - batch[0].size
        for each in self._waiting:
            if each.nbest == batch[0].nbest and each.size <= room:
                batch.append(each)
                room -= each.size
            else:
                left.append(each)
        self._waiting = left
        return batch

    async def _answer(self, batch: Sequence[_Waiting]) -> None:
        lines = [line for each in batch for line in each.lines]
        try:
            found = iter(await asyncio.to_thread(self._translate, lines, batch[0].nbest))
        except Exception as error:
            if len(batch) == 1:
                return batch[0].answer.set_exception(error)
            for each in batch:  # One request's text must not fail the others.
                await self._answer([each])
        else:
            for each in batch:
                each.answer.set_result([next(found) for _ in each.lines])
