import numpy as np
import pytest
from scipy.stats import binomtest

from hastcw.model.acceptance import Acceptance


def held_out(count, share=0.9, worth=1.0, seed=0):
    """Calibrated answers, whose confidences are even from 0.5 to 1."""
    random = np.random.default_rng(seed)
    confidences = np.sort(random.uniform(0.5, 1, count))[::-1]
    return Acceptance(share, confidences, random.random(count) < confidences, worth)


def test_the_threshold_takes_the_most_answers_that_pass_a_binomial_test():
    some = held_out(300)
    passing = [k for k in range(1, 301) if binomtest(int(some.right[:k].sum()), k, 0.9, "greater").pvalue <= 0.05]
    assert some.threshold() == some.confidences[max(passing) - 1]


def test_the_share_is_seldom_missed_and_little_is_left_out():
    """Above the threshold 0.8, nine in ten are right."""
    thresholds = np.array([held_out(2000, seed=seed).threshold() for seed in range(200)])
    assert (thresholds < 0.8).mean() < 0.08
    assert thresholds.mean() < 0.85


def test_answers_in_groups_count_for_less():
    assert held_out(9000).threshold() < held_out(9000, worth=0.3).threshold() < held_out(9000, worth=0.01).threshold()


def test_a_table_of_doubtful_rows_gets_only_as_many_as_keep_the_share():
    some = held_out(5000)
    assert some.threshold() < 0.84
    assert not some.accepted(np.full(100, 0.84)).any()
    assert some.accepted(np.repeat([0.3, 0.84, 0.99], 100)).tolist() == [False] * 100 + [True] * 200


@pytest.mark.parametrize("count", [0, 10, 28])
def test_it_says_how_many_more_labels_it_needs(count):
    """0.9 to the power 29 is the first below 0.05."""
    perfect = Acceptance(0.9, np.linspace(1, 0.9, count), np.ones(count, bool), 1)
    assert not perfect.accepted(np.ones(3)).any()
    assert 29 <= count + perfect.lacking() <= 32


def test_no_number_of_labels_helps_answers_that_are_equally_sure_and_often_wrong():
    assert Acceptance(0.9, np.ones(500), np.arange(500) < 400, 1).lacking() is None
