"""Distances by matrix products, which for thousands of dimensions are many times quicker than by differences."""

from __future__ import annotations

import numpy as np

TIE = 1e-13
"""Squared distances that differ by less than this share of the points' squared norms are equal but for rounding."""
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

    def __getitem__(self, rows: np.ndarray | slice) -> Points:
        return Points(self.coordinates[rows])

    def distances_to(self, others: Points) -> np.ndarray:
        """(n, others)"""
        norms = self.norms[:, None] + others.norms
        squares = norms - 2 * (self.coordinates @ others.coordinates.T)
        return np.sqrt(np.where(squares > TIE * norms, squares, 0))

    def pair_distances(self) -> np.ndarray:
        """Between each pair, in the order of scipy's `pdist`."""
        starts = range(0, len(self.norms), _BLOCK)
        blocks = (self[start : start + _BLOCK].distances_to(self[start:]) for start in starts)
        return np.concatenate([row[place + 1 :] for block in blocks for place, row in enumerate(block)])
