"""What the ontology tells the solver before any sample: who is related, and what their words say."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import splu

from hastcw.labels.space import LabelSpace
from hastcw.model.prior.basis import Basis, unit_rows
from hastcw.model.prior.drift import Drift
from hastcw.model.prior.head import PriorHead
from hastcw.model.prior.lbfgs import minimise

_VARIANCE = 4.0
"""Of the change that samples of one class may make to a logit of the texts."""


@dataclass(frozen=True, eq=False)
class Knowledge:
    """Of the logits, which are the columns of the label space."""

    space: LabelSpace
    texts: np.ndarray | None
    """(columns, width) Where the encoder puts their words."""
    unseen: np.ndarray
    """(columns,) Whether each is a class that has no samples, and so is no sample's wrong answer either."""

    @cached_property
    def _own_axes(self) -> np.ndarray:
        return self.space.positions(self.space.columns) - self.space.first_axis

    @cached_property
    def _wider(self) -> tuple[np.ndarray, csr_array]:
        """The axes that lie above any column, and A: which of them lie at or above each."""
        rows, axes = self.space.membership.nonzero()
        above = np.isin(axes, axes[axes != self._own_axes[rows]])
        wider, columns = np.unique(axes[above], return_inverse=True)
        # An empty column, where the classes are flat, since a matrix needs one to be factorised.
        shape = len(self._own_axes), max(len(wider), 1)
        return wider, csr_array((np.ones(len(columns)), (rows[above], columns)), shape=shape)

    @property
    def ancestors(self) -> csr_array:
        return self._wider[1]

    def evidence_weights(self, weights: np.ndarray, drift: Drift) -> np.ndarray:
        """(axes, any) The logits' weights, parted among the concepts."""
        steps, has_axis = np.zeros((len(self.space.tree.axes), weights.shape[1])), self._own_axes >= 0
        weights = weights - weights[~has_axis].sum(0)  # a class that lies above all the others has the logit 0
        steps[self._wider[0]] = drift.wider_steps(weights)[: len(self._wider[0])]
        # What is left goes on each column's own axis. The classes under an inner class inherit that, and take it back.
        left, own = (weights - self.space.membership @ steps)[has_axis], self._own_axes[has_axis]
        steps[own] += splu(self.space.membership[has_axis][:, own].astype(float).tocsc()).solve(left)
        return self.space.evidence_weights(weights, steps)

    def head_of_texts(self, features: np.ndarray, labels: np.ndarray) -> PriorHead:
        """A logit is the product of the features with the class's text, moved as little as these samples need.

        They are of one class or very few, so they show no difference between classes to whiten or refine.
        """
        assert self.texts is not None
        start = (self.texts - self.texts.mean(0)).astype(np.float32)
        rows, targets = unit_rows(features), self.space.targets(labels)

        def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logits, change = rows @ weights.T, weights - start
            total = self.space.loss(logits, targets) + float(np.vdot(change, change)) / (2 * _VARIANCE)
            return total, logits.T @ rows + change / _VARIANCE

        weights = minimise(objective, start, np.ones_like(start), 1e-3) if len(rows) else start
        slopes = self.evidence_weights(weights.astype(float), Drift(self.ancestors, 1, 1))
        return PriorHead(self.space, Basis.plain(slopes.shape[1]), slopes.astype(np.float32), np.zeros(len(slopes)))
