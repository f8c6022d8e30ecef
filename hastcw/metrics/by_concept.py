"""The table by concept, which shows where the model and the ontology disagree."""

from collections.abc import Mapping
from dataclasses import fields

import numpy as np

from hastcw.graph.tree import ConceptTree
from hastcw.metrics.centroids import Centroids, cpcc_by_class, nearest_classes
from hastcw.metrics.estimate import Estimate
from hastcw.metrics.scores import ConceptScores


def concept_table(
    labels: np.ndarray, predicted: np.ndarray | None, centroids: Centroids, estimates: Mapping[str, Estimate]
) -> list[ConceptScores]:
    """A row for each concept that has samples, depth-first. A column named for a metric holds its `by_concept`."""
    tree = centroids.tree
    images, lines = tree.membership.totals(labels), lineages(tree)
    columns: dict[str, Mapping] = {key: estimate.by_concept for key, estimate in estimates.items()}
    columns |= {"cpcc": cpcc_by_class(centroids), "nearest": nearest_classes(centroids)}
    columns |= {"f1": columns.get("macro_f1", {}), "average_precision": columns.get("mean_average_precision", {})}
    columns |= {} if predicted is None else _predictions(labels, predicted, tree)
    rows = []
    for at in sorted(np.flatnonzero(images).tolist(), key=lines.__getitem__):
        row = {field.name: columns.get(field.name, {}).get(at) for field in fields(ConceptScores)}
        row |= {"id": tree.ids[at], "name": tree.class_names[at], "depth": len(lines[at]), "images": int(images[at])}
        rows.append(ConceptScores(**row))  # type: ignore[arg-type]
    return rows


def lineages(tree: ConceptTree) -> list[list[int]]:
    """Each concept's way down from its root, by the chosen parents. Sorting by it gives depth-first order."""
    lines: list[list[int]] = []
    for concept, parent in enumerate(tree.relations.parent[: len(tree)].tolist()):
        lines.append([*lines[parent], concept] if parent >= 0 else [concept])
    return lines


def _predictions(labels: np.ndarray, predicted: np.ndarray, tree: ConceptTree) -> dict[str, Mapping]:
    """The share of each concept's samples that were predicted within it, and the commonest false label of the rest.

    With several labels, a concept can be missed with no false label in its place. It is then mistaken for nothing.
    """
    membership = tree.membership
    true = membership.matrix[labels]
    missed, added = true > membership.matrix[predicted], membership.labels[predicted] > membership.labels[labels]
    strays = (missed.T.astype(int) @ added).tocsr()
    commonest = strays.argmax(1).ravel()  # older scipy gives a column
    return {
        "accuracy": dict(enumerate((1 - missed.sum(0) / np.maximum(true.sum(0), 1)).tolist())),
        "mistaken_for": {at: tree.class_names[commonest[at]] for at in np.flatnonzero(strays.sum(1))},
    }
