"""What the training data looks like, in a form that holds none of its samples, since runs are sent on."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from hastcw.labels.predictions import Predictions
from hastcw.model.prior.basis import are_embeddings, unit_rows

ODD_SIZE = -2
"""The similarity of an input whose size is unlike the training samples'."""
SIMILARITY, LEAD, CERTAINTY = range(3)
"""The columns of `Reference.signals`."""
_LEAST_MEMBERS = 5
"""A prototype is the mean of at least so many different samples."""
_LEEWAY = 1.5
"""How far beyond the 1st and 99th percentiles of the training samples' sizes an input's may lie, as a factor."""
_MOST_CORRELATED = 256
"""Wider measurements are scaled one by one, as their covariance would be large and poorly known."""


@dataclass(frozen=True, eq=False)
class Reference:
    """Embeddings are compared by their cosine, and measurements by their Mahalanobis distance within classes."""

    prototypes: np.ndarray
    """(any, width) Means of a few similar samples each, as `points`, in float16."""
    centre: np.ndarray
    weights: np.ndarray
    """(width,) Each feature's inverse deviation, or 0 if it has none."""
    ranges: np.ndarray
    """(2, 2) The least and the greatest of each of the two `_sizes` that is ordinary."""
    whitening: np.ndarray = field(default_factory=lambda: np.empty(0))
    """Of standardised measurements: a matrix, or its diagonal. Empty for embeddings."""

    @classmethod
    def of(cls, features: np.ndarray, labels: np.ndarray, like: Self | None = None) -> Self:
        """From training samples, and the number of each one's class. It compares them in the way of `like`."""
        centre, deviations = features.mean(0, dtype=float), features.std(0, dtype=float)
        weights = np.divide(1, deviations, out=np.zeros_like(deviations), where=features.min(0) < features.max(0))
        by_cosine = like.by_cosine if like else are_embeddings(deviations)
        whitening = np.empty(0) if by_cosine else _whitening((features - centre) * weights, labels)
        low, high = np.percentile(_sizes(features, centre, weights), [1, 99], axis=0)
        # A sample may lie at the very centre, so being near it is no sign of another unit unless the length is too.
        frame = centre, weights, np.array([[low[0] / _LEEWAY, 0], high * _LEEWAY]), whitening
        prototypes = _prototypes(cls(features[:0], *frame).points(features), labels)
        return cls((unit_rows(prototypes) if by_cosine else prototypes).astype(np.float16), *frame)

    @property
    def by_cosine(self) -> bool:
        return not self.whitening.size

    def points(self, features: np.ndarray) -> np.ndarray:
        """(N, width) Where the Euclidean distance is the one that suits these features."""
        if self.by_cosine:
            return unit_rows(features).astype(np.float32, copy=False)
        standard = (features - self.centre) * self.weights
        return standard @ self.whitening if self.whitening.ndim == 2 else standard * self.whitening

    def similarities(self, features: np.ndarray) -> np.ndarray:
        """(N,) To the nearest prototype: the cosine, or 1 / (1 + the distance)."""
        points, sizes, (low, high) = self.points(features), _sizes(features, self.centre, self.weights), self.ranges
        products = points @ self._prototypes.T
        if self.by_cosine:
            nearest = products.max(1)
        else:
            squares = np.square(points).sum(1) + (np.square(self._prototypes).sum(1) - 2 * products).min(1)
            nearest = 1 / (1 + np.sqrt(squares.clip(0)))
        return np.where(((low <= sizes) & (sizes <= high)).all(1), nearest, ODD_SIZE)

    def signals(self, predictions: Predictions) -> np.ndarray:
        """(N, 3) Signs that an input is of a known class: its similarity, its best logit's lead over the mean one,
        and minus the log of its answer's entropy. Several labels do not compete, so there the lead is 0.
        """
        logits, probabilities = predictions.logits, predictions.class_probabilities
        lead = np.zeros(len(logits))
        if not predictions.space.multi_label:
            lead = logits.max(1) - logits.mean(1, where=np.isfinite(logits))
        entropy = -(probabilities * np.log(probabilities.clip(1e-30))).sum(1)
        return np.column_stack([self.similarities(predictions.features), lead, -np.log(entropy + 1e-6)])

    @cached_property
    def _prototypes(self) -> np.ndarray:
        if self.by_cosine:
            return unit_rows(self.prototypes.astype(np.float32))  # again, since rounding has changed their lengths
        return self.prototypes.astype(float)


@dataclass(frozen=True, eq=False)
class Blend:
    """A weighted sum of the signals. They have caps, so that a sure answer cannot make up for a strange input."""

    weights: np.ndarray
    caps: np.ndarray

    @classmethod
    def of(cls, signals: np.ndarray, weights: np.ndarray) -> Self:
        """With weights in units of each signal's deviation among these ordinary samples."""
        signals = signals[signals[:, SIMILARITY] >= min(ODD_SIZE + 1, signals[:, SIMILARITY].max())]
        deviations = signals.std(0)
        scales = np.divide(1, deviations, out=np.zeros(3), where=deviations > 1e-6)
        scales[SIMILARITY] = 1 / max(deviations[SIMILARITY], 1e-3)
        caps = signals.mean(0) + deviations
        caps[SIMILARITY] = 1
        return cls(weights * scales, caps)

    def __call__(self, signals: np.ndarray) -> np.ndarray:
        return np.minimum(signals, self.caps) @ self.weights


def _whitening(standard: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """It also divides by √width, so that a usual distance is about 1. Few samples for the width shrink it more."""
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    residuals = standard - (csr_array((1 / sizes[classes], (classes, np.arange(len(classes))))) @ standard)[classes]
    width, freedom = standard.shape[1], len(labels) - len(sizes) + 1
    vectors = None
    if width > _MOST_CORRELATED:
        squares = np.square(residuals).sum(0)
    else:
        squares, vectors = np.linalg.eigh(residuals.T @ residuals)
    variances = (squares.clip(0) + 1) / freedom  # one more sample, which varies as they all do
    shrinkage = width / (width + freedom / 4)
    scales = 1 / np.sqrt(width * ((1 - shrinkage) * variances + shrinkage * variances.mean() + 1e-4))
    return scales if vectors is None else (vectors * scales) @ vectors.T


def _prototypes(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    distinct = np.array([*{row.tobytes(): number for number, row in enumerate(points)}.values()])
    _, classes, sizes = np.unique(labels[distinct], return_inverse=True, return_counts=True)
    pools = np.where(sizes[classes] < _LEAST_MEMBERS, -1, classes)  # rare classes share their prototypes
    order = np.argsort(pools, kind="stable")
    parts = np.split(distinct[order], np.flatnonzero(np.diff(pools[order])) + 1)
    if len(parts[0]) < _LEAST_MEMBERS:
        parts[:2] = [np.concatenate(parts[:2])]
    return np.array([mean for part in parts for mean in _means(points[part])])


def _sizes(features: np.ndarray, centre: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(N, 2) Each row's length, which shows another scale, and its standardised length, which shows another unit."""
    blocks = np.array_split(features, 1 + features.size // 2**18)
    squares = [[np.square(block, dtype=float).sum(1), np.square((block - centre) * weights).sum(1)] for block in blocks]
    return np.sqrt(np.hstack(squares)).T


def _means(rows: np.ndarray) -> Iterator[np.ndarray]:
    """Halve the rows across about their widest direction, until a half would be too few."""
    mean = rows.mean(0)
    if len(rows) < 2 * _LEAST_MEMBERS:
        yield mean
        return
    centred = rows - mean
    order = np.argsort(centred @ ((centred @ centred[0]) @ centred), kind="stable")
    yield from _means(rows[order[: len(rows) // 2]])
    yield from _means(rows[order[len(rows) // 2 :]])
