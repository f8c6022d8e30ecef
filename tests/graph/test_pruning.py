from itertools import combinations

import networkx as nx
from hypothesis import given
from hypothesis import strategies as st

from hastcw.graph.parents import narrowed, whole_tree, with_parents
from hastcw.graph.pruning import pruned
from tests.graphs import graph_from, graph_of, parents_of, random_dags
from tests.trees import TOP, as_networkx, orchard, random_graphs, random_trees


def test_an_unlabelled_concept_with_one_child_is_dropped():
    tree = pruned(orchard(), {name: name for name in ["Fuji", "Anjou", "Bosc", "Parkinsonia"]})
    expected = {"Fruit": None, "Parkinsonia": None, "Fuji": "Fruit", "Pear": "Fruit", "Anjou": "Pear", "Bosc": "Pear"}
    assert parents_of(tree) == expected


def test_a_label_may_sit_on_an_inner_concept():
    tree = pruned(orchard(), {"any apple": "Apple", "fuji": "Fuji"})
    assert (parents_of(tree), tree.classes) == ({"Apple": None, "Fuji": "Apple"}, ("Apple", "Fuji"))


def test_labels_that_share_a_concept_become_its_children():
    tree = pruned(orchard(), {"Mango": "Mango", "Kent": "Mango"})
    assert parents_of(tree) == {"Mango": None, "Kent": "Mango", "Mango/Mango": "Mango"}
    assert tree.labels == {"Mango": "Mango/Mango", "Kent": "Kent"}


def test_a_concept_that_pruning_made_a_root_stays_one():
    whole = narrowed(whole_tree(graph_of("pear < dessert", "pear < pome")), None, {"pear": "dessert"})
    small = pruned(whole, {"pear": "pear", "pome": "pome"})
    assert parents_of(pruned(small, small.labels)) == {"pear": None, "pome": None}


@given(random_trees(), st.data())
def test_what_stays_is_the_labelled_concepts_and_their_lowest_common_ancestors(tree, data):
    labelled = data.draw(st.sets(st.sampled_from(tree.ids), min_size=1))
    graph = as_networkx(tree)
    forks = {nx.lowest_common_ancestor(graph, a, b) for a, b in combinations(labelled, 2)}
    small = pruned(tree, {id_: id_ for id_ in labelled})
    assert set(small.ids) == labelled | forks - {TOP}
    for id_ in small.ids:
        assert nx.ancestors(as_networkx(small), id_) == nx.ancestors(graph, id_) & {TOP, *small.ids}


@given(random_dags(), st.data())
def test_each_class_gets_its_own_concept_and_pruning_again_changes_nothing(dag, data):
    labels = data.draw(st.dictionaries(st.sampled_from(["a", "b", "c0", "c1"]), st.sampled_from(list(dag)), min_size=1))
    small = pruned(whole_tree(graph_from(dag)), labels)
    assert small.labels.keys() == labels.keys()
    assert len(small.classes) == len(labels)
    assert pruned(small, small.labels) == small


@given(random_graphs(), st.data())
def test_with_all_parents_a_concept_stays_if_it_covers_more_than_each_child(tree, data):
    labelled = data.draw(st.sets(st.sampled_from(tree.ids), min_size=1))
    graph = as_networkx(tree)
    covers = {id_: labelled & {id_, *nx.descendants(graph, id_)} for id_ in tree.ids}
    small = pruned(tree, {id_: id_ for id_ in labelled})
    left = as_networkx(small)

    assert set(small.ids) == {a for a in tree.ids if covers[a] and all(covers[a] > covers[b] for b in graph[a])}
    assert set(small.axes) == {id_ for id_ in small.ids if covers[id_] != labelled}
    for id_ in small.ids:
        assert nx.ancestors(left, id_) == nx.ancestors(graph, id_) & {TOP, *small.ids}
    stated = set(graph.subgraph(small.ids).edges)
    assert {edge for edge in left.edges if TOP not in edge} == stated | set(
        nx.transitive_reduction(left.subgraph(small.ids)).edges
    )
    assert pruned(small, small.labels) == small


@given(random_trees(), st.data())
def test_on_a_tree_all_parents_are_pruned_as_one_is(tree, data):
    labels = {id_: id_ for id_ in data.draw(st.sets(st.sampled_from(tree.ids), min_size=1))}
    one, every = pruned(tree, labels), pruned(with_parents(tree, "all"), labels)
    assert (every.ids, every.axes, parents_of(every)) == (one.ids, one.axes, parents_of(one))


def test_a_dense_graph_is_pruned_to_its_one_longest_line():
    ids = [f"c{n}" for n in range(300)]
    tree = whole_tree(graph_from(nx.DiGraph(combinations(ids, 2))))
    assert parents_of(pruned(tree, {id_: id_ for id_ in ids})) == dict(zip(ids, [None, *ids], strict=False))
