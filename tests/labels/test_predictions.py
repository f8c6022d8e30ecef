from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit, softmax

from hastcw.errors import HastcwError
from hastcw.labels import label_space
from hastcw.labels.costs import read_costs
from tests.metrics.oracles import Family
from tests.trees import TOP, diseases, nested, orchard, random_graphs, random_trees


@st.composite
def _predictions(draw, several=False):
    """Of four samples, on a tree or a graph with classes on any of its concepts."""
    tree = draw(random_trees(max_size=10) | random_graphs(max_size=10))
    tree = tree.but(labels={id_: id_ for id_ in sorted(draw(st.sets(st.sampled_from(tree.ids), min_size=1)))})
    tree = tree.with_combinations([[]]) if several else tree
    columns = len(tree.axes if several else tree.classes)
    return label_space(tree).predictions(np.random.default_rng(draw(st.integers(0, 99))).normal(0, 2, (4, columns)))


def _under(sets, tree):
    return label_space(tree).rows([tree.positions(ids) for ids in sets])


def _one(**probabilities):
    return label_space(orchard()).predictions(np.log([[probabilities.get(id_, 1e-30) for id_ in orchard().classes]]))


def _leaf(none=False, **probabilities):
    tree = nested({"healthy": None, "ill": {"miner": None, "fungal": ["rust", "phoma"]}})
    tree = tree.with_combinations([["miner", "rust"], *[[]] * none])
    return label_space(tree).predictions(logit([[probabilities.get(id_, 0.01) for id_ in tree.axes]]))


@given(_predictions())
def test_a_concept_is_as_probable_as_the_classes_under_it(predictions):
    tree, family = predictions.tree, Family(predictions.tree)
    under = np.array([[family.is_under(c, concept) for concept in tree.ids] for c in tree.classes])
    assert predictions.concept_probabilities == pytest.approx(softmax(predictions.logits, 1) @ under)


@given(_predictions())
def test_no_class_has_a_lower_expected_severity_than_the_one_chosen(predictions):
    tree, family = predictions.tree, Family(predictions.tree)
    costs = predictions.class_probabilities @ np.array(
        [[family.severity(a, b) for b in tree.classes] for a in tree.classes]
    )
    chosen = [tree.classes.index(id_) for id_ in predictions.ids(predictions.cheapest([]))]
    assert costs[range(4), chosen] == pytest.approx(costs.min(1), abs=1e-5)


@given(_predictions(), st.data())
def test_what_is_given_leaves_the_classes_that_fit_it_in_their_old_proportions(predictions, data):
    tree, family = predictions.tree, Family(predictions.tree)
    line = family.line(data.draw(st.sampled_from(tree.classes)))
    present = [id_ for id_ in tree.ids if id_ in line and data.draw(st.booleans())]
    absent = [id_ for id_ in tree.ids if id_ not in line and data.draw(st.booleans())]
    fits = [family.line(c) >= set(present) and family.line(c).isdisjoint(absent) for c in tree.classes]
    expected = predictions.class_probabilities * fits
    knowing = predictions.given(_under([present], tree), tree.positions(absent))
    assert knowing.class_probabilities == pytest.approx(expected / expected.sum(1, keepdims=True))
    assert all(fits[tree.classes.index(id_)] for id_ in knowing.ids(knowing.cheapest([])))


@given(_predictions() | _predictions(several=True), st.data())
def test_an_answer_is_true_at_its_least_safe_threshold_and_above(predictions, data):
    tree, family = predictions.tree, Family(predictions.tree)
    truth = data.draw(st.lists(st.sampled_from(tree.classes), min_size=4, max_size=4))
    least = predictions.least_safe_thresholds(_under([[label] for label in truth], tree))
    for row, label in enumerate(truth):
        for threshold in least[row], (least[row] + 1) / 2:
            assert family.line(predictions.ids(predictions.backed_off(threshold))[row]) <= family.line(label)
        best = predictions.ids(predictions.likeliest())[row]
        assert (least[row] == 0) == (best != "" and family.line(best) <= family.line(label))


@given(_predictions(several=True))
def test_with_several_labels_no_child_is_likelier_than_its_parent_and_none_is_named_beside_it(predictions):
    tree, family = predictions.tree, Family(predictions.tree)
    for row, answer in enumerate(predictions.ids(predictions.likeliest())):
        own = dict(zip(tree.ids, expit(predictions.logits[row]), strict=True))
        expected = {id_: min(own[above] for above in family.line(id_) - {TOP}) for id_ in tree.ids}
        assert predictions.concept_probabilities[row] == pytest.approx(list(expected.values()))
        assert family.line(answer) >= {id_ for id_ in tree.classes if expected[id_] > 0.5}
        assert not any(family.is_under(b, a) for a, b in combinations(answer.split("|"), 2))


@pytest.mark.parametrize(
    ("predictions", "expected"),
    [
        (_leaf(ill=0.9, fungal=0.9, rust=0.8, phoma=0.7), "rust|phoma"),
        (_leaf(ill=0.9, miner=0.9, fungal=0.6, rust=0.2, phoma=0.3), "miner"),
        (_leaf(healthy=0.4, ill=0.3, fungal=0.9, rust=0.9), "healthy"),
        (_leaf(none=True, ill=0.3, fungal=0.9, rust=0.9), ""),
    ],
    ids=["a new combination", "no label on its parent's word", "some label", "none, if training had that"],
)
def test_several_labels_make_a_set_that_a_sample_could_have(predictions, expected):
    assert predictions.ids(predictions.likeliest()) == [expected]


def test_with_several_labels_what_is_given_is_in_the_answer_and_what_is_ruled_out_is_not():
    predictions = _leaf(ill=0.9, miner=0.9, fungal=0.1, rust=0.3, phoma=0.2)
    knowing = predictions.given(_under([["fungal"]], predictions.tree), predictions.tree.positions(["miner", "rust"]))
    assert knowing.ids(knowing.likeliest()) == ["phoma"]


@pytest.mark.parametrize(
    ("costs", "expected"),
    [
        ({}, "Fuji"),
        ({"Weed": 1}, "Fuji"),
        ({"Weed": 10}, "Parkinsonia"),
        ({("Weed", "Apple"): 10}, "Bosc"),
        ({"Weed as Apple": 10}, "Bosc"),
        ({"weed": 10, "weed as fuji": 1}, "Fuji"),
    ],
)
def test_a_costly_mistake_is_avoided(costs, expected):
    predictions = _one(Fuji=0.6, Bosc=0.25, Parkinsonia=0.15)
    assert predictions.ids(predictions.cheapest(read_costs(costs, predictions.tree))) == [expected]


@pytest.mark.parametrize(("cost", "expected"), [(8, "miner"), (10, "miner|rust")])
def test_a_label_that_is_costly_to_miss_is_asserted_on_less(cost, expected):
    predictions = _leaf(ill=0.9, miner=0.9, fungal=0.1, rust=0.1)
    assert predictions.ids(predictions.cheapest(read_costs({"rust": cost}, predictions.tree))) == [expected]


@pytest.mark.parametrize(
    ("costs", "cause"),
    [({"rust": -1}, "from 0 up"), ({"rust as helthy": 2}, "did you mean.*healthy"), ({"rust as healthy": 2}, "rust=2")],
)
def test_costs_that_cannot_be_used_are_refused(costs, cause):
    with pytest.raises(HastcwError, match=cause):
        _leaf().cheapest(read_costs(costs, _leaf().tree))


@pytest.mark.parametrize(("confidence", "expected"), [(0.45, "Fuji"), (0.8, "Apple"), (0.9, "Fruit"), (0.99, "")])
def test_a_confident_answer_stops_where_the_probability_runs_out(confidence, expected):
    predictions = _one(Fuji=0.45, Melrose=0.35, Bosc=0.15, Parkinsonia=0.05)
    assert predictions.ids(predictions.confident(confidence)) == [expected]


@pytest.mark.parametrize(
    ("odds", "confidence", "expected"),
    [
        ([0.85, 0.07, 0.07, 0.01], 0.9, "Tomato|Blight"),
        ([0.5, 0.45, 0.03, 0.02], 0.9, "Disease|Tomato"),
        ([0.85, 0.07, 0.07, 0.01], 0.8, "Tomato Blight"),
        # Both crops pass, and both diseases, but a leaf has one of each.
        ([0.28, 0.26, 0.24, 0.22], 0.4, "Tomato|Blight"),
    ],
)
def test_backing_off_keeps_every_line_that_is_sure(odds, confidence, expected):
    """The odds are of tomato blight, tomato mould, potato blight and potato mould."""
    tree = diseases()
    assert tree.classes == ("Tomato Blight", "Tomato Mould", "Potato Blight", "Potato Mould")
    predictions = label_space(tree).predictions(np.log([odds]))
    assert predictions.ids(predictions.confident(confidence)) == [expected]
    assert predictions.ids(predictions.backed_off(confidence)) == [expected]
