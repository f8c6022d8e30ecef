import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hastcw import ConceptTree, HastcwError
from hastcw.graph.membership import Membership
from tests.trees import TOP, as_networkx, orchard, random_graphs, random_trees


def line(graph, ids):
    return {above for id_ in ids for above in (id_, *nx.ancestors(graph, id_))} - {TOP}


def height(graph, id_):
    return nx.dag_longest_path_length(graph.subgraph([id_, *nx.descendants(graph, id_)]))


@given(random_trees() | random_graphs(), st.data())
def test_rows_and_distances_are_those_of_networkx(tree, data):
    graph = as_networkx(tree)
    labels = data.draw(st.lists(st.lists(st.sampled_from(tree.ids), max_size=3), min_size=1, max_size=8))
    tree = tree.with_combinations(labels)
    membership, classes, lines = tree.membership, tree.positions(labels), [line(graph, ids) for ids in labels]

    assert [{tree.ids[at] for at in membership.concepts_of(row)} for row in classes] == lines
    assert [{tree.ids[at] for at in row if at < len(tree)} for row in membership.padded()[classes]] == lines
    assert membership.totals(classes).tolist() == [sum(id_ in own for own in lines) for id_ in tree.ids]
    assert membership.is_under(classes, 0).tolist() == [tree.ids[0] in own for own in lines]
    apart = [[len(a ^ b) for b in lines] for a in lines]
    assert membership.distances(classes).tolist() == membership.distance(classes[:, None], classes).tolist() == apart


@given(random_trees())
def test_on_a_tree_the_distance_is_the_path_length(tree):
    lengths = dict(nx.all_pairs_shortest_path_length(as_networkx(tree).to_undirected()))
    expected = [[lengths[a][b] for b in tree.ids] for a in tree.ids]
    assert tree.membership.distances(np.arange(len(tree))).tolist() == expected


@given(random_trees() | random_graphs())
def test_depth_height_and_severity_are_those_of_networkx(tree):
    graph, membership, every = as_networkx(tree), tree.membership, np.arange(len(tree))
    heights, lines = {id_: height(graph, id_) for id_ in graph}, {id_: line(graph, [id_]) | {TOP} for id_ in tree.ids}
    assert membership.height.tolist() == [heights[id_] for id_ in (*tree.ids, TOP)]
    assert membership.depth.tolist() == [nx.dag_longest_path_length(graph.subgraph(own)) for own in lines.values()]
    expected = [[0 if a == b else min(map(heights.get, lines[a] & lines[b])) for b in lines] for a in lines]
    assert membership.severity(every[:, None], every).tolist() == expected


@pytest.mark.parametrize(
    ("a", "b", "severity"),
    [("Fuji|Bosc", "Fuji", 2), ("Fuji|Bosc", "Fuji|Anjou", 1), ("Fuji|Bosc", "", 3), ("", "", 0)],
)
def test_with_several_labels_the_worst_placed_one_gives_the_severity(a, b, severity):
    tree = orchard().with_combinations([a, b])
    assert tree.membership.severity(*tree.positions([a, b])) == severity


def test_one_set_of_labels_is_one_class_however_it_is_written():
    labels = ["Fuji|Bosc", " bosc | FUJI ", ["Bosc", "Fuji"], {"Fuji", "Bosc", "Fruit"}, "Apple|Fuji"]
    tree = orchard().with_combinations(labels)
    assert [tree.class_names[at] for at in tree.positions(labels)] == ["Fuji + Bosc"] * 4 + ["Fuji"]
    assert ConceptTree.from_json(tree.to_json()) == tree != orchard()


def test_combination_that_the_tree_has_not_met_gets_the_remedy():
    with pytest.raises(HastcwError, match=r"'Fuji\|Bosc'.*with_combinations"):
        orchard().index(["Fuji|Bosc"])


def test_a_chain_30000_deep_is_refused_before_it_fills_the_memory():
    with pytest.raises(HastcwError, match="20,000,000 ancestors"):
        Membership([[], *([parent] for parent in range(29_999))])
