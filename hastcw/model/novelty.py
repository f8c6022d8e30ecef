"""New kinds: how likely an input is of a class that the model lacks, and under which concept that class would hang."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from hastcw.labels.predictions import Predictions
from hastcw.model.familiarity import SIMILARITY, Blend

SHARE_OF_NEW = 0.2
"""Of the inputs, as the probabilities assume."""
NOVEL_ABOVE = 0.5
MOST_GROUPED = 5000
_POWER = 1 / 3
_FIRST_WEIGHT, _LEAST_WEIGHT = 0.5, 0.05
_STRANGER_WEIGHT = 2
"""Left-out classes are seldom far from all others, so they cannot show what that is worth."""


@dataclass(frozen=True, eq=False)
class Novelty:
    """A logistic regression on the signals, fitted on classes that were left out of training."""

    known: Blend
    bias: np.ndarray
    stranger: Blend
    """Grows as an input lies farther out than 99% of the held-out samples do."""
    sharpness: np.ndarray
    """() The power that calibrates the parents' probabilities."""
    radius: np.ndarray
    """() How far apart the samples of one new class usually lie."""

    @classmethod
    def fitted(cls, signals: np.ndarray, is_new: np.ndarray, classes: int, sharpness: float, radius: float) -> Self:
        """The fewer `classes` were left out, the more the weights stay alike."""
        from scipy.optimize import minimize

        unit = Blend.of(signals[~is_new], np.ones(3))
        usual = np.minimum(np.median(signals[~is_new], axis=0), unit.caps)
        values, signs = (np.minimum(signals, unit.caps) - usual) * unit.weights, np.where(is_new, 1, -1)
        shares = 10 * classes * np.where(is_new, SHARE_OF_NEW / is_new.sum(), (1 - SHARE_OF_NEW) / (~is_new).sum())

        def cost(parameters: np.ndarray) -> float:
            weights, bias = parameters[:3], parameters[3]
            losses = np.logaddexp(0, -signs * (bias - values @ weights))
            return shares @ losses + np.square(weights - _FIRST_WEIGHT).sum() / 2

        found = minimize(cost, [*[_FIRST_WEIGHT] * 3, -3], bounds=[*[(_LEAST_WEIGHT, None)] * 3, (None, None)]).x
        known, only = Blend(found[:3] * unit.weights, unit.caps), np.arange(3) == SIMILARITY
        floors = np.quantile(signals[~is_new], 0.01, axis=0, method="lower")
        stranger = Blend(_STRANGER_WEIGHT * unit.weights * only, floors)
        bias = found[3] + known(usual) + stranger(floors)
        return cls(known, np.array(bias), stranger, np.array(sharpness), np.array(radius))

    def probabilities(self, signals: np.ndarray) -> np.ndarray:
        """(N,)"""
        return np.exp(-np.logaddexp(0, self.known(signals) + self.stranger(signals) - self.bias))

    def groups(self, points: np.ndarray) -> np.ndarray:
        """(N,) By average linkage, numbered from 1 by their size. A point that resembles no other gets 0."""
        if len(points) < 2:
            return np.zeros(len(points), int)
        from scipy.cluster.hierarchy import fcluster, linkage

        clusters = fcluster(linkage(points, "average"), self.radius, "distance") - 1
        sizes = np.bincount(clusters)
        return np.where(sizes > 1, 1 + np.argsort(np.argsort(-sizes, kind="stable")), 0)[clusters]


def parent_probabilities(predictions: Predictions, sharpness: float | np.ndarray = 1) -> np.ndarray:
    """(N, concepts + 1) That a new class hangs right under each concept, or, in the column TOP, is a root.

    It resembles all its siblings, and not just one. So a parent's odds are its children's number, times a power mean
    of their probabilities.
    """
    tree, classes = predictions.tree, predictions.space.classes
    edges = np.array(sorted({(row, at) for row, some in enumerate(tree.relations.parents[classes]) for at in some}))
    rows, parents = edges.T
    children = csr_array((np.ones(len(rows)), (rows, parents % (len(tree) + 1))), shape=(len(classes), len(tree) + 1))
    counts = ((predictions.class_probabilities > 0) @ children).clip(1)
    roots = predictions.class_probabilities**_POWER
    shares = (counts * (roots @ children / counts) ** (1 / _POWER)) ** sharpness
    return shares / shares.sum(1, keepdims=True).clip(1e-300)
