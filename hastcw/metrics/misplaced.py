"""The classes whose mean is predicted better from under another parent."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hastcw.graph.relations import TOP
from hastcw.graph.tree import ConceptTree
from hastcw.metrics.class_means import ClassMeans
from hastcw.metrics.experiments import Misplaced

LEAST_STRENGTH = 0.4
_LEAST_ODDS = 5
"""The likelihood ratio that a move needs, for each parent that it was chosen from."""
_EXAMPLES = 4


def misplaced_classes(classes: ClassMeans, ratio: float, rng: np.random.Generator) -> list[Misplaced]:
    """A move's gain is the log of the ratio of the squared errors before and after it.

    What gain is telling depends on the data. So it is compared with that of undoing a move to a wrong parent.
    With few features some parent fits better by luck, so the gain must also be improbable in so many dimensions.
    """
    tree, planted = classes.tree, []
    moves: dict[int, tuple[float, int, int]] = {}
    dimensions = _dimensions(classes.leave_one_out(ratio) @ classes.means)
    for class_, parent, places, gains in _gains(classes, ratio):
        by_luck = 2 * np.log(_LEAST_ODDS * len(places)) / dimensions
        if gains.max() > moves.get(class_, (by_luck,))[0]:
            moves[class_] = gains.max(), parent, int(places[gains.argmax()])
        planted += (max(gains.max(), 0) - rng.permutation(gains)[:10]).tolist()
    usual = max(np.median(planted), 1e-3) if planted else 1
    found = [
        Misplaced(
            id=tree.ids[class_],
            name=tree.class_names[class_],
            parent=None if parent == TOP else tree.ids[parent],
            suggested=tree.ids[place],
            parent_name=None if parent == TOP else tree.class_names[parent],
            suggested_name=tree.class_names[place],
            strength=float(gain / usual),
        )
        for class_, (gain, parent, place) in sorted(moves.items(), key=lambda move: -move[1][0])
    ]
    return [one for one in found if one.strength >= LEAST_STRENGTH]


def _dimensions(rows: np.ndarray) -> float:
    """How many the rows effectively span: the squared cosine of two random directions among d is 1 / d."""
    units, count = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-300), len(rows)
    return count * (count - 1) / max(np.square(units @ units.T).sum() - count, 1e-9)


def _gains(classes: ClassMeans, ratio: float) -> Iterator[tuple[int, int, np.ndarray, np.ndarray]]:
    """For each class and each of its parents: the concepts that could take that one's place, and what each gains."""
    tree, membership, precision = classes.tree, classes.tree.membership, classes.precision(ratio)
    duals = precision @ classes.means
    misses = duals / precision.diagonal()[:, None]
    steps, pulls = ratio * (classes.ancestors.T @ duals), ratio * (classes.ancestors.T @ precision)
    parents = np.setdiff1d(tree.relations.parents[classes.classes], [TOP])
    above, lines = membership.matrix[parents], membership.matrix[parents][:, classes.wider].tocsc()
    centres, moved = lines @ steps, lines @ pulls
    for row, class_ in enumerate(classes.classes.tolist()):
        own = classes.ancestors[[row]].indices
        # The steps as they would be without this class, and what is left of its mean for them to explain.
        own_steps = steps[own] - np.outer(pulls[own, row], misses[row])
        target = misses[row] + own_steps.sum(0)
        is_free = ~np.isin(parents, membership.concepts_of(class_)) & (above[:, [class_]].toarray()[:, 0] == 0)
        if not is_free.any() or not misses[row].any():
            continue
        errors = target - centres[is_free] + np.outer(moved[is_free, row], misses[row])
        for parent in (all_parents := set(tree.relations.parents[class_].tolist())):
            kept = [above for other in all_parents - {parent} for above in membership.concepts_of(other)]
            is_kept = np.isin(classes.wider[own], kept)
            left = errors - (1 - lines[:, own[is_kept]].toarray()[is_free]) @ own_steps[is_kept] if kept else errors
            squares = np.einsum("ij,ij->i", left, left) + 1e-12
            yield class_, parent, parents[is_free], np.log(misses[row] @ misses[row] / squares)


def with_examples(
    misplaced: Sequence[Misplaced], z: np.ndarray, labels: np.ndarray, ids: np.ndarray, tree: ConceptTree
) -> list[Misplaced]:
    """Those of each class's samples that lie nearest the suggested parent's, in the latents."""
    found = []
    for one in misplaced:
        class_, suggested = (tree.ids.index(id_) for id_ in (one.id, one.suggested))
        rows, others = np.flatnonzero(labels == class_), tree.membership.is_under(labels, suggested)
        if others.any():
            rows = rows[np.argsort(np.square(z[rows] - z[others].mean(0)).sum(1), kind="stable")]
        found.append(replace(one, examples=tuple(map(str, ids[rows[:_EXAMPLES]]))))
    return found
