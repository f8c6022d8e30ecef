"""Solve the `prior` method on one set of samples: whiten, take the class means' posterior, and refine it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils.extmath import randomized_svd

from hastcw.labels.space import LabelSpace
from hastcw.model.prior.basis import Basis, Scaling
from hastcw.model.prior.drift import Drift
from hastcw.model.prior.head import PriorHead
from hastcw.model.prior.lbfgs import minimise

_MOST_DIRECTIONS = 2048
"""Wider features are solved in half as many principal components."""
_BLOCK = 2**20
"""So many logits are held at a time."""
_TOLERANCE = 0.01
_CURVATURE = 0.1
"""A guess at the loss's mean second derivative, for the preconditioner."""
_BIAS_INPUT = 3.0
"""The constant feature whose weights are the biases. Against features of unit variance, it leaves them freer."""


@dataclass(frozen=True)
class Settings:
    """What held-out samples choose. The defaults were chosen on validation data, and serve where there is none."""

    scaling: Scaling = "standard"
    frequency: float = 0
    """Of the kernel lift, or 0 for none."""
    unlabelled: bool = False
    """Whether unlabelled samples are given classes and learned from."""
    shrinkage: float = 0.5
    """From 0, which whitens fully, to 1, which does not whiten."""
    margin: float = 8
    """The most by which the discriminant puts a typical class's logit above the others', as the refinement's centre."""
    variance: float = 20
    """Of the refinement's change to a logit, under its prior."""


class Problem:
    """Samples in the eigenvectors of their covariance within classes, where any degree of whitening is a scaling."""

    def __init__(
        self, features: np.ndarray, labels: np.ndarray, space: LabelSpace, settings: Settings, seed: int
    ) -> None:
        """`labels` are positions of classes."""
        self.space, self.targets = space, space.targets(labels).astype(np.float32)
        self.basis = Basis.fitted(features, settings.scaling, settings.frequency, seed)
        values = self.basis(features)
        self.mean = values.mean(0, dtype=float)
        values -= self.mean.astype(np.float32)
        self.directions, self.within = _eigenvectors_within(values, labels, seed)
        self.values = np.empty((len(values), len(self.within) + 1), np.float32)
        self.values[:, :-1], self.values[:, -1] = values @ self.directions, _BIAS_INPUT
        self.squares = np.einsum("ij,ij->j", self.values, self.values, dtype=float) / len(values)
        self.counts = self.targets.sum(0, dtype=float)
        self.means = (self.targets.T @ self.values)[:, :-1] / np.maximum(self.counts, 1)[:, None]
        self._own_axes = space.positions(space.columns) - space.first_axis
        self._wider_axes, self._ancestors = _ancestors(space.membership, self._own_axes)

    def solve(self, settings: Settings) -> PriorHead:
        """Only the `shrinkage`, `margin` and `variance` may differ from those that the problem was made with."""
        shrinkage = settings.shrinkage
        deviations = np.sqrt((1 - shrinkage) * self.within + shrinkage * self.within.mean())

        drift = Drift.fitted(self._ancestors, self.means / deviations, self.counts)
        means = drift.posterior_means(self.means / deviations, self.counts)
        weights, biases = self.space.discriminant(means, (self.counts + 0.5) / (len(self.values) + 1))
        softening = min(1, settings.margin / (np.square(weights).sum(1).mean() + 1e-12))
        centre = softening * np.column_stack([weights / deviations, biases / _BIAS_INPUT])

        # In whitened features of mean variance 1, a logit's variance is that of a weight times their number.
        units = np.append(deviations * np.sqrt((self.squares[:-1] / deviations**2).mean() + 1e-12), 1)
        weights = self._refined(centre, units, drift.with_variance(settings.variance / len(deviations)))
        return self._head(weights, drift)

    def _refined(self, centre: np.ndarray, units: np.ndarray, drift: Drift) -> np.ndarray:
        """The most probable weights, under a Gaussian prior around `centre` with the covariance K / units²."""
        covariance, start = drift.covariance(), centre.astype(np.float32)
        precisions, rows = np.square(units, dtype=np.float32), max(_BLOCK // len(centre), 256)
        blocks = [
            (self.values[at : at + rows], self.targets[at : at + rows]) for at in range(0, len(self.values), rows)
        ]

        def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
            change = weights - start
            gradient = covariance.solve(change).astype(np.float32) * precisions
            total = float(np.vdot(change, gradient)) / 2
            for values, targets in blocks:
                logits = values @ weights.T
                total += self.space.loss(logits, targets)
                gradient += logits.T @ values
            return total, gradient

        curvature = _CURVATURE * np.outer(self.counts + 1, self.squares) + precisions / drift.tau0
        return minimise(objective, start, (1 / curvature).astype(np.float32), _TOLERANCE).astype(float)

    def _head(self, weights: np.ndarray, drift: Drift) -> PriorHead:
        """Part the logits' weights among the concepts, and turn them back to the basis."""
        steps, has_axis = np.zeros((len(self.space.tree.axes), weights.shape[1])), self._own_axes >= 0
        weights = weights - weights[~has_axis].sum(0)  # a class that lies above all the others has the logit 0
        last, wider = drift.steps(weights)
        steps[self._own_axes[has_axis]] = last[has_axis]
        steps[self._wider_axes] += wider[: len(self._wider_axes)]
        evidence = self.space.evidence_weights(weights, steps)
        slopes = evidence[:, :-1].astype(np.float32) @ self.directions.T
        return PriorHead(self.space, self.basis, slopes, evidence[:, -1] * _BIAS_INPUT - slopes @ self.mean)


def _eigenvectors_within(values: np.ndarray, labels: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """(width, k) and the variances (k,) along them, in the span of the centred samples."""
    count, width = values.shape
    span = None
    if width > min(_MOST_DIRECTIONS, 2 * count):
        span = randomized_svd(values, min(count, _MOST_DIRECTIONS // 2), n_iter=2, random_state=seed)[2].T
        values = values @ span
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    shares = csr_array((1 / sizes[classes], (classes, np.arange(count))), dtype=np.float32)
    residuals = values - (shares @ values)[classes]
    variances, vectors = np.linalg.eigh(residuals.T @ residuals)
    # One more sample, which varies as they all do, stands in where no class has two.
    variances = (variances.clip(0) + np.square(values).mean(dtype=float) / 2 + 1e-12) / (count - len(sizes) + 1)
    return vectors if span is None else span @ vectors, variances


def _ancestors(membership: csr_array, own_axes: np.ndarray) -> tuple[np.ndarray, csr_array]:
    """The axes that lie above any column, and A: which of them lie above each."""
    rows, axes = membership.nonzero()
    above = axes != own_axes[rows]
    wider, columns = np.unique(axes[above], return_inverse=True)
    # An empty column, where the classes are flat, since a matrix needs one to be factorised.
    return wider, csr_array((np.ones(len(columns)), (rows[above], columns)), shape=(len(own_axes), max(len(wider), 1)))
