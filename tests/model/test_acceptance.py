import numpy as np
import pytest
from scipy.stats import binomtest

from hastcw.model.acceptance import Acceptance


def held_out(count, share=0.9, worth=1.0, seed=0):
    """Calibrated answers, whose confidences are even from 0.5 to 1."""
    random = np.random.default_rng(seed)
    confidences = np.sort(random.uniform(0.5, 1, count))[::-1]
    return Acceptance(share, confidences, random.random(count) < confidences, worth)


def test_the_threshold_takes_answers_until_a_binomial_test_fails():
    some = held_out(2000)
    taken = int((some.confidences >= some.threshold()).sum())
    last, next_ = (binomtest(int(some.right[:k].sum()), k, 0.9, "greater").pvalue for k in (taken, taken + 1))
    assert last <= 0.01 < next_


def test_answers_that_fall_just_short_at_any_confidence_are_seldom_accepted():
    draws = np.random.default_rng(0).random((400, 1000)) < 0.899
    assert np.mean([Acceptance(0.9, np.linspace(1, 0.5, 1000), right, 1).threshold() < 1 for right in draws]) < 0.05


def test_the_share_is_seldom_missed_and_little_is_left_out():
    """Above the threshold 0.8, nine in ten are right."""
    thresholds = np.array([held_out(2000, seed=seed).threshold() for seed in range(200)])
    assert (thresholds < 0.8).mean() < 0.05
    assert np.median(thresholds) < 0.88


def test_answers_in_groups_count_for_less():
    assert held_out(9000).threshold() < held_out(9000, worth=0.3).threshold() < held_out(9000, worth=0.01).threshold()


def test_a_table_of_doubtful_rows_gets_only_as_many_as_keep_the_share():
    some = held_out(5000)
    assert some.threshold() < 0.84
    assert not some.accepted(np.full(100, 0.84)).any()
    assert some.accepted(np.repeat([0.3, 0.84, 0.99], 100)).tolist() == [False] * 100 + [True] * 200


@pytest.mark.parametrize("count", [0, 10, 43])
def test_it_says_how_many_more_labels_it_needs(count):
    """0.9 to the power 44 is the first below 0.01."""
    perfect = Acceptance(0.9, np.linspace(1, 0.9, count), np.ones(count, bool), 1)
    assert not perfect.accepted(np.ones(3)).any()
    assert 44 <= count + perfect.lacking() <= 49


def test_no_number_of_labels_helps_answers_that_are_equally_sure_and_often_wrong():
    assert Acceptance(0.9, np.ones(500), np.arange(500) < 400, 1).lacking() is None
