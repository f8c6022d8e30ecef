"""The table by concept, which shows where the model and the ontology disagree."""

from collections.abc import Mapping

import numpy as np
from scipy.spatial.distance import squareform

from hastcw.graph.tree import ConceptTree
from hastcw.metrics.ancestry import membership
from hastcw.metrics.centroids import Centroids, cpcc_by_class
from hastcw.metrics.estimate import Estimate
from hastcw.metrics.inputs import Inputs
from hastcw.metrics.scores import ConceptScores

_COLUMNS = ("axis_auc", "axis_auc_brothers", "brother_cousin", "parent_uncle")


def concept_table(inputs: Inputs, centroids: Centroids, estimates: Mapping[str, Estimate]) -> list[ConceptScores]:
    """A row for each concept that has images, depth-first."""
    tree = inputs.tree
    images = (centroids.counts @ membership(centroids.classes, tree.spans)).astype(int)
    columns = {key: estimates[key].by_concept if key in estimates else {} for key in _COLUMNS}
    cpccs, nearest = cpcc_by_class(centroids), _nearest(centroids, inputs.names)
    rows = []
    for concept in _depth_first(np.flatnonzero(images), tree):
        accuracy, mistaken_for = _predictions_under(np.array(concept), inputs)
        rows.append(
            ConceptScores(
                id=tree.ids[concept],
                name=inputs.names[concept],
                depth=int(tree.spans.depth[concept]),
                images=int(images[concept]),
                accuracy=accuracy,
                cpcc=cpccs.get(concept),
                nearest=nearest.get(concept),
                mistaken_for=mistaken_for,
                **{key: column.get(concept) for key, column in columns.items()},
            )
        )
    return rows


def _depth_first(concepts: np.ndarray, tree: ConceptTree) -> list[int]:
    return concepts[np.lexsort(tree.spans.lineage[concepts].T[::-1])].tolist()


def _nearest(centroids: Centroids, names: list[str]) -> dict[int, str]:
    if centroids.note or not centroids.distances.any():
        return {}
    distances = squareform(centroids.distances)
    np.fill_diagonal(distances, np.inf)
    pairs = zip(centroids.classes, centroids.classes[distances.argmin(1)], strict=True)
    return {concept: names[other] for concept, other in pairs}


def _predictions_under(concept: np.ndarray, inputs: Inputs) -> tuple[float | None, str | None]:
    """The share of the concept's images that were predicted within it, and the commonest class of the rest."""
    if inputs.predicted is None:
        return None, None
    relations = inputs.tree.spans
    predicted = inputs.predicted[relations.is_under(inputs.labels, concept)]
    strays = predicted[~relations.is_under(predicted, concept)]
    return 1 - len(strays) / len(predicted), inputs.names[np.bincount(strays).argmax()] if len(strays) else None
