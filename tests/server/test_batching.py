import asyncio

from jaxnmt.server.batching import MAX_QUEUED_CHARACTERS, Batcher


def answers(*requests):
    """What requests that arrive together get, and the batches that were translated."""
    batches = []

    def translate(lines, nbest):
        batches.append(lines)
        return [[line.upper()] * nbest for line in lines if line.encode("ascii")]

    async def ask():
        batcher = Batcher(translate)
        found = await asyncio.gather(*(batcher(*x) for x in requests), return_exceptions=True)
        assert await batcher(["x" * (MAX_QUEUED_CHARACTERS - 100)], 1)  # The queue is empty again.
        return found

    return asyncio.run(ask()), batches[:-1]


def test_requests_that_arrive_together_share_a_batch():
    found, batches = answers((["a", "b"], 1), (["c"], 2), ([], 1), (["d"], 1))
    assert found == [[["A"], ["B"]], [["C", "C"]], [], [["D"]]]
    assert sorted(batches) == [["a", "b", "d"], ["c"]]


def test_one_requests_failure_is_not_the_others():
    (first, failed, last), _ = answers((["a"], 1), (["é"], 1), (["b"], 1))
    assert (first, type(failed), last) == ([["A"]], UnicodeEncodeError, [["B"]])


def test_a_full_queue_refuses_without_translating():
    half = "a" * (MAX_QUEUED_CHARACTERS // 2)
    (_, refused, small), batches = answers(([half], 1), ([half], 1), (["b"], 1))
    assert (refused.status, small, sorted(batches)) == (429, [["B"]], [[half], ["b"]])
