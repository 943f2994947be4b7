from itertools import zip_longest

import pytest

from jaxnmt.config.resolve import ResolvedTraining
from jaxnmt.training.history import History


def after(*scores, losses=()):
    history = History()
    for bleu, loss in zip_longest(scores, losses):
        history.step += 100
        history.record(bleu, loss)
    return history


def test_training_stops_after_patience_validations_without_a_new_best():
    config = ResolvedTraining(patience=2, validate_every=100)
    assert after(5, 4, 6, 6).soonest_end(config) == 500
    assert not after(5, 4, 6, 6).is_over(config)
    assert after(5, 4, 6, 6, 5).is_over(config)
    assert after(5, 4, 6, 6, 5).best.step == 300


def test_no_improvement_between_two_scheduled_validations_is_not_convergence():
    history, config = after(5, 6), ResolvedTraining(patience=1, validate_every=100, steps=210)
    history.step = 210
    history.record(6)
    assert history.is_over(config) and not history.has_converged(config)


def test_the_warm_up_needs_no_improvement():
    config = ResolvedTraining(learning_rate=1, warmup_steps=400, patience=2)
    assert not after(0, 0, 0, 0, 0).is_over(config)
    assert after(0, 0, 0, 0, 0).learning_rate(config) == 0.5


def test_the_rate_halves_at_each_validation_with_no_improvement():
    assert after(5, 4, 6, 6).learning_rate(ResolvedTraining(learning_rate=1)) == 0.25


@pytest.mark.parametrize(
    ("scores", "losses", "settings", "halvings"),
    [
        ((20, 19, 19), (3, 2.9, 2.8), {}, 0),
        ((20, 21, 22), (3, 3.1, 3.2), {}, 0),
        ((20, 19, 19), (3, 3.1, 2.99), {}, 2),
        ((20, 20.15, 20.3), (3, 3, 3), {}, 1),
        ((20, 20, 20), (3, 2.99, 2.98), {}, 1),
        ((20, 19, 19), (3, 2, 0.001), {"min_loss_gain": 1}, 2),
        ((20, 20.01, 20.01), (3, 3, 3), {"min_bleu_gain": 0}, 1),
    ],
)
def test_a_gain_in_bleu_or_loss_counts_once_it_is_large_enough(scores, losses, settings, halvings):
    config = ResolvedTraining(learning_rate=1, **settings)
    assert after(*scores, losses=losses).learning_rate(config) == 0.5**halvings


def test_a_falling_loss_puts_off_the_end_but_bleu_chooses_the_model():
    history = after(20, 19, 19, losses=(3, 2.9, 2.8))
    assert history.soonest_end(ResolvedTraining(patience=2, validate_every=100)) == 500
    assert history.best.step == 100


@pytest.mark.parametrize(("done", "rate"), [(4, 0.5), (1798, 1), (1799, 0.5), (1999, 0.25)])
def test_a_fixed_schedule_warms_up_and_halves(done, rate):
    config = ResolvedTraining(learning_rate=1, warmup_steps=10, decay_from=1800, decay_every=200)
    assert History(step=done).learning_rate(config) == rate
