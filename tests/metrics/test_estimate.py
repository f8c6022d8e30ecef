import numpy as np
import pytest
from scipy.stats import binom

from hastcw.metrics.scoring import core_scores, score
from tests.metrics.oracles import clustered
from tests.trees import nested, orchard


def test_intervals_are_as_wide_as_the_spread_over_fresh_test_sets():
    tree = nested({a: {a + b: [a + b + c for c in "xy"] for b in "kl"} for a in "ab"})
    fresh = [clustered(tree, per_class=30, noise=0.7, seed=seed) for seed in range(120)]
    values, scored = [case.score(core_scores) for case in fresh], [case.score() for case in fresh[:4]]
    for key in ["top1", "mistake_severity", "cpcc", "brother_cousin", "axis_auc", "axis_auc_brothers"]:
        width = np.mean([np.ptp(scores.interval(key)) for scores in scored])
        assert width == pytest.approx(2 * 1.96 * np.std([scores[key] for scores in values], ddof=1), rel=0.25), key


def test_the_accuracy_of_one_class_gets_the_binomial_interval():
    scores = score(np.zeros((400, 1)), ["Fuji"] * 400, orchard(), predicted=["Fuji"] * 300 + ["Bosc"] * 100)
    assert scores.interval("top1") == pytest.approx(np.array(binom.interval(0.95, 400, 0.75)) / 400, abs=0.006)


def test_a_handful_of_right_answers_is_not_called_certain():
    scores = clustered(orchard(), per_class=1, noise=0.01, seed=0).score()
    assert scores["top1"] == 1
    assert scores.interval("top1") is scores.interval("cpcc") is None
    assert scores.reasons["top1_low"] == "every resample gives the same value"
    assert scores.reasons["cpcc_low"] == "too many classes have one image"
