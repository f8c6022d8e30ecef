"""Decisions that use the tree. Each takes probabilities of shape (images, len(tree.classes)), in that order."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from hastcw.errors import HastcwError
from hastcw.graph.relations import TOP
from hastcw.graph.tree import ConceptTree
from hastcw.metrics.inputs import as_array

_ROUNDING = 1e-6  # of a sum of float32 probabilities


def concept_probabilities(probabilities: Any, tree: ConceptTree) -> np.ndarray:
    """(images, len(tree)) The probability that the image's class is the concept or lies below it."""
    probabilities = as_array(probabilities)
    if probabilities.ndim != 2 or probabilities.shape[1] != len(tree.classes):
        raise HastcwError(
            f"The probabilities have shape {probabilities.shape}. Give a row for each image and "
            f"a column for each of the {len(tree.classes)} concepts in tree.classes."
        )
    return np.minimum(probabilities @ _classes_under(tree), 1)


def check_confidence(confidence: float) -> None:
    if not 0 < confidence <= 1:
        raise HastcwError(f"The confidence is {confidence}. Give a probability above 0 and at most 1, such as 0.9.")


def deepest_sure(probabilities: Any, tree: ConceptTree, confidence: float) -> np.ndarray:
    """(images,) The position of the deepest concept that is at least so probable, or TOP if none is.

    Above a half, such concepts lie on one path. Below it, the likeliest of the deepest is chosen.
    """
    check_confidence(confidence)
    mass = concept_probabilities(probabilities, tree)
    sure = mass >= confidence * (1 - _ROUNDING)
    deepest = np.where(sure, tree.membership.depth + mass / 2, 0).argmax(1)
    return np.where(sure.any(1), deepest, TOP)


def least_cost(probabilities: Any, tree: ConceptTree) -> np.ndarray:
    """(images,) The position of the class with the least expected mistake severity; of equals, the likeliest.

    Each step down towards a class saves the height that it loses, if the true class is down there too. The class's own
    height is saved as well if it is the true one. So no table of classes × classes is needed.
    """
    height, classes = tree.membership.height, tree.positions(tree.classes)
    steps = height[tree.relations.parent] - height[:-1]
    saved = (concept_probabilities(probabilities, tree) * steps) @ _classes_under(tree).T
    saved += as_array(probabilities) * height[classes]
    cheapest = saved >= saved.max(1, keepdims=True) - _ROUNDING
    return classes[np.where(cheapest, as_array(probabilities), -1).argmax(1)]


def _classes_under(tree: ConceptTree) -> csr_array:
    return tree.membership.matrix[tree.positions(tree.classes)].astype(float)
