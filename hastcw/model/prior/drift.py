"""The prior: a class's parameters drift down the ontology, so relatives share most of their steps.

Each concept adds a Gaussian step. Over the classes, that gives the covariance K = τ₀ I + τ₁ A Aᵀ, where A is U without
its leaves. A is sparse, so K is never formed: Woodbury's identity solves it among the wider concepts.
"""

from functools import partial
from typing import Self

import numpy as np
from scipy.linalg import cho_solve
from scipy.optimize import minimize
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.linalg import splu
from threadpoolctl import ThreadpoolController

_SKETCH = 48
"""The dimensions are independent draws of the process, and so many mixtures of them tell two variances well."""
_SMALL = 20_000
"""Up to so many entries, A is quicker dense: making a sparse matrix takes longer than all the arithmetic."""
_POOLS = ThreadpoolController()


class Covariance:
    """diag(d) + τ A Aᵀ, factorised."""

    def __init__(self, diagonal: np.ndarray, ancestors: csr_array | np.ndarray, tau: float) -> None:
        self._diagonal = diagonal
        if isinstance(ancestors, np.ndarray):
            self._scaled = ancestors / diagonal[:, None]
            root = np.linalg.cholesky(np.eye(ancestors.shape[1]) / tau + ancestors.T @ self._scaled)
            self._inner_solve, pivots = partial(cho_solve, (root, True), check_finite=False), root.diagonal() ** 2
        else:
            self._scaled = diags_array(1 / diagonal) @ ancestors
            inner = eye_array(ancestors.shape[1]) / tau + ancestors.T @ self._scaled
            factors = splu(inner.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0)
            self._inner_solve, pivots = factors.solve, np.abs(factors.U.diagonal())
        self.log_determinant = np.log(diagonal).sum() + np.log(tau * pivots).sum()

    def solve(self, values: np.ndarray) -> np.ndarray:
        """(classes, any) Its inverse times the values."""
        wider = self._scaled.T @ values
        # scipy's wheels bring a second OpenBLAS. Once woken, its threads spin, and take the cores from numpy's.
        with _POOLS.limit(limits=1, user_api="blas"):
            wider = self._inner_solve(wider)
        return values / self._diagonal[:, None] - self._scaled @ wider


class Drift:
    """K for A (classes, wider concepts), with the variances of a class's own step and of each ancestor's."""

    def __init__(self, ancestors: csr_array, tau0: float, tau1: float) -> None:
        self.ancestors, self.tau0, self.tau1 = ancestors, tau0, tau1

    @classmethod
    def fitted(cls, ancestors: csr_array, means: np.ndarray, counts: np.ndarray) -> Self:
        """The variances that maximise the marginal likelihood of whitened class means of so many samples each.

        An ontology that the means do not follow gets τ₁ ≈ 0, and does no harm.
        """
        seen = counts > 0
        sketch, rows, noise = means[seen].astype(float), ancestors[seen], 1 / counts[seen]
        rows = rows.toarray() if np.prod(rows.shape) <= _SMALL else rows
        if means.shape[1] > _SKETCH:
            sketch = sketch @ np.random.default_rng(0).normal(0, means.shape[1] ** -0.5, (means.shape[1], _SKETCH))

        def deviance(log_taus: np.ndarray) -> float:
            covariance = Covariance(np.exp(log_taus[0]) + noise, rows, np.exp(log_taus[1]))
            return np.vdot(sketch, covariance.solve(sketch)) / sketch.shape[1] + covariance.log_determinant

        size = np.log(np.square(sketch).mean() / 2 + 1e-12)
        simplex = size - np.array([[0, 1], [1, 1], [0, 2]])
        options = {"xatol": 0.2, "fatol": 0.1, "initial_simplex": simplex}
        bounds = [(size - 3, size + 2), (size - 9, size + 2)]
        return cls(
            ancestors, *np.exp(minimize(deviance, simplex[0], method="Nelder-Mead", bounds=bounds, options=options).x)
        )

    def with_variance(self, variance: float) -> "Drift":
        """In the same proportions, with this mean variance of a class."""
        factor = variance / (self.tau0 + self.tau1 * self.ancestors.sum(1).mean())
        return Drift(self.ancestors, factor * self.tau0, factor * self.tau1)

    def covariance(self, noise: np.ndarray | float = 0) -> Covariance:
        return Covariance(np.full(self.ancestors.shape[0], self.tau0) + noise, self.ancestors, self.tau1)

    def posterior_means(self, means: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """K (K + N⁻¹)⁻¹ m. A class with no sample takes what its relatives share."""
        duals = self.covariance(1 / np.maximum(counts, 1e-9)).solve(means)
        return self.tau0 * duals + self.tau1 * (self.ancestors @ (self.ancestors.T @ duals))

    def wider_steps(self, values: np.ndarray) -> np.ndarray:
        """Each wider concept's likeliest step, given the classes' values."""
        return self.tau1 * (self.ancestors.T @ self.covariance().solve(values))
