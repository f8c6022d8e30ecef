import numpy as np
import pytest
from scipy.stats import binom
from sklearn.metrics import f1_score

from hastcw.metrics.estimate import bootstrap_errors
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
    assert scores.reasons["cpcc_low"] == "too many classes have one sample"


def test_the_interval_on_accuracy_is_the_same_with_any_tree():
    case = clustered(orchard(), per_class=[5, 9, 14, 7, 11, 6, 8], noise=0.7, seed=0)
    expected = case.score().interval("top1")
    case.tree, case.axes = nested(list(orchard().classes[::-1])), None
    assert case.score().interval("top1") == expected


@pytest.mark.parametrize("classes", [["Fuji"] * 4, ["Fuji", "Fuji", "Mango", "Anjou"]])
def test_copies_within_a_group_do_not_narrow_the_interval(classes):
    labels, right = np.tile(classes, 100), np.arange(100).repeat(4) < 75
    groups, predicted = np.arange(100).repeat(4), np.where(right, labels, "Bosc")
    scores = score(np.zeros((400, 1)), labels, orchard(), predicted=predicted, groups=groups)
    assert scores.interval("top1") == pytest.approx(np.array(binom.interval(0.95, 100, 0.75)) / 100, abs=0.015)


def test_samples_without_a_group_stand_alone():
    scores = score(np.eye(4), ["Fuji"] * 4, orchard(), groups=["a", "a", "", ""])
    assert scores["groups"] == 3


def test_the_interval_on_macro_f1_is_as_wide_as_its_spread():
    tree = nested(["a", "b", "c"])
    fresh = [clustered(tree, per_class=[20, 60, 120], noise=0.6, seed=seed) for seed in range(150)]
    spread = np.std([f1_score(case.labels, case.predicted, average="macro") for case in fresh], ddof=1)
    width = np.mean([np.ptp(case.score().interval("macro_f1")) for case in fresh[:4]])
    assert width == pytest.approx(2 * 1.96 * spread, rel=0.25)


def test_the_interval_covers_the_truth_though_the_groups_are_few():
    rng, groups, covered = np.random.default_rng(0), np.arange(50) // 10, []
    for _ in range(400):
        values = rng.normal(size=5)[groups]
        errors = bootstrap_errors((values - values.mean())[:, None] / 50, np.zeros(50, int), groups, rng)[:, 0]
        covered.append(values.mean() + errors[0] < 0 < values.mean() + errors[1])
    assert np.mean(covered) > 0.92
