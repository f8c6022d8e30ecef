"""Solve the `prior` method on one set of samples: whiten, take the class means' posterior, and refine it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils.extmath import randomized_svd

from hastcw.model.prior.basis import Basis, Scaling
from hastcw.model.prior.drift import Drift
from hastcw.model.prior.head import PriorHead
from hastcw.model.prior.knowledge import Knowledge
from hastcw.model.prior.lbfgs import minimise
from hastcw.model.prior.text import TextPrior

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
    text: float = 0.5
    """The share of the text's own logits that joins the discriminant's."""
    bonus: float = 0.5
    """Added to the logit of each class that has no samples."""


class Problem:
    """Samples in the eigenvectors of their covariance within classes, where any degree of whitening is a scaling."""

    def __init__(
        self, features: np.ndarray, labels: np.ndarray, known: Knowledge, settings: Settings, seed: int
    ) -> None:
        """`labels` are positions of classes."""
        self.known, self.space = known, known.space
        self.targets = self.space.targets(labels).astype(np.float32)
        self.counts = self.targets.sum(0, dtype=float)
        self.shares = (np.where(known.unseen, self.counts[~known.unseen].mean(), self.counts) + 0.5) / (len(labels) + 1)
        self.basis = Basis.fitted(features, settings.scaling, settings.frequency, seed, self.targets)
        values = self.basis(features)
        self.mean = values.mean(0, dtype=float)
        values -= self.mean.astype(np.float32)
        text = None if known.texts is None else TextPrior.of(known.texts, self.counts, self.basis)
        self.directions, self.within = _eigenvectors_within(values, labels, text, seed)
        self.text = text and text.along(self.directions)
        self.values = np.empty((len(values), len(self.within) + 1), np.float32)
        self.values[:, :-1], self.values[:, -1] = values @ self.directions, _BIAS_INPUT
        self.squares = np.einsum("ij,ij->j", self.values, self.values, dtype=float) / len(values)
        self.means = (self.targets.T @ self.values)[:, :-1] / np.maximum(self.counts, 1)[:, None]

    def solve(self, settings: Settings) -> PriorHead:
        """The `scaling`, the `frequency` and the use of `unlabelled` samples stay as the problem was made."""
        shrinkage = settings.shrinkage
        deviations = np.sqrt((1 - shrinkage) * self.within + shrinkage * self.within.mean())

        means = self.means / deviations
        expected = self.text.expected_means(means, self.counts, deviations) if self.text else 0
        drift = Drift.fitted(self.known.ancestors, means - expected, self.counts)
        means = expected + drift.posterior_means(means - expected, self.counts)
        weights, biases = self.space.discriminant(means, self.shares)
        softening = min(1, settings.margin / (np.square(weights[~self.known.unseen]).sum(1).mean() + 1e-12))
        centre = softening * np.column_stack([weights / deviations, biases / _BIAS_INPUT])
        if self.text and settings.text:
            centre[:, :-1] += settings.text * self._text_weights

        # In whitened features of mean variance 1, a logit's variance is that of a weight times their number.
        units = np.append(deviations * np.sqrt((self.squares[:-1] / deviations**2).mean() + 1e-12), 1)
        weights = self._refined(centre, units, drift.with_variance(settings.variance / len(deviations)))
        weights[self.known.unseen, -1] += settings.bonus / _BIAS_INPUT
        evidence = self.known.evidence_weights(weights, drift)
        slopes = evidence[:, :-1].astype(np.float32) @ self.directions.T
        return PriorHead(self.space, self.basis, slopes, evidence[:, -1] * _BIAS_INPUT - slopes @ self.mean)

    @cached_property
    def _text_weights(self) -> np.ndarray:
        assert self.text
        rows = slice(None, None, 1 + len(self.values) * len(self.counts) // _BLOCK)
        biases = self.space.discriminant(0 * self.means, self.shares)[1]
        return self.text.best_weights(self.values[rows, :-1], biases, self.targets[rows], self.space)

    def _refined(self, centre: np.ndarray, units: np.ndarray, drift: Drift) -> np.ndarray:
        """The most probable weights, under a Gaussian prior around `centre` with the covariance K / units²."""
        covariance, start = drift.covariance(), centre.astype(np.float32)
        precisions, rows = np.square(units, dtype=np.float32), max(_BLOCK // len(centre), 256)
        unseen = np.flatnonzero(self.known.unseen)
        blocks = [
            (self.values[at : at + rows], self.targets[at : at + rows]) for at in range(0, len(self.values), rows)
        ]

        def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
            change = weights - start
            gradient = covariance.solve(change).astype(np.float32) * precisions
            total = float(np.vdot(change, gradient)) / 2
            for values, targets in blocks:
                logits = values @ weights.T
                logits[:, unseen] = -np.inf
                total += self.space.loss(logits, targets)
                gradient += logits.T @ values
            return total, gradient

        curvature = _CURVATURE * np.outer(self.counts + 1, self.squares) + precisions / drift.tau0
        return minimise(objective, start, (1 / curvature).astype(np.float32), _TOLERANCE).astype(float)


def _eigenvectors_within(
    values: np.ndarray, labels: np.ndarray, text: TextPrior | None, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """(width, k) and the variances (k,) along them, in the span of the centred samples and of the texts."""
    count, width = values.shape
    span, rank = None, count + (len(text.as_samples) if text else 0)
    if width > min(_MOST_DIRECTIONS, 2 * rank):
        spanning = np.vstack([values, text.as_samples]) if text else values
        span = randomized_svd(spanning, min(rank, _MOST_DIRECTIONS // 2), n_iter=2, random_state=seed)[2].T
        values = values @ span
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    shares = csr_array((1 / sizes[classes], (classes, np.arange(count))), dtype=np.float32)
    residuals = values - (shares @ values)[classes]
    variances, vectors = np.linalg.eigh(residuals.T @ residuals)
    # One more sample, which varies as they all do, stands in where no class has two.
    variances = (variances.clip(0) + np.square(values).mean(dtype=float) / 2 + 1e-12) / (count - len(sizes) + 1)
    return vectors if span is None else span @ vectors, variances
