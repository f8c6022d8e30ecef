"""What the concepts' own words say of where their samples lie."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar, nnls
from scipy.sparse import csr_array

from hastcw.labels.space import LabelSpace
from hastcw.model.prior.basis import Basis, unit_rows

_INHERITED = 0.2
"""The weight of a parent's text beside a concept's own."""


def column_vectors(vectors: np.ndarray, space: LabelSpace) -> np.ndarray:
    """(columns, width) From each concept's own vector, which is 0 if it has no text, and its ancestors'."""
    columns, depth = space.positions(space.columns), space.tree.membership.depth
    lines = space.lines[columns].tocoo()
    own = columns[lines.row]
    weights = np.where(own == lines.col, 1, _INHERITED ** (depth[own] - depth[lines.col]).clip(1))
    mixed = csr_array((weights, (lines.row, lines.col)), shape=lines.shape) @ unit_rows(vectors)
    return (unit_rows(mixed) * np.linalg.norm(vectors, axis=1).max()).astype(np.float32)


@dataclass(frozen=True, eq=False)
class TextPrior:
    """Two readings of each column's text, (columns, width) each.

    A model of sentences puts a text among its samples. One of photos and captions only points it towards them.
    """

    as_samples: np.ndarray
    as_weights: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray, counts: np.ndarray, basis: Basis) -> Self:
        """In the basis, and centred as the samples are. A column with no text lies at the centre."""
        has_text = np.linalg.norm(vectors, axis=1) > 0
        shares = (counts + 1e-6) * has_text
        centred = (vectors - shares @ vectors / (shares.sum() + 1e-12)) * has_text[:, None]
        readings = centred * basis.scale, np.divide(centred, basis.scale, out=0 * centred, where=basis.scale > 0)
        waves = (0, 0), (0, len(basis.phases))
        return cls(*(np.pad(one / (one.std() + 1e-30), waves).astype(np.float32) for one in readings))

    def along(self, directions: np.ndarray) -> Self:
        return type(self)(self.as_samples @ directions, self.as_weights @ directions)

    def expected_means(self, means: np.ndarray, counts: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        """The mix of the readings that fits the whitened class means best. Text that says nothing gets no weight."""
        guesses = np.array([self.as_samples / deviations, self.as_weights * deviations])
        trust = np.sqrt(counts / (counts + 1))[:, None]
        shares = nnls((guesses * trust).reshape(2, -1).T, (means * trust).ravel())[0]
        return np.tensordot(shares, guesses, 1)

    def best_weights(self, values: np.ndarray, biases: np.ndarray, targets: csr_array, space: LabelSpace) -> np.ndarray:
        """`as_weights`, at the scale at which they fit these samples best by themselves, which may be 0."""
        logits = values @ self.as_weights.T
        spread = logits.std() + 1e-12

        def loss(factor: float) -> float:
            return space.loss((factor / spread * logits + biases).astype(np.float32), targets)

        return self.as_weights * float(minimize_scalar(loss, bounds=(0, 5), options={"xatol": 0.05}).x / spread)
