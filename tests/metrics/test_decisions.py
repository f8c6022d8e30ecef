import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hastcw.errors import HastcwError
from hastcw.graph.relations import TOP
from hastcw.graph.tree import ConceptTree
from hastcw.metrics.decisions import concept_probabilities, deepest_sure, least_cost
from tests.metrics.oracles import Family
from tests.trees import orchard, random_trees


@st.composite
def _beliefs(draw):
    """A tree with classes on any of its concepts, and probabilities over them."""
    tree = draw(random_trees(max_size=12))
    tree = ConceptTree(tree, {id_: id_ for id_ in draw(st.sets(st.sampled_from(tree.ids), min_size=1))})
    return tree, np.random.default_rng(draw(st.integers(0, 99))).dirichlet(np.ones(len(tree.classes)), 4)


def _one_image(**probabilities):
    return [[probabilities.get(id_, 0) for id_ in orchard().classes]]


@given(_beliefs())
def test_a_concept_is_as_probable_as_the_classes_under_it(beliefs):
    tree, probabilities = beliefs
    family = Family(tree)
    under = np.array([[family.is_under(c, concept) for concept in tree.ids] for c in tree.classes])
    assert concept_probabilities(probabilities, tree) == pytest.approx(probabilities @ under)


@given(_beliefs())
def test_no_class_has_a_lower_expected_severity_than_the_one_chosen(beliefs):
    tree, probabilities = beliefs
    family = Family(tree)
    costs = probabilities @ np.array([[family.severity(a, b) for b in tree.classes] for a in tree.classes])
    chosen = [tree.classes.index(tree.ids[position]) for position in least_cost(probabilities, tree)]
    assert costs[range(4), chosen] == pytest.approx(costs.min(1), abs=1e-5)


def test_least_cost_prefers_the_likely_branch_to_the_likeliest_class():
    tree = orchard()
    assert tree.ids[least_cost(_one_image(Parkinsonia=0.4, Fuji=0.35, Melrose=0.25), tree)[0]] == "Fuji"


@pytest.mark.parametrize(("confidence", "expected"), [(0.1, "Fuji"), (0.45, "Fuji"), (0.8, "Apple"), (0.9, "Fruit")])
def test_deepest_sure_stops_where_the_probability_runs_out(confidence, expected):
    tree, probabilities = orchard(), _one_image(Fuji=0.45, Melrose=0.35, Bosc=0.15, Parkinsonia=0.05)
    assert tree.ids[deepest_sure(np.float32(probabilities), tree, confidence)[0]] == expected


def test_deepest_sure_is_the_top_when_no_root_is_sure():
    assert deepest_sure(_one_image(Fuji=0.5, Parkinsonia=0.5), orchard(), 0.9).tolist() == [TOP]


def test_a_percentage_and_a_wrong_width_are_refused():
    with pytest.raises(HastcwError, match="at most 1"):
        deepest_sure(_one_image(Fuji=1), orchard(), 90)
    with pytest.raises(HastcwError, match="each of the 7 concepts"):
        least_cost([[0.5, 0.5]], orchard())
