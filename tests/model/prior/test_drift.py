"""Against the dense Gaussian process, which is the method as docs/methods.md states it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from hastcw.model.prior.drift import Covariance, Drift

BRANCHES = csr_array(np.repeat(np.eye(40), 5, axis=0))


@st.composite
def drifts(draw):
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    ancestors = random.random((draw(st.integers(1, 9)), draw(st.integers(1, 5)))) < 0.4
    tau0, tau1 = random.uniform(0.01, 3, 2)
    kernel = tau0 * np.eye(len(ancestors)) + tau1 * (1.0 * ancestors @ ancestors.T)
    return Drift(csr_array(ancestors, dtype=float), tau0, tau1), kernel, random.normal(size=(len(kernel), 3))


@given(drifts())
def test_sparse_factors_solve_the_dense_covariance(case):
    drift, kernel, values = case
    np.testing.assert_allclose(drift.covariance().solve(values), np.linalg.solve(kernel, values), atol=1e-8)
    assert drift.covariance().log_determinant == pytest.approx(np.linalg.slogdet(kernel)[1])


@given(drifts())
def test_dense_factors_solve_it_too(case):
    drift, kernel, values = case
    covariance = Covariance(np.full(len(kernel), drift.tau0), drift.ancestors.toarray(), drift.tau1)
    np.testing.assert_allclose(covariance.solve(values), np.linalg.solve(kernel, values), atol=1e-8)
    assert covariance.log_determinant == pytest.approx(np.linalg.slogdet(kernel)[1])


@given(drifts())
def test_posterior_is_that_of_the_process_even_for_a_class_with_no_sample(case):
    drift, kernel, means = case
    counts = np.arange(len(kernel)) % 3
    seen = counts > 0
    expected = kernel[:, seen] @ np.linalg.solve(kernel[np.ix_(seen, seen)] + np.diag(1 / counts[seen]), means[seen])
    np.testing.assert_allclose(drift.posterior_means(means, counts), expected, atol=1e-6)


@given(drifts())
def test_steps_add_up_and_are_the_shortest_that_do(case):
    drift, _, values = case
    design = np.hstack([np.sqrt(drift.tau0) * np.eye(len(values)), np.sqrt(drift.tau1) * drift.ancestors.toarray()])
    last = values - drift.ancestors @ (wider := drift.wider_steps(values))
    standard = np.vstack([last / np.sqrt(drift.tau0), wider / np.sqrt(drift.tau1)])
    np.testing.assert_allclose(standard, np.linalg.pinv(design) @ values, atol=1e-7)


def test_variances_are_those_that_made_the_means_and_a_false_tree_gets_none():
    random, counts = np.random.default_rng(0), np.full(200, 4)
    means = BRANCHES @ random.normal(0, 2, (40, 30)) + random.normal(0, np.sqrt(1 + 1 / 4), (200, 30))
    true = Drift.fitted(BRANCHES, means, counts)
    assert (true.tau0, true.tau1) == pytest.approx((1, 4), rel=0.25)
    assert Drift.fitted(BRANCHES, random.permutation(means), counts).tau1 < 0.2
