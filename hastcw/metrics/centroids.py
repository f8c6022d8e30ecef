"""Figures of the classes' mean latents: CPCC, distortion, and parent against uncle."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist, pdist, squareform

from hastcw.graph.relations import TOP
from hastcw.graph.tree import ConceptTree
from hastcw.metrics.estimate import Estimate, UnsupportedError

MOST_CLASSES = 3000
"""Beyond this many classes, the pairs come from a sample of them."""
_ROUNDING = 1e-10  # relative, of a distance between means


def unit_sized(z: np.ndarray) -> np.ndarray:
    """`z` in float64, moved and scaled to about unit size, so that distances from dot products are accurate.

    The origin is made of z's own values and the scale is a power of two, so equal distances stay equal.
    """
    points = z.astype(np.float64)
    points -= np.quantile(points[:: 1 + len(points) // 100], 0.5, axis=0, method="lower")
    return np.ldexp(points, -np.frexp(max(points.max(), -points.min()))[1], out=points)


@dataclass(frozen=True)
class Centroids:
    """The mean latent of each of the k classes that have images."""

    tree: ConceptTree
    classes: np.ndarray
    """(k,) Their positions."""
    counts: np.ndarray
    """(k,) Their images."""
    means: np.ndarray
    """(k, d)"""
    paired: np.ndarray
    """The indices of the classes that are compared in pairs: all, up to MOST_CLASSES."""
    distances: np.ndarray
    """Between each pair of those, in the order of `pdist`."""

    @classmethod
    def of(cls, points: np.ndarray, labels: np.ndarray, tree: ConceptTree, rng: np.random.Generator) -> Centroids:
        classes, which, counts = np.unique(labels, return_inverse=True, return_counts=True)
        means = csr_array((np.ones(len(which)), (which, np.arange(len(which))))) @ points / counts[:, None]
        paired = np.sort(rng.permutation(len(classes))[:MOST_CLASSES])
        return cls(tree, classes, counts, means, paired, pdist(means[paired]))

    @cached_property
    def path_lengths(self) -> np.ndarray:
        """The tree's counterpart of `distances`."""
        return squareform(self.tree.membership.distances(self.classes[self.paired]), checks=False)

    @property
    def note(self) -> str:
        sampled = len(self.paired) < len(self.classes)
        return f"pairs of {len(self.paired):,} of the {len(self.classes):,} classes" if sampled else ""


def cpcc(centroids: Centroids, points: np.ndarray, labels: np.ndarray) -> Estimate:
    """Pearson's correlation, over pairs of classes, of the distance between centroids with the path length."""
    if len(centroids.classes) < 3:
        raise UnsupportedError("fewer than three classes have images")
    if not _varies(centroids.path_lengths):
        raise UnsupportedError("all classes are equally far apart in the tree")
    if not _varies(centroids.distances):
        raise UnsupportedError("all classes are equally far apart in the latents")
    value = np.corrcoef(centroids.distances, centroids.path_lengths)[0, 1]
    return Estimate(value, partial(_cpcc_influence, centroids, points, labels), note=centroids.note)


def cpcc_before_gain(centroids: Centroids, points: np.ndarray, labels: np.ndarray, gain: np.ndarray) -> Estimate:
    means = centroids.means / gain
    return cpcc(replace(centroids, means=means, distances=pdist(means[centroids.paired])), points, labels)


def _cpcc_influence(centroids: Centroids, points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(images,) CPCC's gradient at the image's centroid, times the image's pull on that centroid."""
    if (centroids.counts == 1).mean() > 0.1:  # one image hides how far its centroid might have fallen from there
        raise UnsupportedError("too many classes have one image")
    latent, tree = (values - values.mean() for values in (centroids.distances, centroids.path_lengths))
    slope = (tree - latent * (latent @ tree) / (latent @ latent)) / np.sqrt((latent @ latent) * (tree @ tree))
    pull = squareform(np.divide(slope, centroids.distances, out=np.zeros_like(slope), where=centroids.distances > 0))
    means = centroids.means[centroids.paired]
    gradients = pull.sum(1, keepdims=True) * means - pull @ means
    influence = np.zeros(len(labels))
    for concept, mean, gradient in zip(centroids.classes[centroids.paired], means, gradients, strict=True):
        rows = np.flatnonzero(labels == concept)
        influence[rows] = (points[rows] - mean) @ gradient / len(rows)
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
        raise UnsupportedError("fewer than three classes have images")
    if not centroids.distances.any():
        raise UnsupportedError("all classes have the same centroid")
    # Σ |s·r − 1| = Σ r·|s − 1/r| is least at the median of 1/r, weighted by r.
    ratios = np.sort(centroids.distances / centroids.path_lengths)
    median = ratios[np.searchsorted(ratios.cumsum(), ratios.sum() / 2)]
    return Estimate(np.abs(ratios / median - 1).mean(), note=centroids.note)


def parent_uncle(centroids: Centroids) -> Estimate:
    """The share of (concept, uncle) pairs in which the concept is nearer the centroid of its parent's other images."""
    relations, membership = centroids.tree.relations, centroids.tree.membership
    under = membership.matrix[centroids.classes].T.tocsr().multiply(centroids.counts).tocsr()
    counts, sums = under.sum(1), under @ centroids.means
    present, right, pairs = np.flatnonzero(counts), np.zeros(len(counts)), np.zeros(len(counts))
    for parent in np.setdiff1d(relations.parents[present], TOP):
        children = present[relations.are_children(present, parent) & (counts[present] < counts[parent])]
        uncles = present[relations.are_brothers(present, parent)]
        if len(children) and len(uncles):
            means, uncle_means = (sums[some] / counts[some, None] for some in (children, uncles))
            rest = (sums[parent] - sums[children]) / (counts[parent] - counts[children])[:, None]
            nearer = np.linalg.norm(means - rest, axis=1, keepdims=True) * (1 + _ROUNDING) < cdist(means, uncle_means)
            apart = membership.matrix[children].toarray()[:, uncles] == 0  # an uncle may be an ancestor too
            right[children] += (nearer & apart).sum(1)
            pairs[children] += apart.sum(1)
    if not pairs.any():
        raise UnsupportedError("no concept with images has both a brother and an uncle with images")
    by_concept = {at: float(right[at] / pairs[at]) for at in np.flatnonzero(pairs).tolist()}
    return Estimate(right.sum() / pairs.sum(), by_concept=by_concept)


def _varies(distances: np.ndarray) -> bool:
    return len(distances) > 1 and np.ptp(distances) > _ROUNDING * distances.max()
