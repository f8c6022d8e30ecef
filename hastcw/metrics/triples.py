"""Whether an image is nearer its brothers' images than its cousins', over all triples but without listing them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from scipy.spatial.distance import cdist

from hastcw.graph.spans import Spans
from hastcw.metrics.centroids import Centroids
from hastcw.metrics.estimate import Estimate, UnsupportedError
from hastcw.metrics.inputs import TIE, Inputs
from hastcw.metrics.scores import Violation

EXACT_IMAGES = 10_000
"""Up to this many images, every triple counts."""
_BLOCK = 1 << 19  # distances held at once
_HAND = 32  # images that meet the same sample of relatives
_VIOLATION_IMAGES = 200  # of each of the three classes


class _ByClass:
    """Rows sorted by their label's position, so that a class, its brothers and its cousins are slices."""

    def __init__(self, labels: np.ndarray) -> None:
        self._order = np.argsort(labels, kind="stable")
        self._sorted = labels[self._order]

    def of(self, concept: int) -> np.ndarray:
        return self._order[slice(*self._sorted.searchsorted([concept, concept + 1]))]

    def family(self, concept: int, relations: Spans[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows of the concept, of its brothers and of its cousins. Each span lies inside the next."""
        brothers, cousins = relations.brothers[concept], relations.cousins[concept]
        cuts = self._sorted.searchsorted([cousins[0], brothers[0], concept, concept + 1, brothers[1], cousins[1]])
        parts = [self._order[start:stop] for start, stop in pairwise(cuts)]
        return parts[2], np.concatenate([parts[1], parts[3]]), np.concatenate([parts[0], parts[4]])


def brother_cousin(inputs: Inputs, rng: np.random.Generator, *, most: int | None = None) -> Estimate:
    """The share of (image, brother's image, cousin's image) triples in which the brother is strictly the nearer.

    Each image meets at most `most` brothers' and as many cousins' images. The classes keep the weights that all their
    triples would give them, so the sampled figure is unbiased.
    """
    relations, images = inputs.tree.spans, len(inputs.labels)
    most = most or max(EXACT_IMAGES**2 // images, 100)
    by_class = _ByClass(inputs.labels)
    # For each image, the triples that it is part of in any role, and those of them that are right.
    right, triples = np.zeros(images), np.zeros(images)
    by_concept, note = defaultdict[int, float](float), ""
    for concept in np.unique(inputs.labels).tolist():
        own, brothers, cousins = by_class.family(concept, relations)
        if not (len(brothers) and len(cousins)):
            continue
        hands: Iterable[Sequence[np.ndarray]] = [(own, brothers, cousins)]
        if max(len(brothers), len(cousins)) > most:
            hands = _deal(own, brothers, cousins, most, rng)
            note = f"each image against up to {most:,} of its brothers' images and {most:,} of its cousins'"
        for roles in hands:
            weight = len(roles[0]) * len(brothers) * len(cousins)
            shares = _shares_right(inputs.points, *roles)
            for rows, share in zip(roles, shares, strict=True):
                right[rows] += share * weight / len(rows)
                triples[rows] += weight / len(rows)
            by_concept[concept] += float(shares[0].sum()) / len(own)
    if not by_concept:
        raise UnsupportedError("no class with images has both a brother and a cousin with images")
    value = right.sum() / triples.sum()
    return Estimate(value, 3 * (right - value * triples) / triples.sum(), dict(by_concept), note=note)


def violations(inputs: Inputs, centroids: Centroids, rng: np.random.Generator) -> list[Violation]:
    """Each class whose nearest cousin is nearer than its farthest brother, by centroids and for most images."""
    relations, names = inputs.tree.spans, inputs.names
    images, classes = _ByClass(inputs.labels), _ByClass(centroids.classes)
    found = []
    for concept in centroids.classes:
        own, brothers, cousins = classes.family(concept, relations)
        if len(brothers) and len(cousins):
            near, far = (cdist(centroids.means[own], centroids.means[others])[0] for others in (brothers, cousins))
            if far.min() < near.max():
                three = centroids.classes[[own[0], brothers[near.argmax()], cousins[far.argmin()]]]
                roles = (rng.permutation(images.of(member))[:_VIOLATION_IMAGES] for member in three)
                share = 1 - float(_shares_right(inputs.points, *roles)[0].mean())
                if share > 0.5:
                    found.append(Violation(names[three[0]], names[three[1]], names[three[2]], share))
    return sorted(found, key=lambda violation: -violation.share)


def _deal(
    own: np.ndarray, brothers: np.ndarray, cousins: np.ndarray, most: int, rng: np.random.Generator
) -> Iterable[Sequence[np.ndarray]]:
    """Small groups of a class's images, each with the next `most` of the shuffled brothers and cousins.

    Dealing in turn uses every relative about equally often, which leaves far less error than independent draws.
    """
    groups = np.array_split(rng.permutation(own), -(-len(own) // _HAND))
    dealt = (np.resize(rng.permutation(rows), (len(groups), min(most, len(rows)))) for rows in (brothers, cousins))
    return zip(groups, *dealt, strict=True)


def _shares_right(points: np.ndarray, own: np.ndarray, brothers: np.ndarray, cousins: np.ndarray) -> list[np.ndarray]:
    """For each image in each of the three roles, the share of its triples that are right.

    With an anchor's distances sorted, a brother is right against the cousins after it, and a cousin against the
    brothers before it.
    """
    others = points[np.concatenate([brothers, cousins])]
    is_brother = np.arange(len(others)) < len(brothers)
    norms = np.einsum("ij,ij->i", others, others)
    by_anchor, by_other = [], np.zeros(len(others))
    for block in np.array_split(own, 1 + len(own) * len(others) // _BLOCK):
        anchors = points[block]
        distances = norms - 2 * anchors @ others.T  # squared, less the anchor's norm, which changes no order
        # A tie goes to the cousin.
        distances[:, is_brother] += TIE * (norms[is_brother] + (anchors**2).sum(1, keepdims=True)) + 1e-300
        order = distances.argsort(1)
        brother_here = is_brother[order]
        brothers_so_far = brother_here.cumsum(1)
        cousins_after = len(cousins) - (np.arange(1, len(others) + 1) - brothers_so_far)
        right = np.where(brother_here, cousins_after, brothers_so_far)
        by_anchor.append(right.sum(1) / 2)
        by_other += np.bincount(order.ravel(), right.ravel(), len(others))
    return [
        np.concatenate(by_anchor) / (len(brothers) * len(cousins)),
        by_other[is_brother] / (len(own) * len(cousins)),
        by_other[~is_brother] / (len(own) * len(brothers)),
    ]
