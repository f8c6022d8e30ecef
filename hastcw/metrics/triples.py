"""Whether a sample is nearer its siblings' samples than its cousins', over all triples but without listing them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from hastcw.graph.tree import ConceptTree
from hastcw.metrics.centroids import Centroids
from hastcw.metrics.estimate import Estimate, UnsupportedError
from hastcw.metrics.points import TIE, Points
from hastcw.metrics.scores import Violation

EXACT_SAMPLES = 10_000
"""Up to this many samples, every triple counts."""
_BLOCK = 1 << 19  # distances held at once
_WIDE = 512  # dimensions
_BATCH = 32  # samples that meet the same sample of relatives
_VIOLATION_SAMPLES = 200  # of each of the three classes


def brother_cousin(
    points: Points, labels: np.ndarray, tree: ConceptTree, rng: np.random.Generator, most: int | None = None
) -> Estimate:
    """The share of (sample, brother's sample, cousin's sample) triples in which the brother is strictly the nearer.

    Each sample meets at most `most` brothers' and as many cousins' samples. The classes keep the weights that all their
    triples would give them, so the sampled metric is unbiased.
    """
    samples = len(labels)
    if most is None:
        # Beyond the exact size, each class gathers its relatives' coordinates, which takes longer the wider they are.
        slowness = -(-points.coordinates.shape[1] // _WIDE) if samples > EXACT_SAMPLES else 1
        most = max(EXACT_SAMPLES**2 // (samples * slowness), 100)
        (rng,) = rng.spawn(1)  # how much is drawn here depends on the tree, and the interval on accuracy must not
    # For each sample, the triples that it is part of in any role, and those of them that are right.
    right, triples = np.zeros(samples), np.zeros(samples)
    by_concept, note = defaultdict[int, float](float), ""
    for concept, anchors, brothers, cousins in _families(labels, tree):
        batches: Iterable[Sequence[np.ndarray]] = [(anchors, brothers, cousins)]
        if max(len(brothers), len(cousins)) > most:
            batches = _deal(anchors, brothers, cousins, most, rng)
            note = f"each sample against up to {most:,} of its siblings' samples and {most:,} of its cousins'"
        for roles in batches:
            weight = len(roles[0]) * len(brothers) * len(cousins)
            shares = _shares_right(points, *roles)
            for rows, share in zip(roles, shares, strict=True):
                right[rows] += share * weight / len(rows)
                triples[rows] += weight / len(rows)
            by_concept[concept] += float(shares[0].sum()) / len(anchors)
    if not by_concept:
        raise UnsupportedError("no class with samples has both a sibling and a cousin with samples")
    value = right.sum() / triples.sum()
    return Estimate(value, lambda: 3 * (right - value * triples) / triples.sum(), dict(by_concept), note=note)


def violations(points: Points, labels: np.ndarray, centroids: Centroids, rng: np.random.Generator) -> list[Violation]:
    """Each class whose nearest cousin is nearer than its farthest brother, by centroids and for most samples."""
    found, means = [], centroids.means
    for _, anchors, brothers, cousins in _families(centroids.classes, centroids.tree):
        near, far = (means[anchors].distances_to(means[others])[0] for others in (brothers, cousins))
        if far.min() < near.max():
            three = centroids.classes[[anchors[0], brothers[near.argmax()], cousins[far.argmin()]]]
            roles = (rng.permutation(np.flatnonzero(labels == member))[:_VIOLATION_SAMPLES] for member in three)
            if (share := 1 - float(_shares_right(points, *roles)[0].mean())) > 0.5:
                concept, brother, cousin = (centroids.tree.class_names[member] for member in three)
                found.append(Violation(concept, brother, cousin, share))
    return sorted(found, key=lambda violation: -violation.share)


def _families(labels: np.ndarray, tree: ConceptTree) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
    """Each class that has both a sibling and a cousin, with its rows, its siblings' and its cousins'."""
    classes, counts = np.unique(labels, return_counts=True)
    order = np.argsort(labels, kind="stable")
    for concept in classes[classes < len(tree)]:
        brothers, cousins = tree.relations.are_brothers(concept, classes), tree.relations.are_cousins(concept, classes)
        if brothers.any() and cousins.any():
            anchors, near, far = (order[some.repeat(counts)] for some in (classes == concept, brothers, cousins))
            yield int(concept), anchors, near, far


def _deal(
    anchors: np.ndarray, brothers: np.ndarray, cousins: np.ndarray, most: int, rng: np.random.Generator
) -> Iterable[Sequence[np.ndarray]]:
    """Small groups of a class's samples, each with the next `most` of the shuffled brothers and cousins.

    Dealing in turn uses every relative about equally often, which leaves far less error than independent draws.
    """
    groups = np.array_split(rng.permutation(anchors), -(-len(anchors) // _BATCH))
    dealt = (np.resize(rng.permutation(rows), (len(groups), min(most, len(rows)))) for rows in (brothers, cousins))
    return zip(groups, *dealt, strict=True)


def _shares_right(points: Points, anchors: np.ndarray, brothers: np.ndarray, cousins: np.ndarray) -> list[np.ndarray]:
    """For each sample in each of the three roles, the share of its triples that are right.

    With an anchor's distances sorted, a brother is right against the cousins after it, and a cousin against the
    brothers before it.
    """
    others = np.concatenate([brothers, cousins])
    is_brother = np.arange(len(others)) < len(brothers)
    coordinates, norms = points.coordinates[others], points.norms[others]
    by_anchor, by_other = [], np.zeros(len(others))
    for block in np.array_split(anchors, 1 + len(anchors) * len(others) // _BLOCK):
        # Squared, less the anchor's norm, which changes no order.
        distances = norms - 2 * (points.coordinates[block] @ coordinates.T)
        # A tie goes to the cousin.
        distances[:, is_brother] += TIE * (norms[is_brother] + points.norms[block, None]) + 1e-300
        order = distances.argsort(1)
        brother_here = is_brother[order]
        brothers_so_far = brother_here.cumsum(1)
        cousins_after = len(cousins) - (np.arange(1, len(others) + 1) - brothers_so_far)
        right = np.where(brother_here, cousins_after, brothers_so_far)
        by_anchor.append(right.sum(1) / 2)
        by_other += np.bincount(order.ravel(), right.ravel(), len(others))
    return [
        np.concatenate(by_anchor) / (len(brothers) * len(cousins)),
        by_other[is_brother] / (len(anchors) * len(cousins)),
        by_other[~is_brother] / (len(anchors) * len(brothers)),
    ]
