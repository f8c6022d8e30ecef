"""How the answers under each guarantee turned out."""

import numpy as np

from hastcw.graph.tree import ConceptTree
from hastcw.metrics.estimate import Estimate, UnsupportedError, mean_where, share


def by_guarantee(
    guaranteed: np.ndarray, guarantees: np.ndarray, labels: np.ndarray, tree: ConceptTree, *, outcome: str
) -> dict[str, Estimate | UnsupportedError]:
    """For each guarantee, the share of answers with an outcome. An empty answer asserts nothing false, so is true."""
    membership, estimates = tree.membership, {}
    is_class = np.isin(tree.ids, tree.classes) | (membership.labels[labels].sum(0) > 0)
    for guarantee, answers in zip(guarantees, guaranteed.T, strict=True):
        answered, true = membership.sizes[answers] > 0, membership.shared(answers, labels) == membership.sizes[answers]
        outcomes: dict[str, Estimate | UnsupportedError] = {
            "true": share(true),
            "answered": share(answered),
            "true_if_answered": mean_where(true, answered) if answered.any() else UnsupportedError("none is answered"),
            "class": share(answered & (membership.labels[answers] @ ~is_class == 0)),
            "no_answer": share(~answered),
        }
        estimates[f"{guarantee:g}"] = outcomes[outcome]
    return estimates
