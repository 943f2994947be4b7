"""The compiled search against plain Python, on a decoder that is a table."""

from collections import Counter
from itertools import pairwise, product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxnmt.batch import BOS, EOS, UNK
from jaxnmt.runtime.devices import CPU
from jaxnmt.search.candidates import FIRST_UNIT
from jaxnmt.search.loop import Queue, Search, search_queue
from jaxnmt.search.strategies import BeamSearch, Greedy, Sampling


class Chain(NamedTuple):
    """The next token depends on the sentence and, through the state, on the last two tokens."""

    table: jax.Array

    def start(self, memory, beam, steps):
        return jnp.full((len(memory), 1), BOS)

    def step(self, memory, state, tokens):
        return self.table[memory[:, None], state, tokens], None, tokens


def random_table(sentences, size, end_bonus=0.0):
    logits = 2 * np.random.default_rng(0).normal(size=(sentences, size, size, size))
    logits[..., EOS] += end_bonus
    return np.array(jax.nn.log_softmax(logits))


def search(table, strategy, limits, sentences=None, slots=2, seed=1, has_unknown=False):
    memory = np.arange(len(table)) if sentences is None else np.array(sentences)
    numbers = np.arange(len(memory), dtype=np.uint32)
    queue = Queue(np.array(limits), numbers, np.uint32(seed), len(memory))
    work = Search(Chain(jnp.asarray(table)), strategy, queue, max(limits), CPU, has_unknown)
    found, _ = search_queue(work, np.pad(memory, (0, -len(memory) % slots)).reshape(-1, slots))
    return [
        [(tuple(row[:n].tolist()), float(score)) for row, n, score in zip(*each, strict=True)]
        for each in zip(*jax.device_get(found), strict=True)
    ]


def next_scores(table, units):
    return table[(BOS, BOS, *units)[-2:]]


def plain_beam(table, limit, width, penalty, lookahead):
    live, best = [((), 0.0)], (-np.inf, None, None)
    for length in range(limit + 1):
        tokens = [EOS] + [*range(FIRST_UNIT, len(table))] * (length < limit)
        moves = [
            ((*units, token), score + next_scores(table, units)[token])
            for units, score in live
            for token in tokens
        ]
        moves.sort(key=lambda move: -move[1])
        for units, score in moves[:width]:
            if units[-1] == EOS and length:
                best = max(best, (score / len(units) ** penalty, units[:-1], score))
        live = [move for move in moves if move[0][-1] != EOS][:width]
        if live and live[0][1] / (min(length + 1 + lookahead, limit) + 1) ** penalty <= best[0]:
            break
    return best[1:]


def test_a_beam_too_wide_to_prune_equals_enumeration():
    table, units = random_table(1, FIRST_UNIT + 3), range(FIRST_UNIT, FIRST_UNIT + 3)
    expected = {
        sentence: sum(
            table[0, a, b, c] for (a, b), (_, c) in pairwise(pairwise((BOS, BOS, *sentence, EOS)))
        )
        for length in (1, 2, 3)
        for sentence in product(units, repeat=length)
    }
    strategy = BeamSearch(width=40, length_penalty=1, lookahead=2, nbest=39, kept=39)
    (found,) = search(table, strategy, [3], slots=1)
    assert dict(found) == pytest.approx(expected, rel=1e-5)
    assert [x for x, _ in found] == sorted(expected, key=lambda x: -expected[x] / (len(x) + 1))


@pytest.mark.parametrize(("width", "penalty", "lookahead"), [(2, 0, 0), (5, 1, 2), (3, 0.6, 99)])
@pytest.mark.slow
def test_a_narrow_beam_equals_a_plain_python_beam(width, penalty, lookahead):
    table, limits = random_table(7, 140, end_bonus=3), [9, 2, 12, 5, 12, 1, 8]
    strategy = BeamSearch(width=width, length_penalty=penalty, lookahead=lookahead)
    found = search(table, strategy, limits)
    for each, limit, ((units, score),) in zip(table, limits, found, strict=True):
        expected = plain_beam(each, limit, width, penalty, lookahead)
        assert (units, score) == (expected[0], pytest.approx(expected[1], rel=1e-4))


@pytest.mark.slow
def test_greedy_search_takes_the_likeliest_token():
    table = random_table(7, 140, end_bonus=3)
    for each, ((units, _),) in zip(table, search(table, Greedy(), [6] * 7), strict=True):
        expected = ()
        while len(expected) < 6:
            scores = next_scores(each, expected)
            unit = FIRST_UNIT + int(scores[FIRST_UNIT:].argmax())
            if expected and scores[EOS] >= scores[unit]:
                break
            expected += (unit,)
        assert units == expected


@pytest.mark.parametrize("temperature", [1.0, 0.5])
@pytest.mark.slow
def test_samples_follow_the_distribution(temperature):
    table, draws = random_table(1, 140), 20_000
    found = search(table, Sampling(temperature), [1] * draws, [0] * draws, slots=500)
    counts = Counter(units[0] for ((units, _),) in found)
    expected = jax.nn.softmax(table[0, BOS, BOS, FIRST_UNIT:] / temperature)
    shares = [counts[unit] / draws for unit in range(FIRST_UNIT, 140)]
    np.testing.assert_allclose(shares, expected, atol=0.01)


@pytest.mark.slow
def test_a_sample_depends_on_the_seed_and_not_on_the_batch():
    table = random_table(7, 140, end_bonus=3)

    def sample(**settings):
        return [units for ((units, _),) in search(table, Sampling(), [9] * 7, **settings)]

    assert sample(slots=2) == sample(slots=5) != sample(slots=2, seed=2)


@pytest.mark.parametrize(
    "strategy",
    [BeamSearch(width=2, length_penalty=1, lookahead=2), Sampling(0.1)],
    ids=["beam", "sampling"],
)
@pytest.mark.slow
def test_of_the_reserved_units_only_a_word_models_unknown_is_written(strategy):
    table = random_table(1, 70)
    table[..., :FIRST_UNIT] = [50, 40, 50, -50, 50]
    plain, words = (search(table, strategy, [4], has_unknown=x)[0][0][0] for x in (False, True))
    assert min(plain) >= FIRST_UNIT
    assert words == (UNK,) * 4


@pytest.mark.parametrize(("top_k", "top_p"), [(3, 1.0), (0, 0.6)])
@pytest.mark.slow
def test_top_k_and_top_p_draw_in_proportion_among_the_likeliest(top_k, top_p):
    table, draws = random_table(1, 140), 10_000
    found = search(table, Sampling(1.0, top_k, top_p), [1] * draws, [0] * draws, slots=500)
    counts = Counter(units[0] for ((units, _),) in found)
    masses = np.array(jax.nn.softmax(table[0, BOS, BOS, FIRST_UNIT:]))
    order = np.argsort(-masses)
    kept = order[: top_k or 1 + np.searchsorted(masses[order].cumsum(), top_p)]
    expected = dict(zip(FIRST_UNIT + kept, masses[kept] / masses[kept].sum(), strict=True))
    assert {unit: n / draws for unit, n in counts.items()} == pytest.approx(expected, abs=0.015)
