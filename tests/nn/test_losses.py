import math
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hastcw.nn.losses import AxisLoss, MembershipRows, cpcc_loss
from tests.trees import as_networkx, nested, orchard, random_trees


def uncorrelation(points, ids, tree):
    graph = as_networkx(tree).to_undirected()
    pairs = list(combinations(range(len(ids)), 2))
    lengths = [nx.shortest_path_length(graph, ids[a], ids[b]) for a, b in pairs]
    if len(set(lengths)) < 2:
        return 0
    return 1 - np.corrcoef([np.linalg.norm(points[a] - points[b]) for a, b in pairs], lengths)[0, 1]


@given(random_trees(), st.integers(1, 25), st.integers(0, 99))
def test_loss_is_one_minus_cpcc_of_centroids_plus_that_of_images(tree, count, seed):
    random = np.random.default_rng(seed)
    z, ids = random.normal(size=(count, 4)), random.choice(tree.ids, count)
    classes = sorted(set(ids))
    centroids = [z[ids == id_].mean(0) for id_ in classes]
    expected = uncorrelation(centroids, classes, tree) + uncorrelation(z, ids, tree)
    assert cpcc_loss(torch.tensor(z), tree.index(ids), MembershipRows(tree.membership)) == pytest.approx(
        expected, abs=1e-6
    )


def test_gradient_agrees_with_finite_differences():
    tree = orchard()
    labels = tree.index(["Fuji", "Fuji", "Anjou", "Mango", "Parkinsonia", "Melrose"])
    z = torch.randn(6, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0), requires_grad=True)
    assert torch.autograd.gradcheck(lambda z: cpcc_loss(z, labels, MembershipRows(tree.membership)), z)


@pytest.mark.parametrize("labels", [["a", "a", "a"], ["a", "b", "c"], ["a", "a", "b"]])
def test_equal_points_and_flat_trees_give_a_finite_gradient(labels):
    tree, z = nested(["a", "b", "c"]), torch.ones(3, 2, requires_grad=True)
    cpcc_loss(z, tree.index(labels), MembershipRows(tree.membership)).backward()
    assert z.grad.isfinite().all()


def test_axis_loss_is_cross_entropy_with_positives_weighted_by_their_rarity():
    shares, scales, biases = [0.5, 0.2], [2.0, 0.5], [0.1, -1.0]
    activations = [[1.0, -2.0, 9.0], [0.5, 3.0, 9.0], [-1.0, 0.0, 9.0]]
    under = [[True, False], [False, True], [False, False]]
    loss = AxisLoss(torch.tensor(shares))
    loss.log_scale.data, loss.bias.data = torch.tensor(scales).log(), torch.tensor(biases)

    terms = []
    for row, truths in zip(activations, under, strict=True):
        for axis, share in enumerate(shares):
            p = 1 / (1 + math.exp(-(scales[axis] * row[axis] + biases[axis])))
            terms.append(-(1 - share) / share * math.log(p) if truths[axis] else -math.log(1 - p))
    assert loss(torch.tensor(activations), torch.tensor(under)).item() == pytest.approx(sum(terms) / 6)


def test_concept_without_images_gives_a_finite_loss():
    assert AxisLoss(torch.tensor([0.0]))(torch.zeros(2, 1), torch.zeros(2, 1)).item() == pytest.approx(math.log(2))
