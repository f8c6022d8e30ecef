"""Each concept as a question of yes or no, which is how several labels are judged: F1 and average precision."""

import numpy as np

from hastcw.graph.tree import ConceptTree
from hastcw.metrics.estimate import Estimate, UnsupportedError


def f1(labels: np.ndarray, predicted: np.ndarray, tree: ConceptTree, *, micro: bool = False) -> Estimate:
    """Over the labelled concepts: the mean of their F1, or with `micro` the F1 of their pooled counts.

    Those are the samples' own labels, and any other class that was predicted. The chance level is what to expect if
    the same predictions were dealt to the samples at random.
    """
    true, given = tree.membership.matrix[labels], tree.membership.matrix[predicted]
    hits, claims = 2 * true.multiply(given), true + given
    totals = claims.sum(0)
    each = hits.sum(0) / np.maximum(totals, 1)
    counted = _labelled(labels, tree) | (_labelled(predicted, tree) & np.isin(tree.ids, tree.classes))
    if not counted.any():
        raise UnsupportedError("no sample has a label")
    weights = counted / (totals @ counted if micro else np.maximum(totals, 1) * counted.sum())
    value = float(hits.sum(0) @ weights)
    return Estimate(
        value,
        lambda: hits @ weights - claims @ (weights * (value if micro else each)),
        dict(enumerate(each.tolist())),
        chance=float(2 * true.mean(0) * given.sum(0) @ weights),
    )


def mean_average_precision(
    z: np.ndarray,
    labels: np.ndarray,
    tree: ConceptTree,
    axes: np.ndarray | None = None,
    probabilities: np.ndarray | None = None,
    concepts: np.ndarray | None = None,
) -> Estimate:
    """Over the labelled concepts, with the samples ranked by each one's probability, or else by its axis.

    The chance level is the share of samples that the concept has, which a ranking of equals would get.
    """
    rankings: dict[int, np.ndarray] = {}
    for columns, values in (axes, z), (concepts, probabilities):
        if columns is not None and values is not None:
            rankings.update(zip(columns.tolist(), values.T, strict=False))
    if not rankings:
        raise UnsupportedError("the latents have no `probabilities` and no `axes`")
    under = tree.membership.matrix[labels].tocsc()
    each = {
        concept: _average_precision(rankings[concept][members], rankings[concept])
        for concept, members in enumerate(np.split(under.indices, under.indptr[1:-1]))
        if concept in rankings and len(members)
    }
    if not (counted := sorted(each.keys() & np.flatnonzero(_labelled(labels, tree)).tolist())):
        raise UnsupportedError("no labelled concept has a probability or an axis")
    return Estimate(np.mean([each[at] for at in counted]), by_concept=each, chance=under.mean(0)[counted].mean())


def _average_precision(members: np.ndarray, everyone: np.ndarray) -> float:
    """The mean, over a concept's own samples, of their share of all that rank at least as high."""
    members, rivals = np.sort(members), np.sort(everyone[everyone >= members.min()])
    return float(np.mean((len(members) - members.searchsorted(members)) / (len(rivals) - rivals.searchsorted(members))))


def _labelled(classes: np.ndarray, tree: ConceptTree) -> np.ndarray:
    """(concepts,) Whether any of these classes has the concept as a label."""
    return tree.membership.labels[classes].sum(0) > 0
