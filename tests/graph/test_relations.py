from itertools import product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given

from tests.trees import TOP, as_networkx, random_trees


def in_numpy(relations, size):
    return relations, np.arange(size)


def in_torch(relations, size):
    import torch

    return relations.to("cpu"), torch.arange(size)


@pytest.mark.parametrize("arrays", [in_numpy, in_torch])
@given(tree=random_trees())
def test_every_pair_is_related_as_networkx_says(arrays, tree):
    graph = as_networkx(tree)
    relations, b = arrays(tree.relations, len(tree))
    a = b[:, None]
    parent = {child: above for above, child in graph.edges}
    distances = dict(nx.all_pairs_shortest_path_length(graph.to_undirected()))
    ancestors = dict(nx.all_pairs_lowest_common_ancestor(graph, list(product(tree.ids, repeat=2))))
    position = {TOP: -1} | {id_: place for place, id_ in enumerate(tree.ids)}

    def brothers(x, y):
        return x != y and TOP not in (x, y) and parent[x] == parent[y]

    def table(relation):
        return [[relation(x, y) for y in tree.ids] for x in tree.ids]

    assert relations.are_brothers(a, b).tolist() == table(brothers)
    assert relations.are_cousins(a, b).tolist() == table(lambda x, y: brothers(parent[x], parent[y]))
    assert relations.is_under(a, b).tolist() == table(lambda x, y: nx.has_path(graph, y, x))
    assert relations.distance(a, b).tolist() == table(lambda x, y: distances[x][y])
    assert relations.common_ancestor(a, b).tolist() == table(lambda x, y: position[ancestors[x, y]])


@given(random_trees())
def test_children_depth_and_height_are_those_of_networkx(tree):
    graph, relations = as_networkx(tree), tree.relations
    for place, id_ in enumerate(tree.ids):
        assert set(tree.ids[slice(*relations.children[place])]) == set(graph.successors(id_))
        assert relations.depth[place] == nx.shortest_path_length(graph, TOP, id_)
        assert relations.height[place] == max(nx.single_source_shortest_path_length(graph, id_).values())
    assert relations.height[-1] == nx.dag_longest_path_length(graph)
