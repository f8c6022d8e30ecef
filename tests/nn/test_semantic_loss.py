import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from hastcw import HastcwError, SemanticConstraintLoss, pool
from hastcw.nn.semantic_loss import pairwise_distances
from tests.nn import paper
from tests.nn.samples import labelled_graphs
from tests.trees import nested, orchard, random_trees


def by_loop(tree, z, ids, alpha, beta, brother_margin, cousin_margin, reduction, relative=True):
    unit = torch.stack([torch.dist(a, b) for a, b in itertools.combinations(z, 2)]).mean() if relative else 1
    apart, nearer = paper.hinges(tree, z / unit, ids, brother_margin, cousin_margin)
    counts = (max(len(apart), 1), max(len(nearer), 1)) if reduction == "mean" else (1, 1)
    return 0 * z.sum() + alpha * sum(apart) / counts[0] + beta * sum(nearer) / counts[1]


@given(
    tree=st.one_of(st.builds(orchard), random_trees(max_size=10)),
    options=st.fixed_dictionaries(
        {
            "alpha": st.floats(0.1, 2),
            "beta": st.floats(0.1, 2),
            "brother_margin": st.floats(1.01, 2) | st.floats(0, 0.99),
            "cousin_margin": st.floats(0, 1),
            "reduction": st.sampled_from(["mean", "sum"]),
            "relative": st.booleans(),
        }
    ),
    size=st.integers(2, 14),
    seed=st.integers(0, 1000),
)
def test_equation_6_and_its_gradient_match_a_loop_over_pairs_and_triples(tree, options, size, seed):
    torch.manual_seed(seed)
    labels, z = torch.randint(len(tree), (size,)), torch.randn(size, 3, dtype=torch.float64, requires_grad=True)
    loss = SemanticConstraintLoss(tree, **options)(z, labels)
    expected = by_loop(tree, z, [tree.ids[label] for label in labels], **options)
    assert_close(loss, expected)
    assert_close(torch.autograd.grad(loss, z), torch.autograd.grad(expected, z))


@given(labelled=labelled_graphs(min_size=6, max_size=12))
def test_with_several_parents_and_labels_the_loss_matches_the_loop_too(labelled):
    tree, labels = labelled[0], labelled[0].index(labelled[1])
    z = torch.randn(len(labels), 3, dtype=torch.float64, requires_grad=True)
    options = {"alpha": 1, "beta": 2, "brother_margin": 1.5, "cousin_margin": 1, "reduction": "sum"}
    loss = SemanticConstraintLoss(tree, **options)(z, labels)
    expected = by_loop(tree, z, [tree.class_ids[label] for label in labels], **options)
    assert_close(loss, expected)
    assert_close(torch.autograd.grad(loss, z), torch.autograd.grad(expected, z))


def test_a_case_worked_by_hand():
    # a1, a2 and b1 lie at 0, 2 and 3, so the mean distance is 2. In that unit: a1–a2 is 1, a1–b1 1.5 and a2–b1 0.5.
    tree, z = nested({"a": ["a1", "a2"], "b": ["b1"]}), torch.tensor([[0.0], [2], [3]])
    loss = SemanticConstraintLoss(tree, brother_margin=1.25, cousin_margin=0.2, beta=10, reduction="sum")
    assert loss(z, tree.index(["a1", "a2", "b1"])).item() == pytest.approx(2 * 0.25 + 10 * (0 + 0.7))


def test_equation_6_as_printed_worked_by_hand():
    # a1–a2 is 2, a1–b1 3 and a2–b1 1. The brothers fall 0.5 short both ways, and only a2 has its cousin too near.
    tree, z = nested({"a": ["a1", "a2"], "b": ["b1"]}), torch.tensor([[0.0], [2], [3]])
    loss = SemanticConstraintLoss(tree, brother_margin=2.5, cousin_margin=0.2, reduction="sum", relative=False)
    assert loss(z, tree.index(["a1", "a2", "b1"])).item() == pytest.approx(2 * 0.5 + (2 - 1 + 0.2))


def test_a_large_batch_in_float32_matches_a_cube_of_all_triples():
    tree = orchard()
    labels, z = torch.randint(len(tree), (160,)), torch.randn(160, 8)
    brothers, cousins = (
        torch.tensor([[related(tree, a, b) for b in tree.ids] for a in tree.ids])[labels][:, labels]
        for related in (paper.are_brothers, paper.are_cousins)
    )
    d = torch.cdist(z.double(), z.double()) / torch.pdist(z.double()).mean()
    expected = (d[:, :, None] - d[:, None, :] + 0.2).relu()[brothers[:, :, None] & cousins[:, None, :]].mean()
    assert SemanticConstraintLoss(tree, alpha=0)(z, labels).item() == pytest.approx(expected.item(), rel=1e-5)


@given(scale=st.sampled_from([1e-4, 1, 1e4]), shift=st.floats(-100, 100), order=st.permutations(range(22)))
def test_the_loss_ignores_scale_origin_and_order(scale, shift, order):
    loss, z, labels = SemanticConstraintLoss(orchard()), torch.randn(22, 4), torch.arange(22) % 11
    assert_close(loss(scale * (z[order] + shift), labels[order]), loss(z, labels), atol=1e-4, rtol=0)


def test_maps_are_pooled_first():
    loss, maps, labels = SemanticConstraintLoss(orchard()), torch.randn(11, 4, 3, 3), torch.arange(11)
    assert_close(loss(maps, labels), loss(pool(maps), labels))


def test_nan_in_the_latents_reaches_the_loss():
    z = torch.randn(11, 4).index_fill(0, torch.tensor(2), torch.nan)
    assert SemanticConstraintLoss(orchard())(z, torch.arange(11)).isnan()


@pytest.mark.parametrize(
    "labels", [["Fuji", "Bosc"], torch.tensor([1]), torch.ones(2), torch.tensor([0, 11]), torch.tensor([-1, 0])]
)
def test_labels_that_are_not_tree_positions_are_refused_with_the_remedy(labels):
    with pytest.raises(HastcwError, match=r"tree\.index"):
        SemanticConstraintLoss(orchard())(torch.randn(2, 4), labels)


def test_an_unknown_reduction_is_refused():
    with pytest.raises(HastcwError, match="mean, sum"):
        SemanticConstraintLoss(orchard(), reduction="none")


@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("size", [1, 9, 512])
def test_distances_and_their_gradient_match_cdist(size, offset):
    z, grad = (torch.randn(size, 16) + offset).requires_grad_(), torch.randn(size, size)
    ours, expected = pairwise_distances(z), torch.cdist(z, z, compute_mode="donot_use_mm_for_euclid_dist")
    assert_close(ours, expected, atol=1e-4, rtol=0)
    assert_close(torch.autograd.grad(ours, z, grad), torch.autograd.grad(expected, z, grad), atol=1e-3, rtol=0)


def test_distances_stay_in_float32_under_autocast():
    z = torch.randn(9, 16).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        distances = pairwise_distances(z)
    assert_close(distances, torch.cdist(z.float(), z.float()), atol=1e-4, rtol=0)
