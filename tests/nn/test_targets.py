import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from hastcw.nn.targets import alignment_targets, concept_means, own_targets, spread, wide_targets
from tests.nn import paper
from tests.nn.samples import rotation
from tests.trees import nested, random_trees


@pytest.mark.parametrize(("targets", "children_too"), [(alignment_targets, True), (own_targets, False)])
@given(tree=random_trees(), channels=st.integers(1, 22), data=st.data())
def test_the_trace_with_the_targets_is_equation_2(targets, children_too, tree, channels, data):
    ids = data.draw(st.lists(st.sampled_from(tree.ids), min_size=1, max_size=15))
    labels, z, q = tree.index(ids), torch.randn(len(ids), channels).double(), rotation(channels, torch.float64)
    sums = z.new_zeros(len(tree), channels).index_add(0, labels, z)
    means, _ = concept_means(sums, labels.bincount(minlength=len(tree)).double(), tree)
    assert_close(torch.trace(q.T @ targets(means, tree)), paper.alignment_objective(tree, z, ids, q, children_too))


def test_spread_is_the_indicators_deviation_over_its_mean():
    # The deviations are 0.5, 0.4 and 0.3.
    assert_close(spread(torch.tensor([0.5, 0.2, 0.9])), torch.tensor([1.25, 1, 0.75]))


def test_wide_targets_are_unit_means_weighted_by_the_squared_spread():
    means = torch.tensor([[3.0, 4, 0, 0], [0, 0, 7, 0], [0, -2, 0, 0]])
    expected = torch.tensor([[0.6, 0.8, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 0]]).T
    expected = expected * torch.tensor([1.25, 1, 0.75, 0]) ** 2 + 0.01 * torch.eye(4)
    assert_close(wide_targets(means, torch.tensor([0.5, 0.2, 0.1]), nested(["a", "b", "c"]), torch.eye(4)), expected)
