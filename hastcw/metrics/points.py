"""Distances by matrix products, which for thousands of dimensions are many times quicker than by differences."""

from __future__ import annotations

from functools import cached_property

import numpy as np

TIE = 1e-13
"""Squared distances that differ by less than this share of the points' squared norms are equal but for rounding."""
_MOST_KEPT = 10_000  # points whose products are all kept, in 800 MB
_BLOCK = 512  # rows


class Points:
    """(n, d) Coordinates in float64 that lie about the origin, so that distances from their products are accurate."""

    def __init__(self, coordinates: np.ndarray) -> None:
        self.coordinates = coordinates
        self.norms = np.einsum("ij,ij->i", coordinates, coordinates)
        """(n,) Squared."""

    @classmethod
    def of(cls, z: np.ndarray) -> Points:
        """`z`, moved and scaled to about unit size.

        The origin is made of z's own values and the scale is a power of two, so equal distances stay equal.
        """
        moved = z.astype(np.float64)
        moved -= np.quantile(moved[:: 1 + len(moved) // 100], 0.5, axis=0, method="lower")
        return cls(np.ldexp(moved, -np.frexp(max(moved.max(), -moved.min()))[1], out=moved))

    def products(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """(len(a), len(b)) Of two lists of rows. Wide rows are slow to gather, so their products are looked up."""
        count, width = self.coordinates.shape
        if count <= min(_MOST_KEPT, 32 * width):
            return self._all_products[np.ix_(a, b)]
        return self.coordinates[a] @ self.coordinates[b].T

    def distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """(len(a), len(b))"""
        return _from_products(self.products(a, b), self.norms[a], self.norms[b])

    def pair_distances(self, rows: np.ndarray) -> np.ndarray:
        """Between each pair of these rows, in the order of scipy's `pdist`."""
        blocks = (self.distances(rows[at : at + _BLOCK], rows[at:]) for at in range(0, len(rows), _BLOCK))
        return np.concatenate([row[own + 1 :] for block in blocks for own, row in enumerate(block)])

    def distances_to(self, others: Points) -> np.ndarray:
        """(n, others)"""
        return _from_products(self.coordinates @ others.coordinates.T, self.norms, others.norms)

    @cached_property
    def _all_products(self) -> np.ndarray:
        return self.coordinates @ self.coordinates.T


def _from_products(products: np.ndarray, row_norms: np.ndarray, column_norms: np.ndarray) -> np.ndarray:
    norms = row_norms[:, None] + column_norms
    squares = norms - 2 * products
    return np.sqrt(np.where(squares > TIE * norms, squares, 0))
