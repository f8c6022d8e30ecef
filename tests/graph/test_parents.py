import networkx as nx
import pytest
from hypothesis import given

from hastcw import load_tree
from hastcw.errors import HastcwError
from hastcw.graph.parents import choose_parents, narrowed, whole_tree
from tests.graphs import graph_from, graph_of, parents_of, random_dags

PEARS = ("pear < dessert < sweet < food", "pear < pome < food", "apple < pome", "cake < dessert")


def test_a_concept_goes_with_the_most_other_labelled_concepts():
    parents = graph_of(*PEARS).parents
    assert choose_parents(parents, {}, ["pear", "apple"])["pear"] == "pome"
    assert choose_parents(parents, {}, ["pear", "cake"])["pear"] == "dessert"


def test_near_kin_count_for_more_than_a_broad_parent_with_many_labels():
    roots = ("carrot < root < axis < organ", "potato < axis", "root < thing", "a < thing", "b < thing", "c < thing")
    assert choose_parents(graph_of(*roots).parents, {}, ["carrot", "potato", "a", "b", "c"])["root"] == "axis"


def test_groups_that_cut_across_grocery_leave_its_own_tree_in_place(real_data):
    folders = load_tree(real_data / "grocery")
    faceted = load_tree(real_data / "grocery-facets.csv", keep=folders.classes, parents="one")
    assert parents_of(faceted) == parents_of(load_tree(folders, keep=folders.classes))


def test_without_labels_the_deepest_parent_is_chosen():
    assert whole_tree(graph_of(*PEARS))["pear"].parent == "dessert"


def test_a_parent_that_is_above_another_parent_is_passed_over():
    parents = graph_of("pear < pome < fruit", "pear < fruit", "plum < fruit").parents
    assert choose_parents(parents, {}, ["pear", "plum"])["pear"] == "pome"


@given(random_dags())
def test_the_tree_keeps_every_edge_and_chooses_whatever_the_order(dag):
    tree = whole_tree(graph_from(dag))
    assert {(parent, concept.id) for concept in tree for parent in concept.parents} == set(dag.edges)
    assert all(concept.parent in (concept.parents or [None]) for concept in tree)
    assert parents_of(tree) == parents_of(whole_tree(graph_from(dag, order=reversed)))
    assert {choice.concept for choice in tree.choices} == {id_ for id_, count in dag.in_degree if count > 1}


@given(random_dags())
def test_a_root_keeps_all_its_descendants_by_any_parent(dag):
    tree = narrowed(whole_tree(graph_from(dag)), "c0", None)
    assert set(tree.ids) == {"c0", *nx.descendants(dag, "c0")}
    assert [root.id for root in tree.children(None)] == ["c0"]


@pytest.mark.parametrize("pin", [{"Pear": "POME"}, ["pear=pome"], "pear = pome"])
def test_a_pin_chooses_the_parent(pin):
    assert narrowed(whole_tree(graph_of(*PEARS)), None, pin)["pear"].parent == "pome"


def test_every_wrong_pin_and_root_is_reported_at_once():
    faults = r"(?s)it can go under dessert or pome.*'peer' matches no.*CONCEPT=PARENT.*root: 'fod'"
    with pytest.raises(HastcwError, match=faults):
        narrowed(whole_tree(graph_of(*PEARS)), "fod", ["pear=food", "peer=pome", "cake"])
