"""Figures of the classes' mean latents: CPCC, distortion, and parent against uncle."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist, pdist, squareform

from hastcw.graph.spans import TOP, Spans
from hastcw.metrics.ancestry import membership, path_length
from hastcw.metrics.estimate import Estimate, UnsupportedError
from hastcw.metrics.inputs import Inputs

MOST_CLASSES = 3000
"""Beyond this many classes, the pairs come from a sample of them."""
_ROUNDING = 1e-10  # relative, of a distance between means


@dataclass(frozen=True)
class Centroids:
    """The mean latent of each of the k classes that have images."""

    relations: Spans[np.ndarray]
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
    def of(cls, inputs: Inputs, rng: np.random.Generator) -> Centroids:
        classes, which, counts = np.unique(inputs.labels, return_inverse=True, return_counts=True)
        means = csr_array((np.ones(len(which)), (which, np.arange(len(which))))) @ inputs.points / counts[:, None]
        paired = np.sort(rng.permutation(len(classes))[:MOST_CLASSES])
        return cls(inputs.tree.spans, classes, counts, means, paired, pdist(means[paired]))

    def relabelled(self, moved: np.ndarray) -> Centroids:
        return replace(self, classes=moved[self.classes])

    @cached_property
    def path_lengths(self) -> np.ndarray:
        """The tree's counterpart of `distances`."""
        first, second = np.triu_indices(len(self.paired), 1)
        classes = self.classes[self.paired]
        return path_length(classes[first], classes[second], self.relations)

    @property
    def note(self) -> str:
        sampled = len(self.paired) < len(self.classes)
        return f"pairs of {len(self.paired):,} of the {len(self.classes):,} classes" if sampled else ""


def cpcc(centroids: Centroids) -> Estimate:
    """Pearson's correlation, over pairs of classes, of the distance between centroids with the path length."""
    if len(centroids.classes) < 3:
        raise UnsupportedError("fewer than three classes have images")
    if not _varies(centroids.path_lengths):
        raise UnsupportedError("all classes are equally far apart in the tree")
    if not _varies(centroids.distances):
        raise UnsupportedError("all classes are equally far apart in the latents")
    return Estimate(np.corrcoef(centroids.distances, centroids.path_lengths)[0, 1], note=centroids.note)


def cpcc_before_gain(centroids: Centroids, gain: np.ndarray | None) -> Estimate:
    if gain is None:
        raise UnsupportedError("the latents have no `gain`")
    means = centroids.means / gain
    return cpcc(replace(centroids, means=means, distances=pdist(means[centroids.paired])))


def cpcc_influence(centroids: Centroids, inputs: Inputs) -> np.ndarray:
    """(images,) CPCC's gradient at the image's centroid, times the image's pull on that centroid."""
    latent, tree = (values - values.mean() for values in (centroids.distances, centroids.path_lengths))
    slope = (tree - latent * (latent @ tree) / (latent @ latent)) / np.sqrt((latent @ latent) * (tree @ tree))
    pull = squareform(np.divide(slope, centroids.distances, out=np.zeros_like(slope), where=centroids.distances > 0))
    means = centroids.means[centroids.paired]
    gradients = pull.sum(1, keepdims=True) * means - pull @ means
    influence = np.zeros(len(inputs.labels))
    for concept, mean, gradient in zip(centroids.classes[centroids.paired], means, gradients, strict=True):
        rows = np.flatnonzero(inputs.labels == concept)
        influence[rows] = (inputs.points[rows] - mean) @ gradient / len(rows)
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
    relations = centroids.relations
    under = membership(centroids.classes, relations).T.tocsr()
    present = np.flatnonzero(np.diff(under.indptr))
    counts = under[present] @ centroids.counts
    sums = under[present] @ (centroids.means * centroids.counts[:, None])
    means = sums / counts[:, None]

    right = total = 0
    by_concept: dict[int, float] = {}
    for parent in np.setdiff1d(relations.parent[present], TOP):
        index = np.searchsorted(present, parent)
        children = np.arange(*np.searchsorted(present, relations.children[parent]))
        children = children[counts[children] < counts[index]]
        uncles = np.arange(*np.searchsorted(present, relations.brothers[parent]))
        uncles = uncles[uncles != index]
        if len(children) and len(uncles):
            rest = (sums[index] - sums[children]) / (counts[index] - counts[children])[:, None]
            to_parent = np.linalg.norm(means[children] - rest, axis=1, keepdims=True)
            nearer = to_parent * (1 + _ROUNDING) < cdist(means[children], means[uncles])
            right, total = right + nearer.sum(), total + nearer.size
            by_concept.update(zip(present[children].tolist(), nearer.mean(1).tolist(), strict=True))
    if not total:
        raise UnsupportedError("no concept with images has both a brother and an uncle with images")
    return Estimate(right / total, by_concept=by_concept)


def _varies(distances: np.ndarray) -> bool:
    return len(distances) > 1 and np.ptp(distances) > _ROUNDING * distances.max()
