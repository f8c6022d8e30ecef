"""Whether the model knows its limits: how its guarantees hold, and how often it finds a sample unfamiliar."""

from collections.abc import Callable

import numpy as np

from hastcw.graph.tree import ConceptTree
from hastcw.metrics.estimate import Estimate, share


def by_guarantee(
    guaranteed: np.ndarray,
    guarantees: np.ndarray,
    labels: np.ndarray,
    tree: ConceptTree,
    *,
    holds: Callable[[np.ndarray, np.ndarray, ConceptTree], np.ndarray],
) -> dict[str, Estimate]:
    """For each guarantee, the share of its answers for which something holds."""
    return {f"{p:g}": share(holds(answers, labels, tree)) for p, answers in zip(guarantees, guaranteed.T, strict=True)}


def is_true(answers: np.ndarray, labels: np.ndarray, tree: ConceptTree) -> np.ndarray:
    """Whether the sample falls under all the answer's concepts, as it does if there are none."""
    return tree.membership.shared(answers, labels) == tree.membership.sizes[answers]


def names_a_class(answers: np.ndarray, labels: np.ndarray, tree: ConceptTree) -> np.ndarray:
    """Whether the answer names something, and only concepts that samples are labelled with."""
    is_class = np.isin(tree.ids, tree.classes) | (tree.membership.labels[labels].sum(0) > 0)
    return ~is_empty(answers, labels, tree) & (tree.membership.labels[answers] @ ~is_class == 0)


def is_empty(answers: np.ndarray, _: np.ndarray, tree: ConceptTree) -> np.ndarray:
    return tree.membership.sizes[answers] == 0


def share_unfamiliar(unfamiliar: np.ndarray) -> Estimate:
    return share(unfamiliar != 0)


def median_familiarity(familiarity: np.ndarray) -> Estimate:
    return Estimate(np.median(familiarity))
