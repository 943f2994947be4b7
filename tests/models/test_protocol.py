import jax
import numpy as np
import pytest
from support import SIZES, random_model, random_sentences

from jaxnmt.batch import BOS, Sentences
from jaxnmt.models.dense import Dense
from jaxnmt.models.luong import Attended
from jaxnmt.models.random import Dropout
from jaxnmt.runtime.devices import CPU
from jaxnmt.search.decoders import Ensemble

pytestmark = pytest.mark.slow

SOURCES = Sentences.from_lists(random_sentences([5, 1, 3], SIZES[0]))
PREVIOUS = np.array([[BOS, *ids] for ids in random_sentences([10, 10, 10], SIZES[0], seed=1)])
VARIANTS = {
    "default": {"lexical": True, "fixed_norm": True, "alignment_biases": True},
    "plain": {},
    "paper": {"encoder_layers": 1, "attention": "scaled", "tie_embeddings": "none"},
    "shared": {"sizes": (20, 20), "layers": 1, "tie_embeddings": "all"},
    "gru": {"architecture": "bahdanau_gru"},
    "transformer": {"architecture": "transformer", "encoder_layers": 1},
    "paper gru": {
        "architecture": "bahdanau_gru",
        "layers": 1,
        "embedding_size": 6,
        "encoder_size": 16,
        "tie_embeddings": "none",
    },
}


@jax.jit
def stepwise(decoder, source, previous):
    memory = decoder.encode(source)

    def step(state, tokens):
        logits, attention, state = decoder.step(memory, state, tokens[:, None])
        return state, (logits[:, 0], attention[:, 0])

    found = jax.lax.scan(step, decoder.start(memory, 1, previous.shape[1]), previous.T)[1]
    return tuple(each.swapaxes(0, 1) for each in found)


@pytest.mark.parametrize("variant", VARIANTS)
def test_stepwise_decoding_equals_teacher_forcing(variant):
    model, source = random_model(**VARIANTS[variant]), SOURCES.pad(3, 6)
    forced = jax.jit(lambda m: m.output_layer(m.features(source, PREVIOUS, Dropout())))(model)
    logits, _ = stepwise(model.for_search("float32", CPU), source, PREVIOUS)
    np.testing.assert_allclose(logits[..., : forced.shape[-1]], forced, atol=1e-4)


@pytest.mark.parametrize("variant", ["default", "plain", "gru", "transformer"])
def test_padding_and_batch_mates_change_nothing(variant):
    model = random_model(**VARIANTS[variant])
    together, attention = stepwise(model, SOURCES.pad(3, 9), PREVIOUS)
    alone, _ = stepwise(model, SOURCES[1:2].pad(1, 2), PREVIOUS[1:2])
    np.testing.assert_allclose(together[1:2], alone, atol=1e-4)
    np.testing.assert_allclose(attention[1, :, 0], 1, atol=1e-6)


def test_with_a_fixed_norm_the_lengths_of_embeddings_change_nothing():
    model, rng = random_model(**VARIANTS["default"]), np.random.default_rng(0)
    before, _ = stepwise(model, SOURCES.pad(3, 6), PREVIOUS)
    for table in model.embeddings.values():
        table[...] = table[...] * rng.uniform(0.5, 5, (table.shape[0], 1))
    np.testing.assert_allclose(stepwise(model, SOURCES.pad(3, 6), PREVIOUS)[0], before, atol=1e-3)


def test_the_lexical_model_adds_the_attended_word_whatever_came_before():
    model, source = random_model(lexical=True), SOURCES[1:2].pad(1, 2)  # One word.
    with_it = model.features(source, PREVIOUS[:1], Dropout())
    word = np.tanh(model.embedding("source")[source[0, 0]] * 8**0.5)
    expected = word + np.tanh(word @ model.lexical.kernel[...])
    model.lexical = None
    added = with_it - model.features(source, PREVIOUS[:1], Dropout())
    np.testing.assert_allclose(added[0], np.tile(expected, (PREVIOUS.shape[1], 1)), atol=1e-5)


@pytest.mark.parametrize(
    ("factors", "moves"), [((0, 1, 0, 0), 0), ((0, 0, 1, 0), 1), ((0, 0, 0, 1), -1)]
)
def test_an_alignment_bias_moves_attention_from_where_it_last_was(factors, moves):
    last = np.eye(5, dtype=np.float32)[None, 2:3]
    bias = Attended(np.zeros_like(last), last).bias(np.tile(factors, (1, 5, 1)))
    np.testing.assert_equal(np.array(bias), np.roll(last, moves, -1))


def test_the_fertility_bias_turns_attention_to_the_unit_that_has_had_least():
    model = random_model(**VARIANTS["default"])
    model.alignment_biases = Dense(np.zeros((8, 4), np.float32), np.float32([-1e5, 0, 0, 0]))
    (attention,) = np.array(stepwise(model, SOURCES[:1].pad(1, 6), PREVIOUS[:1])[1])
    assert attention[1:].argmax(1).tolist() == attention.cumsum(0)[:-1].argmin(1).tolist()


@pytest.mark.parametrize("variant", ["gru", "transformer"])
def test_an_ensemble_averages_probabilities(variant):
    members, source = (random_model(1), random_model(2, **VARIANTS[variant])), SOURCES.pad(3, 9)
    each = [jax.nn.softmax(stepwise(member, source, PREVIOUS)[0]) for member in members]
    logits, _ = stepwise(Ensemble(members), source, PREVIOUS)
    np.testing.assert_allclose(np.exp(logits), np.mean(each, 0), atol=1e-5)
