"""Whether each named axis stands for its concept, and for nothing else."""

import numpy as np

from hastcw.graph.relations import TOP
from hastcw.metrics.estimate import Estimate, UnsupportedError
from hastcw.metrics.inputs import Inputs


def axis_auc(inputs: Inputs, *, among_brothers: bool = False) -> Estimate:
    """The mean over axes of the area under the ROC curve, for the concept's images against all the others.

    Among brothers, the others are the rest of the parent's images. An axis that lacks either kind is left out.
    """
    relations, labels = inputs.tree.spans, inputs.labels
    aucs, influence = [], np.zeros(len(labels))
    for column, concept in enumerate(_axes(inputs).tolist()):
        if concept == TOP:
            continue
        inside = relations.is_under(labels, concept)
        outside, parent = ~inside, relations.parent[concept]
        if among_brothers and parent != TOP:
            outside &= relations.is_under(labels, parent)
        if inside.any() and outside.any():
            own, others = (_in_order(np.flatnonzero(mask), inputs.z[:, column]) for mask in (inside, outside))
            beats, beaten = _shares_below(own[1], others[1]), 1 - _shares_below(others[1], own[1])
            auc = float(beats.mean())
            influence[own[0]] += (beats - auc) / len(beats)
            influence[others[0]] += (beaten - auc) / len(beaten)
            aucs.append((concept, auc))
    if not aucs:
        rivals = "its brothers'" if among_brothers else "other"
        raise UnsupportedError(f"no axis has both its concept's images and {rivals} images")
    return Estimate(np.mean([auc for _, auc in aucs]), influence / len(aucs), dict(aucs))


def axis_correlation(inputs: Inputs) -> Estimate:
    """The mean absolute correlation, over pairs of the named axes that are not constant."""
    named = inputs.points[:, : len(_axes(inputs))]
    varying = np.flatnonzero(named.max(0) > named.min(0))
    if len(varying) < 2:
        raise UnsupportedError("fewer than two concept axes vary")
    columns = named[:, varying]
    columns -= columns.mean(0)
    columns /= np.ptp(columns, axis=0)
    products = columns.T @ columns
    norms = np.sqrt(products.diagonal())
    return Estimate(np.abs(products / np.outer(norms, norms))[np.triu_indices(len(varying), 1)].mean())


def _axes(inputs: Inputs) -> np.ndarray:
    if inputs.axes is None or not len(inputs.axes):
        raise UnsupportedError("the latents name no `axes`")
    return inputs.axes


def _in_order(rows: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values = column[rows]
    order = values.argsort()
    return rows[order], values[order]


def _shares_below(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """For each value, the share of `ordered` that is lower. A tie counts half."""
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / (2 * len(ordered))
