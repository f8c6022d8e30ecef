import numpy as np
import pytest
from sklearn.metrics import accuracy_score, average_precision_score, f1_score

from hastcw.metrics.scoring import score
from tests.metrics.oracles import clustered
from tests.trees import nested, orchard


def _lists(names, table):
    return [[name for name, has in zip(names, row, strict=True) if has] for row in table]


@pytest.mark.parametrize("count", [3, 30], ids=["few combinations", "each sample its own"])
def test_several_labels_are_scored_as_by_scikit_learn(count):
    rng, names = np.random.default_rng(0), [f"l{i}" for i in range(count)]
    true = rng.random((60, count)) < 0.3
    chances = (0.4 * true + 0.6 * rng.random(true.shape)).round(1)  # with ties
    given = chances > 0.5
    tree = nested({"A": names[:2], "B": names[2:]})

    scores = score(
        chances, _lists(names, true), tree, predicted=_lists(names, given), probabilities=chances, concepts=names
    )

    assert scores["top1"] == pytest.approx(accuracy_score(true, given))
    assert scores["macro_f1"] == pytest.approx(f1_score(true, given, average="macro"))
    assert scores["micro_f1"] == pytest.approx(f1_score(true, given, average="micro"))
    assert scores["mean_average_precision"] == pytest.approx(average_precision_score(true, chances))
    rows = {row.id: row for row in scores.concepts}
    assert [rows[name].f1 for name in names] == pytest.approx(f1_score(true, given, average=None))
    precisions = average_precision_score(true, chances, average=None)
    assert [rows[name].average_precision for name in names] == pytest.approx(precisions)
    assert rows["A"].f1 == pytest.approx(f1_score(true[:, :2].any(1), given[:, :2].any(1)))
    assert scores["top1_under_A"] == pytest.approx(accuracy_score(true[:, :2], given[:, :2]))
    assert scores["macro_f1_under_A"] == pytest.approx(f1_score(true[:, :2], given[:, :2], average="macro"))


def test_one_label_gets_the_usual_macro_f1_and_is_ranked_by_its_axis():
    case = clustered(orchard(), per_class=[0, 3, 9, 4, 6, 2, 5], noise=0.8, seed=0)
    scores, present = case.score(), sorted(set(case.labels))
    assert scores["macro_f1"] == pytest.approx(f1_score(case.labels, case.predicted, average="macro"))
    precisions = [average_precision_score(case.labels == c, case.z[:, case.axes.index(c)]) for c in present]
    assert scores["mean_average_precision"] == pytest.approx(np.mean(precisions))


def test_a_set_is_the_same_in_any_order_or_form_and_with_its_ancestors():
    labels = ["Fuji|Bosc", "bosc | fuji", ["Fuji", "Apple", "Bosc"], {"Bosc", "Fuji"}]
    scores = score(np.eye(4), labels, orchard(), predicted=["Bosc|Fuji"] * 4)
    assert (scores["top1"], scores["classes"]) == (1, 1)
