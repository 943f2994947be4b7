import jax
import numpy as np
import pytest
from support import SIZES, random_model, random_sentences

from jaxnmt.batch import BOS, PAD, Sentences
from jaxnmt.config.sections import SearchConfig
from jaxnmt.runtime.devices import CPU
from jaxnmt.search.decoders import Shortlist, Shortlisted
from jaxnmt.search.searcher import Searcher

FREQUENT = 12
SOURCES = Sentences.from_lists(random_sentences([6, 2, 9], SIZES[0]))


@pytest.mark.slow
def test_a_shortlist_equals_the_whole_vocabulary_with_the_rest_ruled_out():
    model, config = random_model(layers=1), SearchConfig(beam_size=3)
    table = np.random.default_rng(0).integers(5, SIZES[1], (SIZES[0], 4), np.int32)
    table[:5] = PAD
    found = Searcher.for_models([model], config, shortlist=Shortlist(FREQUENT, table))(SOURCES)
    assert found.sentences.ids.max() >= FREQUENT
    bias = np.array(model.output.bias[...])
    for row, source in enumerate(SOURCES.to_lists()):
        listed = np.isin(np.arange(SIZES[1]), [*range(FREQUENT), *table[source].ravel()])
        model.output.bias[...] = np.where(listed, bias, -1e30)
        plain = Searcher.for_models([model], config)(SOURCES[row : row + 1])
        assert found.sentences.to_lists()[row] == plain.sentences.to_lists()[0]
        assert found.log_probabilities[row] == pytest.approx(plain.log_probabilities[0], rel=1e-4)


@pytest.mark.slow
def test_in_int8_a_listed_unit_has_its_own_logit_at_its_first_place_alone():
    @jax.jit
    def both(model, table):
        def first_logits(decoder):
            memory = decoder.encode(SOURCES[1:2].pad(1, 3))
            return decoder.step(memory, decoder.start(memory, 1, 1), np.array([[BOS]]))[0][0, 0]

        model = model.for_search("int8", CPU)
        return first_logits(model), first_logits(Shortlisted.of(model, FREQUENT, table))

    whole, listed = both(random_model(layers=1), np.tile([70, 6, 31], (SIZES[0], 1)))
    possible = np.flatnonzero(listed > -1e9)
    assert possible.tolist() == [*range(FREQUENT), FREQUENT, FREQUENT + 2]
    np.testing.assert_allclose(
        listed[possible], np.array(whole)[[*range(FREQUENT), 70, 31]], atol=0.03
    )
