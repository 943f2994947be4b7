import dataclasses
from collections import Counter
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import pairs, prepare, small_config, write_corpus

from jaxnmt.batch import PAD, TAG
from jaxnmt.corpus.entries import parallel_corpus
from jaxnmt.data import shards
from jaxnmt.data.feed import ShardReader
from jaxnmt.data.filters import Translated
from jaxnmt.data.mixture import Mixture, Part, Position, choose_shapes, form_batches
from jaxnmt.data.synthetic import prepare_synthetic

SYNTHETIC = [(f"{ko} ㅋㅋ ㎡ </s>", en) for ko, en in pairs(700, seed=2)]


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixture")
    config, stem = small_config(folder), write_corpus(folder / "made", SYNTHETIC)
    made = parallel_corpus([stem], config.languages, "utf-8", folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shards, "SHARD_LINES", 256)
        prepared = prepare(config, folder / "run")
        synthetic, _ = prepare_synthetic(
            config, prepared, Translated("en", made), folder / "synthetic"
        )
    segmenters = [each.load() for each in prepared.segmenters.values()]
    return prepared.shards, synthetic, segmenters, ShardReader([x.vocabulary for x in segmenters])


def batches(corpora, parts, count, start=0):
    mixture = Mixture(parts, 20, seed=1)
    shapes = choose_shapes(mixture.lengths(), 3)
    return list(islice(mixture.batches(corpora[-1], shapes, mixture.position_at(start)), count))


def test_an_epoch_holds_each_pair_once_exactly_as_written(corpora):
    _, synthetic, (ko, en), _ = corpora
    fed = [
        (ko.decode(source), en.decode(target))
        for batch in batches(corpora, [Part(synthetic)], 35)
        for source, target in zip(*batch, strict=True)
    ]
    assert fed != SYNTHETIC
    assert sorted(fed) == sorted(SYNTHETIC)


@pytest.mark.parametrize(("real", "made"), [(2, 1), (1, 4)])
@pytest.mark.slow
def test_the_ratio_holds_whatever_the_sizes(corpora, real, made):
    parts = [Part(corpora[0], real), Part(corpora[1], made, tagged=True)]
    firsts = np.concatenate([batch.source[:, 0] for batch in batches(corpora, parts, 150)])
    assert (firsts == TAG).sum() == 3000 * made // (real + made)


@pytest.mark.parametrize("start", [15, 118])
@pytest.mark.slow
def test_the_step_is_the_whole_position(corpora, start):
    parts = [Part(corpora[0], 2), Part(corpora[1], 1)]
    np.testing.assert_equal(
        batches(corpora, parts, 20, start), batches(corpora, parts, 140)[start:][:20]
    )


@pytest.mark.slow
def test_batches_sized_in_tokens_hold_each_pair_once_and_resume_from_a_position(corpora):
    _, synthetic, (_, en), read = corpora
    mixture, position = Mixture([Part(synthetic)], 20, seed=1, batch_tokens=900), Position()
    shapes = choose_shapes(mixture.lengths(), 3)
    stream = islice(mixture.batches(read, shapes, position), 60)
    fed = [(batch, dataclasses.replace(position)) for batch in stream]
    epoch = [batch for batch, at in fed if at.block == 0]
    found = [en.decode(row) for batch in epoch for row in batch.target if row.any()]
    assert sorted(found) == sorted(target for _, target in SYNTHETIC)
    assert all(800 < max(x.source.size, x.target.size) <= 900 for x in epoch)
    assert len(SYNTHETIC) / len(epoch) == pytest.approx(mixture.pairs_per_batch(shapes), rel=0.15)
    for start in (len(epoch), len(epoch) + 2):
        resumed = islice(mixture.batches(read, shapes, fed[start - 1][1]), 60 - start)
        np.testing.assert_equal(list(resumed), [batch for batch, _ in fed[start:]])


def test_a_late_position_reads_only_its_own_block(corpora):
    mixture, taken = Mixture([Part(corpora[1])], 20, seed=1), []

    def read(paths):
        return (taken.append(pairs) or pairs for pairs in corpora[-1](paths))

    next(mixture.batches(read, choose_shapes(mixture.lengths(), 1), mixture.position_at(100_000)))
    assert len(taken) <= len(corpora[1].sizes) + 1


def test_batches_come_in_few_shapes_and_are_mostly_text(corpora):
    fed = batches(corpora, [Part(corpora[0])], 30)
    assert len({(batch.source.shape, batch.target.shape) for batch in fed}) <= 3
    assert np.mean([(batch.target != PAD).mean() for batch in fed]) > 0.6


@given(st.lists(st.tuples(*[st.integers(1, 300)] * 2), min_size=1), st.integers(1, 6))
def test_every_pair_gets_a_shape_that_holds_it(lengths, count):
    shapes, needed = choose_shapes(Counter(lengths), count), np.array(lengths * 2)
    dealt = form_batches(needed, shapes, 2, np.random.default_rng(0))
    assert len(shapes) <= count
    assert all((needed[rows] <= shape).all() for rows, shape in dealt)
    assert sorted(row for rows, _ in dealt for row in rows) == list(range(len(needed)))
