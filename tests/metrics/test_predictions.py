import numpy as np
import pytest
from hiclass import metrics as hiclass
from hypothesis import given

from hastcw.metrics import predictions
from hastcw.metrics.scoring import score
from tests.metrics.oracles import Family, cases, mean
from tests.trees import orchard


def _answers(case):
    return case.tree.positions(case.labels), case.tree.positions(case.predicted), case.tree


@given(cases())
def test_hierarchical_precision_recall_and_f1_equal_hiclass(case):
    family, depth = Family(case.tree), len(case.tree) + 1
    true, given = (
        np.array([(family.path(label) + [""] * depth)[:depth] for label in labels])
        for labels in (case.labels, case.predicted)
    )
    for oracle, weight in [(hiclass.precision, 0), (hiclass.recall, 1), (hiclass.f1, 0.5)]:
        ours = predictions.hierarchical_f(*_answers(case), recall_weight=weight).value
        if ours or oracle is not hiclass.f1:  # hiclass divides by zero when nothing is right
            assert ours == pytest.approx(oracle(true, given))


def test_stopping_short_costs_recall_but_not_precision():
    scores = score([[0.0]], ["Fuji"], orchard(), predicted=["Apple"])
    assert [scores[f"hierarchical_{key}"] for key in ("precision", "recall", "f1")] == pytest.approx([1, 2 / 3, 0.8])


@given(cases())
def test_level_accuracy_compares_the_paths_down_to_that_level(case):
    family = Family(case.tree)
    paths = [(family.path(true), family.path(given)) for true, given in zip(case.labels, case.predicted, strict=True)]
    deepest = max(len(path) for pair in paths for path in pair)
    expected = [mean(true[:depth] == given[:depth] for true, given in paths) for depth in range(1, deepest + 1)]
    assert [level.value for level in predictions.level_accuracies(*_answers(case)).values()] == pytest.approx(expected)


@given(cases())
def test_hierarchical_distance_is_the_mean_severity_of_the_k_likeliest(case):
    family, ranked = Family(case.tree), np.random.default_rng(0).choice(case.tree.ids, (len(case.z), 6))
    expected = mean(family.severity(true, c) for true, row in zip(case.labels, ranked, strict=True) for c in row[:5])
    labels, ranked = case.tree.positions(case.labels), np.array([case.tree.positions(row) for row in ranked])
    assert predictions.hierarchical_distance(labels, case.tree, ranked=ranked, k=5).value == pytest.approx(expected)


def test_hierarchical_distance_needs_k_ranked_classes():
    scores = score([[0.0]], ["Fuji"], orchard(), ranked=[["Melrose", "Fuji", "Anjou", "Mango", "Parkinsonia"]])
    assert scores["hierarchical_distance_at_1"] == 1
    assert scores["hierarchical_distance_at_5"] == (1 + 0 + 2 + 2 + 3) / 5
    assert scores.reasons["hierarchical_distance_at_20"] == "fewer than 20 classes are ranked"


def test_reliance_is_the_accuracy_lost_without_the_axes():
    scores = score(
        np.eye(4),
        ["Fuji", "Bosc", "Mango", "Anjou"],
        orchard(),
        predicted=["Fuji", "Bosc", "Mango", "Bosc"],
        predicted_without_axes=["Fuji"] * 4,
    )
    assert (scores["top1"], scores["top1_without_axes"], scores["reliance"]) == (0.75, 0.25, 0.5)


def test_accuracy_is_given_for_each_level_that_the_model_was_told():
    given = [["Bosc", "Fuji"], ["Bosc", "Bosc"], ["Fuji", "Melrose"]]
    scores = score(np.eye(3), ["Fuji", "Bosc", "Melrose"], orchard(), predicted_given=given)
    assert (scores["accuracy_given_level_1"], scores["accuracy_given_level_2"]) == (1 / 3, 1)
