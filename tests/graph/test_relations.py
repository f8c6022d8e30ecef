import numpy as np
import pytest
from hypothesis import given

from tests.trees import TOP, as_networkx, orchard, random_graphs, random_trees


def in_numpy(relations, size):
    return relations, np.arange(size)


def in_torch(relations, size):
    import torch

    return relations.to("cpu"), torch.arange(size)


@pytest.mark.parametrize("arrays", [in_numpy, in_torch])
@given(tree=random_trees() | random_graphs())
def test_every_pair_is_related_as_networkx_says(arrays, tree):
    graph = as_networkx(tree)
    relations, b = arrays(tree.relations, len(tree))
    a = b[:, None]

    def brothers(x, y):
        return x != y and TOP not in (x, y) and bool(set(graph.pred[x]) & set(graph.pred[y]))

    def cousins(x, y):
        return x != y and not brothers(x, y) and any(brothers(p, q) for p in graph.pred[x] for q in graph.pred[y])

    def table(relation):
        return [[relation(x, y) for y in tree.ids] for x in tree.ids]

    assert relations.are_brothers(a, b).tolist() == table(brothers)
    assert relations.are_cousins(a, b).tolist() == table(cousins)


def test_combination_of_labels_has_no_brother_and_no_cousin():
    tree = orchard().with_combinations(["Fuji|Bosc", "Fuji|Anjou", ""])
    joint, every = np.arange(len(tree), len(tree) + 3)[:, None], np.arange(len(tree) + 3)
    assert not (tree.relations.are_brothers(joint, every) | tree.relations.are_cousins(joint, every)).any()
