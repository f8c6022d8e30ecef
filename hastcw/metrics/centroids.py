"""Metrics of the classes' mean latents: CPCC, distortion, and parent against uncle."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

from hastcw.graph.relations import TOP
from hastcw.graph.tree import ConceptTree
from hastcw.metrics.estimate import Estimate, UnsupportedError
from hastcw.metrics.points import Points

MOST_CLASSES = 3000
"""Beyond this many classes, the pairs come from a sample of them."""
_ROUNDING = 1e-10  # relative, of a distance between means


@dataclass(frozen=True)
class Centroids:
    """The mean latent of each of the k classes that have samples."""

    tree: ConceptTree
    classes: np.ndarray
    """(k,) Their positions."""
    counts: np.ndarray
    """(k,) Their samples."""
    means: Points
    """(k, d)"""
    paired: np.ndarray
    """The indices of the classes that are compared in pairs: all, up to MOST_CLASSES."""
    distances: np.ndarray
    """Between each pair of those, in the order of `pdist`."""

    @classmethod
    def of(cls, points: Points, labels: np.ndarray, tree: ConceptTree, rng: np.random.Generator) -> Centroids:
        classes, which, counts = np.unique(labels, return_inverse=True, return_counts=True)
        sums = csr_array((np.ones(len(which)), (which, np.arange(len(which))))) @ points.coordinates
        means = Points(sums / counts[:, None])
        paired = np.sort(rng.permutation(len(classes))[:MOST_CLASSES])
        return cls(tree, classes, counts, means, paired, means[paired].pair_distances())

    @cached_property
    def path_lengths(self) -> np.ndarray:
        """The tree's counterpart of `distances`."""
        return squareform(self.tree.membership.distances(self.classes[self.paired]), checks=False)

    @property
    def note(self) -> str:
        sampled = len(self.paired) < len(self.classes)
        return f"pairs of {len(self.paired):,} of the {len(self.classes):,} classes" if sampled else ""


def cpcc(centroids: Centroids, points: Points, labels: np.ndarray, groups: np.ndarray | None = None) -> Estimate:
    """Pearson's correlation, over pairs of classes, of the distance between centroids with the path length."""
    if len(centroids.classes) < 3:
        raise UnsupportedError("fewer than three classes have samples")
    if not _varies(centroids.path_lengths):
        raise UnsupportedError("all classes are equally far apart in the tree")
    if not _varies(centroids.distances):
        raise UnsupportedError("all classes are equally far apart in the latents")
    value = np.corrcoef(centroids.distances, centroids.path_lengths)[0, 1]
    return Estimate(value, partial(_cpcc_influence, centroids, points, labels, groups), note=centroids.note)


def cpcc_before_gain(centroids: Centroids, points: Points, labels: np.ndarray, gain: np.ndarray) -> Estimate:
    means = Points(centroids.means.coordinates / gain)
    return cpcc(replace(centroids, means=means, distances=means[centroids.paired].pair_distances()), points, labels)


def _cpcc_influence(centroids: Centroids, points: Points, labels: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """(samples,) CPCC's gradient at the sample's centroid, times the sample's pull on that centroid."""
    draws = labels if groups is None else np.unique([labels, groups], axis=1)[0]
    # A single draw hides how far the centroid might have fallen from there.
    if (np.bincount(draws)[centroids.classes] == 1).mean() > 0.1:
        raise UnsupportedError(f"too many classes have one {'sample' if groups is None else 'group'}")
    latent, tree = (values - values.mean() for values in (centroids.distances, centroids.path_lengths))
    slope = (tree - latent * (latent @ tree) / (latent @ latent)) / np.sqrt((latent @ latent) * (tree @ tree))
    pull = squareform(np.divide(slope, centroids.distances, out=np.zeros_like(slope), where=centroids.distances > 0))
    means = centroids.means.coordinates[centroids.paired]
    gradients = pull.sum(1, keepdims=True) * means - pull @ means
    influence = np.zeros(len(labels))
    for concept, mean, gradient in zip(centroids.classes[centroids.paired], means, gradients, strict=True):
        rows = np.flatnonzero(labels == concept)
        influence[rows] = (points.coordinates[rows] - mean) @ gradient / len(rows)
    return influence


def cpcc_by_class(centroids: Centroids) -> dict[int, float]:
    """The correlation over the pairs that hold the class."""
    rows = zip(squareform(centroids.distances), squareform(centroids.path_lengths), strict=True)
    correlations = {}
    for index, row in enumerate(rows):
        latent, tree = np.delete(row, index, axis=1)
        if _varies(latent) and _varies(tree):
            correlations[centroids.classes[centroids.paired[index]]] = float(np.corrcoef(latent, tree)[0, 1])
    return correlations


def nearest_classes(centroids: Centroids) -> dict[int, str]:
    """The name of the class whose centroid is nearest each class's, if all pairs were compared."""
    if centroids.note or not centroids.distances.any():
        return {}
    distances = squareform(centroids.distances)
    np.fill_diagonal(distances, np.inf)
    pairs = zip(centroids.classes, centroids.classes[distances.argmin(1)], strict=True)
    return {concept: centroids.tree.class_names[other] for concept, other in pairs}


def distortion(centroids: Centroids) -> Estimate:
    """The mean over pairs of |s·distance − path length| / path length, at the scale s that makes it least."""
    if len(centroids.classes) < 3:
        raise UnsupportedError("fewer than three classes have samples")
    if not centroids.distances.any():
        raise UnsupportedError("all classes have the same centroid")
    # Σ |s·r − 1| = Σ r·|s − 1/r| is least at the median of 1/r, weighted by r.
    ratios = np.sort(centroids.distances / centroids.path_lengths)
    median = ratios[np.searchsorted(ratios.cumsum(), ratios.sum() / 2)]
    return Estimate(np.abs(ratios / median - 1).mean(), note=centroids.note)


def parent_uncle(centroids: Centroids) -> Estimate:
    """The share of (concept, uncle) pairs in which the concept is nearer the centroid of its parent's other samples."""
    relations, membership = centroids.tree.relations, centroids.tree.membership
    under = membership.matrix[centroids.classes].T.multiply(centroids.counts).tocsr()
    counts = under.sum(1)
    means = under @ centroids.means.coordinates
    means /= np.maximum(counts, 1)[:, None]
    present, right, pairs = np.flatnonzero(counts), np.zeros(len(counts)), np.zeros(len(counts))
    edges = {(child, parent) for child in present for parent in relations.parents[child] if parent != TOP}
    by_uncles = defaultdict(list)  # the parents that have the same parents have the same brothers
    for child, parent in sorted(edges):
        if counts[child] < counts[parent]:
            by_uncles[frozenset(relations.parents[parent])].append((child, parent))
    for group in by_uncles.values():
        children, parents = np.array(group).T
        elders = present[relations.are_brothers(present, parents[0]) | (present == parents[0])]
        distances = Points(means[children]).distances_to(Points(means[elders]))
        # The centroid of the parent's other samples lies on the line from the child's through the parent's.
        stretch = counts[parents] / (counts[parents] - counts[children])
        to_rest = stretch * distances[np.arange(len(group)), elders.searchsorted(parents)]
        are_uncles = membership.matrix[children][:, elders].toarray() == 0
        np.add.at(right, children, (are_uncles & (to_rest[:, None] * (1 + _ROUNDING) < distances)).sum(1))
        np.add.at(pairs, children, are_uncles.sum(1))
    if not pairs.any():
        raise UnsupportedError("no concept with samples has both a sibling and an uncle with samples")
    by_concept = {at: float(right[at] / pairs[at]) for at in np.flatnonzero(pairs).tolist()}
    return Estimate(right.sum() / pairs.sum(), by_concept=by_concept)


def _varies(distances: np.ndarray) -> bool:
    return len(distances) > 1 and np.ptp(distances) > _ROUNDING * distances.max()
