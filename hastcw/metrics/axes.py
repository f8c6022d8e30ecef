"""Whether each named axis stands for its concept, and for nothing else."""

import numpy as np

from hastcw.graph.relations import TOP
from hastcw.graph.tree import ConceptTree
from hastcw.metrics.estimate import Estimate, UnsupportedError
from hastcw.metrics.points import Points


def axis_auc(
    z: np.ndarray, labels: np.ndarray, axes: np.ndarray, tree: ConceptTree, *, among_brothers: bool = False
) -> Estimate:
    """The mean over axes of the area under the ROC curve, for the concept's samples against all the others.

    Among brothers, the others are the rest of the parents' samples. An axis that lacks either kind is left out.
    """
    under = tree.membership.matrix[labels].tocsc()
    rows = [*np.split(under.indices, under.indptr[1:-1]), np.arange(len(labels))]  # by concept, and last the top's
    aucs, influence = [], np.zeros(len(labels))
    for column in np.flatnonzero(axes != TOP):
        concept, outside = int(axes[column]), np.zeros(len(labels), bool)
        for parent in tree.relations.parents[concept] if among_brothers else [TOP]:
            outside[rows[parent]] = True
        outside[rows[concept]] = False
        members, others = rows[concept], np.flatnonzero(outside)
        if len(members) and len(others):
            members = members[z[members, column].argsort()]
            beats, beaten = _wins(z[members, column], z[others, column])
            auc = float(beats.mean())
            influence[members] += (beats - auc) / len(members)
            influence[others] += (beaten - auc) / len(others)
            aucs.append((concept, auc))
    if not aucs:
        rivals = "its siblings'" if among_brothers else "other"
        raise UnsupportedError(f"no axis has both its concept's samples and {rivals} samples")
    return Estimate(np.mean([auc for _, auc in aucs]), lambda: influence / len(aucs), dict(aucs))


def axis_correlation(points: Points, axes: np.ndarray) -> Estimate:
    """The mean absolute correlation, over pairs of the named axes that are not constant."""
    varying = np.flatnonzero(np.ptp(points.coordinates[:, : len(axes)], axis=0))
    if len(varying) < 2:
        raise UnsupportedError("fewer than two concept axes vary")
    columns = np.take(points.coordinates, varying, axis=1)
    columns -= columns.mean(0)
    columns /= np.ptp(columns, axis=0)  # so that no square underflows
    columns /= np.sqrt(np.einsum("ij,ij->j", columns, columns))
    return Estimate((np.abs(columns.T @ columns).sum() - len(varying)) / (len(varying) * (len(varying) - 1)))


def _wins(members: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of the sorted `members`, the share of others below it; for each other, the share of `members` above it.

    A tie counts half. The others, which are most of the samples, need no sorting.
    """
    left, right = members.searchsorted(others, "left"), members.searchsorted(others, "right")
    below = np.bincount(np.concatenate([left, right]), minlength=len(members)).cumsum()[: len(members)]
    return below / (2 * len(others)), 1 - (left + right) / (2 * len(members))
