"""What the training data looks like, in a form that holds none of its samples, since runs are sent on."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hastcw.model.prior.basis import unit_rows

_LEAST_MEMBERS = 5
"""A prototype is the mean of at least so many different samples."""
_LEEWAY = 1.5
"""How far beyond the 1st and 99th percentiles of the training samples' sizes an input's may lie, as a factor."""


@dataclass(frozen=True, eq=False)
class Reference:
    prototypes: np.ndarray
    """(any, width) Means of a few similar samples each, at unit length, in float16."""
    centre: np.ndarray
    weights: np.ndarray
    """(width,) Each feature's inverse deviation, or 0 if it has none."""
    ranges: np.ndarray
    """(2, 2) The least and the greatest of each of the two `_sizes` that is ordinary."""

    @classmethod
    def of(cls, features: np.ndarray, labels: np.ndarray) -> Self:
        """From training samples, and the number of each one's class."""
        rows = unit_rows(features)
        distinct = np.array([*{row.tobytes(): number for number, row in enumerate(rows)}.values()])
        _, classes, sizes = np.unique(labels[distinct], return_inverse=True, return_counts=True)
        pools = np.where(sizes[classes] < _LEAST_MEMBERS, -1, classes)  # rare classes share their prototypes
        order = np.argsort(pools, kind="stable")
        parts = np.split(distinct[order], np.flatnonzero(np.diff(pools[order])) + 1)
        if len(parts[0]) < _LEAST_MEMBERS:
            parts[:2] = [np.concatenate(parts[:2])]
        prototypes = unit_rows(np.array([mean for part in parts for mean in _means(rows[part])]))

        centre, deviations = features.mean(0, dtype=float), features.std(0, dtype=float)
        weights = np.divide(1, deviations, out=np.zeros_like(deviations), where=features.min(0) < features.max(0))
        low, high = np.percentile(_sizes(features, centre, weights), [1, 99], axis=0)
        # A sample may lie at the very centre, so being near it is no sign of another unit unless the length is too.
        return cls(prototypes.astype(np.float16), centre, weights, np.array([[low[0] / _LEEWAY, 0], high * _LEEWAY]))

    def similarities(self, features: np.ndarray) -> np.ndarray:
        """(N,) The cosine to the nearest prototype. A cosine is blind to scale, so an input of an odd size gets −2."""
        sizes, (low, high) = _sizes(features, self.centre, self.weights), self.ranges
        cosines = (unit_rows(features).astype(np.float32, copy=False) @ self._directions.T).max(1)
        return np.where(((low <= sizes) & (sizes <= high)).all(1), cosines, -2)

    @cached_property
    def _directions(self) -> np.ndarray:
        return unit_rows(self.prototypes.astype(np.float32))  # again, since rounding has changed their lengths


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
