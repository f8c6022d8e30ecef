"""Batches with fewer places than channels, which are whitened through their Gram matrix."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from hastcw import ConceptWhitening
from hastcw.nn.zca import CovarianceWhitening, GramWhitening
from tests.nn import paper
from tests.nn.samples import correlated, rotation, rows

BATCHES = {
    "full rank": lambda: correlated(48, 160),
    "far from the origin": lambda: correlated(48, 160) + 100,
    "rank 5": lambda: torch.randn(48, 5) @ torch.randn(5, 160),
    "each sample four times": lambda: correlated(12, 160).repeat(4, 1),
    "dead channels": lambda: correlated(48, 160) * (torch.arange(160) < 20),
}


def both_ways(whitening, z, q, shrinkage, grad):
    z = z.detach().requires_grad_()
    output = whitening.apply(z, q, shrinkage)[0]
    return output.detach(), torch.autograd.grad(output, z, grad.to(z))[0]


@given(
    size=st.integers(2, 12),
    different=st.integers(2, 12),
    channels=st.integers(1, 16),
    shrinkage=st.sampled_from([1e-5, 0.1, 1, 10]),
)
def test_both_routes_give_one_output_and_gradient(size, different, channels, shrinkage):
    z = correlated(different, channels, dtype=torch.float64)[torch.arange(size) % different]
    given = z, rotation(channels, torch.float64), shrinkage, torch.randn_like(z)
    assert_close(both_ways(GramWhitening, *given), both_ways(CovarianceWhitening, *given), atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize(("shrinkage", "tolerance"), [(1, 1e-4), (0.01, 2e-3)])
@pytest.mark.parametrize("batch", BATCHES)
def test_float32_stays_close_to_the_covariance_route_in_float64(batch, shrinkage, tolerance):
    z, q, grad = BATCHES[batch](), rotation(160), torch.randn(48, 160)
    exact = both_ways(CovarianceWhitening, z.double(), q, shrinkage, grad)
    for ours, expected in zip(both_ways(GramWhitening, z, q, shrinkage, grad), exact, strict=True):
        assert (ours - expected).norm() < tolerance * expected.norm()


@pytest.mark.parametrize("sides", [(), (2, 2)])
def test_equation_1_holds_in_training_and_with_the_statistics_that_it_leaves(sides):
    layer, batches = ConceptWhitening(24, shrinkage=0.5), [correlated(5, 24, *sides) + shift for shift in range(3)]
    layer.set_rotation(rotation(24))
    for z in batches:
        assert_close(rows(layer(z)).double(), paper.whiten(rows(z), layer.rotation, 0.5), atol=1e-4, rtol=0)
    z = torch.cat(batches)
    assert_close(rows(layer.eval()(z)).double(), paper.whiten(rows(z), layer.rotation, 0.5), atol=1e-4, rtol=0)


def test_a_step_decomposes_nothing_larger_than_the_batch(monkeypatch):
    sizes, eigh = [], torch.linalg.eigh
    monkeypatch.setattr(torch.linalg, "eigh", lambda matrix: sizes.append(len(matrix)) or eigh(matrix))
    layer = ConceptWhitening(64)
    layer.set_rotation(rotation(64))
    layer(correlated(8, 64).requires_grad_()).sum().backward()
    assert sizes == [8]


def test_q_may_turn_before_the_backward_pass():
    layer, z, grad = ConceptWhitening(16), correlated(6, 16).requires_grad_(), torch.randn(6, 16)
    expected, output = torch.autograd.grad(layer(z), z, grad), layer(z)
    layer.set_rotation(rotation(16))
    assert_close(torch.autograd.grad(output, z, grad), expected)


def test_a_batch_with_nan_or_no_samples_spares_the_statistics():
    layer, z = ConceptWhitening(16), correlated(6, 16)
    layer(z)
    assert layer(z.index_fill(0, torch.tensor(3), math.nan)).isnan().any()
    assert layer(z[:0]).shape == (0, 16)
    assert_close(layer.running_covariance, z.T.cov(correction=0))


def test_autocast_changes_neither_the_gradient_nor_the_statistics():
    z, grad, results = correlated(6, 16).requires_grad_(), torch.randn(6, 16), []
    for enabled in (False, True):
        layer = ConceptWhitening(16, shrinkage=1)
        with torch.autocast("cpu", torch.bfloat16, enabled=enabled):
            results.append([*torch.autograd.grad(layer(z), z, grad), layer.running_covariance])
    assert_close(*results)
