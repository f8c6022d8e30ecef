"""R-precision: whether a sample's nearest latents are those of its own class."""

import numpy as np

from hastcw.metrics.estimate import Estimate, UnsupportedError
from hastcw.metrics.points import TIE, Points

EXACT_SAMPLES, SAMPLED_QUERIES = 10_000, 2000
"""Up to so many samples, each is a query. Beyond that, so many are drawn, and each is still compared with all."""
_BLOCK = 1 << 23  # distances held at once


def r_precision(points: Points, labels: np.ndarray, rng: np.random.Generator) -> Estimate:
    """The mean, over samples whose class has R > 0 others, of that class's share of their R nearest other samples.

    Samples that tie for the last places share them equally. The chance level deals the labels at random.
    """
    classmates = np.bincount(labels)[labels] - 1
    queries, note = np.flatnonzero(classmates), ""
    if not len(queries):
        raise UnsupportedError("no class has two samples")
    chance = classmates[queries].mean() / (len(labels) - 1)
    if len(labels) > EXACT_SAMPLES and len(queries) > SAMPLED_QUERIES:
        # A generator of its own leaves the other metrics' draws as they are.
        queries = rng.spawn(1)[0].choice(queries, SAMPLED_QUERIES, replace=False)
        note = f"{len(queries):,} queries, each against all {len(labels):,} samples"
    precisions = []
    for block in np.array_split(queries, 1 + len(queries) * len(labels) // _BLOCK):
        for query, products in zip(block, points.coordinates[block] @ points.coordinates.T, strict=True):
            squares, r = points.norms[query] + points.norms - 2 * products, classmates[query]
            squares[query] = np.inf
            last = np.partition(squares, r - 1)[r - 1]
            rounding = TIE * (points.norms[query] + abs(last))
            near = np.flatnonzero(squares <= last + rounding)
            hits, tied = labels[near] == labels[query], squares[near] >= last - rounding
            precisions.append((hits[~tied].sum() + (r - (~tied).sum()) * hits[tied].mean()) / r)
    return Estimate(np.mean(precisions), chance=chance, note=note)
