"""Dendrogram purity: whether clustering the samples, blind to their labels, keeps each class together."""

from collections import Counter

import numpy as np
from scipy.cluster.hierarchy import linkage

from hastcw.metrics.estimate import SHUFFLES, Estimate, UnsupportedError
from hastcw.metrics.points import Points

MOST_SAMPLES = 8000
"""Beyond this many samples, a sample is clustered, since clustering holds all their distances."""


def dendrogram_purity(points: Points, labels: np.ndarray, rng: np.random.Generator) -> Estimate:
    """The mean, over pairs of samples of one class, of that class's share of the smallest cluster that holds both.

    The clusters are those of average linkage. The chance level deals the labels to the samples at random.
    """
    # In random order, since equal distances merge neighbouring rows first, and files are often sorted by class.
    rows = rng.permutation(len(labels))[:MOST_SAMPLES]
    note = f"{len(rows):,} of the {len(labels):,} samples" if len(rows) < len(labels) else ""
    labels = labels[rows]
    if len(set(labels)) < 2:
        raise UnsupportedError("only one class has samples")
    if len(set(labels)) == len(labels):
        raise UnsupportedError("no class has two samples")
    if not (distances := points[rows].pair_distances()).any():
        raise UnsupportedError("all samples have the same latent")
    merges = linkage(distances, "average")[:, :2].astype(int)
    chance = np.mean([_purity(merges, rng.permutation(labels)) for _ in range(SHUFFLES)])
    return Estimate(_purity(merges, labels), chance=chance, note=note)


def _purity(merges: np.ndarray, labels: np.ndarray) -> float:
    clusters = {sample: (Counter([label]), 1) for sample, label in enumerate(labels.tolist())}
    purity, pairs = 0.0, 0
    for joined, children in enumerate(merges.tolist(), len(labels)):
        (small, few), (large, many) = sorted(map(clusters.pop, children), key=lambda cluster: cluster[1])
        for label, count in small.items():
            met = count * large[label]
            large[label] += count
            purity, pairs = purity + met * large[label] / (few + many), pairs + met
        clusters[joined] = large, few + many
    return purity / pairs
