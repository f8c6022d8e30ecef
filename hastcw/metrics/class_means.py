"""The classes' mean features, whitened, and how well each can be predicted from its relatives'."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from hastcw.graph.tree import ConceptTree
from hastcw.metrics.estimate import UnsupportedError

MOST_CLASSES = 3000
_MOST_DIMENSIONS, _MOST_RESIDUALS = 1024, 10_000


@dataclass(frozen=True, eq=False)
class ClassMeans:
    """Of the k classes that have samples. A set of several labels has no one place in the tree, and is left out."""

    tree: ConceptTree
    classes: np.ndarray
    """(k,) Their positions."""
    means: np.ndarray
    """(k, d) Centred."""
    counts: np.ndarray
    """(k,) Their samples."""
    note: str

    @classmethod
    def of(cls, features: np.ndarray, labels: np.ndarray, tree: ConceptTree, rng: np.random.Generator) -> Self:
        """The tree has no say in the whitening, or a permutation of it would be no test."""
        present = np.unique(labels[(labels >= 0) & (labels < len(tree))])
        if len(present) < 3:
            raise UnsupportedError("fewer than three classes have samples")
        classes = np.sort(rng.permutation(present)[:MOST_CLASSES])
        rows = np.flatnonzero(np.isin(labels, classes))
        which = classes.searchsorted(labels[rows])
        counts = np.bincount(which)
        means = csr_array((1 / counts[which], (which, rows)), shape=(len(classes), len(labels))) @ features
        some = rng.permutation(len(rows))[:_MOST_RESIDUALS]
        residuals = (features[rows[some]] - means[which[some]])[counts[which[some]] > 1]
        means = _whitened(means, residuals, rng)
        note = f"{len(classes):,} of the {len(present):,} classes" if len(classes) < len(present) else ""
        return cls(tree, classes, means, counts, note)

    @cached_property
    def wider(self) -> np.ndarray:
        """The concepts that two classes or more share, but not all."""
        totals = self.tree.membership.totals(self.classes)
        return np.flatnonzero((totals > 1) & (totals < len(self.classes)))

    @cached_property
    def ancestors(self) -> csr_array:
        """(k, wider) A."""
        return self.tree.membership.matrix[self.classes][:, self.wider].astype(float)

    def shuffle(self, rng: np.random.Generator) -> np.ndarray:
        """A permutation among classes whose means vary about as much. That of a few samples is noisier."""
        order = np.empty(len(self.classes), int)
        order[np.argsort(self._strata, kind="stable")] = np.lexsort([rng.random(len(order)), self._strata])
        return order

    def precision(self, ratio: float) -> np.ndarray:
        """(k, k) K⁻¹ for K = I + ratio · A Aᵀ, around a grand mean that is unknown too."""
        variances, vectors = self._spectrum
        return np.eye(len(vectors)) - 1 / len(vectors) - (vectors * (1 - 1 / (1 + ratio * variances))) @ vectors.T

    def leave_one_out(self, ratio: float) -> np.ndarray:
        """(k, k) Takes the means to what each misses its prediction by (Rasmussen and Williams, 2006, Eq. 5.12)."""
        precision = self.precision(ratio)
        return precision / precision.diagonal()[:, None]

    @cached_property
    def _strata(self) -> np.ndarray:
        noise = 1 / self.counts
        variances = max(np.square(self.means).mean() - noise.mean(), 0) + noise
        return np.log2(variances / variances.min()).astype(int)

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        shared = (self.ancestors @ self.ancestors.T).toarray()
        variances, vectors = np.linalg.eigh(shared - shared.mean(0) - shared.mean(1)[:, None] + shared.mean())
        return variances[variances > 1e-8], vectors[:, variances > 1e-8]


def _whitened(means: np.ndarray, residuals: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """By the covariance within classes, shrunk by Ledoit and Wolf's rule. Standardising removes the units."""
    from sklearn.covariance import ledoit_wolf

    rounding, means = 1e-12 * np.abs(means).max(0), means - means.mean(0)
    deviations = np.sqrt(np.square(means).mean(0) + np.square(residuals).sum(0) / max(len(residuals), 1))
    if not (varies := deviations > rounding).any() or (np.abs(means) <= rounding).all():
        raise UnsupportedError("all classes have the same mean")
    means, residuals = (rows[:, varies] / deviations[varies] for rows in (means, residuals))
    if means.shape[1] > _MOST_DIMENSIONS:
        projection = rng.normal(0, _MOST_DIMENSIONS**-0.5, (means.shape[1], _MOST_DIMENSIONS))
        means, residuals = means @ projection, residuals @ projection
    if len(residuals):
        variances, vectors = np.linalg.eigh(ledoit_wolf(residuals, assume_centered=True)[0])
        means = means @ (vectors / np.sqrt(variances.clip(0) + 0.01))
    return means
