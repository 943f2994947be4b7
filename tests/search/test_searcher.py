import contextlib
import dataclasses
import os
import subprocess
import sys
from unittest import mock

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, SIZES, random_model, random_sentences

from jaxnmt.batch import Sentences
from jaxnmt.config.resolve import resolve_model
from jaxnmt.config.sections import MAX_UNITS, ModelConfig, SearchConfig
from jaxnmt.models import past
from jaxnmt.models.architectures import model_shape
from jaxnmt.runtime.devices import ACCELERATOR, CPU
from jaxnmt.search import loop
from jaxnmt.search import searcher as searcher_module
from jaxnmt.search.queues import FEW_SLOTS, plan_queues, possible_queues, queue_sizes
from jaxnmt.search.scoring import score_pairs
from jaxnmt.search.searcher import Request, Searcher
from jaxnmt.search.strategies import Greedy

pytestmark = pytest.mark.slow

SOURCES = Sentences.from_lists(random_sentences([3, 14, 1, 9, 7, 2, 11], SIZES[0]))


def searcher(**settings):
    return Searcher.for_models(
        [random_model(layers=1, alignment_biases=True)], SearchConfig(**settings)
    )


@pytest.mark.parametrize("method", ["beam", "greedy", "sampling"])
def test_a_search_score_equals_the_score_of_its_hypothesis(method):
    search = searcher(method=method)
    found = search(SOURCES)
    expected = score_pairs(search.decoders, SOURCES, found.sentences, CPU)
    np.testing.assert_allclose(found.log_probabilities, expected, rtol=1e-4)


def test_spare_hypotheses_are_whole_and_leave_the_best_as_it_was():
    search = searcher(beam_size=3)
    (found,) = search.stream([Request(SOURCES, np.arange(7))], 1, extra=2)
    assert found.sentences[::3].to_lists() == search(SOURCES).sentences.to_lists()
    (rows,) = np.nonzero(np.isfinite(found.log_probabilities))
    expected = score_pairs(search.decoders, SOURCES[rows // 3], found.sentences[rows], CPU)
    assert len(rows) > 7
    np.testing.assert_allclose(found.log_probabilities[rows], expected, rtol=1e-4)


@pytest.mark.parametrize("device", [CPU, ACCELERATOR], ids=["paged", "whole"])
def test_a_transformers_cache_follows_its_beams_through_reused_slots_beside_an_lstm(device):
    """Scoring has one beam and a fresh cache, so it shares none of the bookkeeping."""
    models = [random_model(architecture="transformer"), random_model(layers=1)]
    config = SearchConfig(beam_size=3, batch_size=20, precision="float32")
    search = Searcher.for_models(models, config, device=device)
    lengths = np.random.default_rng(0).integers(1, 15, 70)
    sources = Sentences.from_lists(random_sentences(lengths, SIZES[0]))
    found = search(sources, nbest=3)
    expected = score_pairs(search.decoders, sources[np.arange(210) // 3], found.sentences, CPU)
    assert found.sentences.lengths.max() > 4 * past.PAGE
    np.testing.assert_allclose(found.log_probabilities, expected, rtol=1e-4)


def test_the_slots_follow_the_model_and_the_free_memory():
    def slots(preset, device, gigabytes):
        config = ModelConfig(architecture="transformer", preset=preset, layers=1)
        shape = model_shape(resolve_model(config), SIZES)
        decoder = jax.eval_shape(lambda x: x.for_search(device.search_precision, device), shape)
        return queue_sizes(decoder, 5, None, device, int(gigabytes * 1e9))[0]

    assert slots("tiny", CPU, 0.5) == CPU.hypotheses // 5 > slots("big", CPU, 0.5) > 1
    assert slots("base", ACCELERATOR, 10) == ACCELERATOR.hypotheses // 5
    assert slots("base", ACCELERATOR, 1.9) == slots("base", ACCELERATOR, 1.88) == 448
    assert slots("base", ACCELERATOR, -1) == 1


def test_batch_mates_and_batch_size_change_no_translation():
    alone = [searcher()(SOURCES[row : row + 1]).sentences.to_lists()[0] for row in range(7)]
    assert searcher(batch_size=2)(SOURCES).sentences.to_lists() == alone


@pytest.mark.parametrize(("method", "moves"), [("beam", 1), ("sampling", 2)])
def test_finishing_in_fewer_slots_changes_no_translation(method, moves):
    enough = loop.TAIL_SHARE**moves * loop.FEWEST_SLOTS[moves - 1]
    lengths = np.random.default_rng(0).integers(1, 15, enough + 50)
    sources = Sentences.from_lists(random_sentences(lengths, SIZES[0]))
    found, plain = (searcher(method=method, batch_size=n)(sources) for n in (enough, 19))
    assert found.sentences.to_lists() == plain.sentences.to_lists()
    np.testing.assert_allclose(found.log_probabilities, plain.log_probabilities, rtol=1e-4)


def test_a_queue_is_encoded_only_one_batch_ahead(monkeypatch):
    calls = []

    def record(name):
        function = getattr(loop, name)
        monkeypatch.setattr(loop, name, lambda *x: (calls.append(name), function(*x))[1])

    record("encode")
    record("search_batch")
    waited = []
    monkeypatch.setattr(jax, "block_until_ready", lambda x: (waited.append(len(calls)), x)[1])
    searcher(batch_size=2)(Sentences.from_lists(random_sentences([3] * 9, SIZES[0])))
    assert calls == ["encode", "search_batch"] * 5
    assert waited == [3, 5, 7, 9]  # Once the next batch is being encoded.


def test_a_job_of_every_length_compiles_few_shapes():
    search = searcher(method="greedy", batch_size=4)
    compiled = loop.search_batch, loop.encode
    before = [each._cache_size() for each in compiled]
    for seed in (0, 1):
        lengths = np.random.default_rng(seed).integers(1, 64, 200 + seed)
        assert len(search(Sentences.from_lists(random_sentences(lengths, SIZES[0])))[1]) > 0
    loops, encoders = (x._cache_size() - n for x, n in zip(compiled, before, strict=True))
    assert 0 < loops <= 3
    assert 0 < encoders <= 9


@given(st.lists(st.integers(2, MAX_UNITS), min_size=1, max_size=400), st.integers(1, 64))
def test_every_sentence_is_in_one_queue_and_shapes_are_bounded(lengths, batch_size):
    needed = np.array(lengths)
    plans = list(plan_queues(needed, batch_size, 6))
    assert sorted(row for plan in plans for row in plan.rows) == list(range(len(needed)))
    assert all(len(plan.rows) <= plan.capacity for plan in plans)
    assert len({plan[1:] for plan in plans}) <= 6
    assert all(needed[plan.rows].max() <= plan.length for plan in plans)
    foreseen = possible_queues(needed.max(), batch_size, 6)
    assert {plan[1:] for plan in plans} <= {plan[1:] for plan in foreseen}


def requests(sizes, longest=15):
    lengths = np.random.default_rng(0).integers(1, longest, sum(sizes))
    sources = Sentences.from_lists(random_sentences(lengths, SIZES[0]))
    return [Request(sources[x], x) for x in np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])]


@contextlib.contextmanager
def usage():
    """Gives a list, which then gets the `Usage` of each queue searched."""
    found = []
    with mock.patch.object(searcher_module.log, "debug", lambda _, each: found.append(each)):
        yield found


def test_requests_that_share_queues_get_their_own_answers_in_fewer_steps():
    def answers(pooled_queues):
        device = dataclasses.replace(CPU, pooled_queues=pooled_queues)
        with usage() as queues:
            search = dataclasses.replace(searcher(beam_size=2, batch_size=8), device=device)
            found = search.stream(requests([40, 0, 35, 50, 0, 33]), 2)
            return [x.sentences.to_lists() for x in found], sum(x.steps for x in queues)

    (apart, steps_apart), (pooled, steps_pooled) = answers(0), answers(2)
    assert [len(each) for each in pooled] == [80, 0, 70, 100, 0, 66]
    assert pooled == apart
    assert steps_pooled < steps_apart


def test_a_sentence_keeps_its_slot_busy_for_its_units_and_its_end():
    with usage() as queues:
        steps = searcher(method="greedy")(SOURCES).sentences.lengths + 1
    assert queues == [(0, len(SOURCES), steps.sum(), FEW_SLOTS[-1] * steps.max())]


def searched_and_scored():
    """Enough sentences for several queues and several batches of scores."""
    search, asked = searcher(method="sampling", batch_size=4), requests([100] * 3)
    with usage() as queues:
        found = Sentences.concatenate([each.sentences for each in search.stream(asked)])
    memory = loop.encode(search.decoders[-1], np.zeros((1, 4), np.int32), 4)
    queue = loop.Queue(np.ones(1, np.int32), np.ones(1, np.uint32), np.uint32(1), np.int32(1))
    carry = loop.begin(loop.Search(search.decoders[-1], Greedy(), queue, 4, CPU), memory)
    assert carry.slots.memory.keys.devices() == {jax.local_devices()[-1]}
    sources = Sentences.concatenate([each.sources for each in asked])
    scores = score_pairs(search.decoders, sources, sources, CPU)
    return len({each.device for each in queues}), found.pad(300, 60), scores


def test_two_devices_give_one_devices_output_in_order(tmp_path):
    variables = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "PYTHONPATH": str(ROOT / "tests")}
    subprocess.run([sys.executable, __file__, tmp_path / "found"], env=variables, check=True)
    (devices, *found), (_, *expected) = (
        np.load(tmp_path / "found.npz").values(),
        searched_and_scored(),
    )
    assert devices == 2
    for several, one in zip(found, expected, strict=True):
        np.testing.assert_array_equal(several, one)


if __name__ == "__main__":
    np.savez(sys.argv[1], *searched_and_scored())
