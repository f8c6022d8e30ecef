"""How right the predicted classes are, and how wrong the wrong ones."""

import statistics
from dataclasses import replace

import numpy as np

from hastcw.graph.tree import ConceptTree
from hastcw.metrics.estimate import Estimate, UnsupportedError, mean_where, share


def top1(labels: np.ndarray, predicted: np.ndarray, tree: ConceptTree) -> Estimate:
    """The accuracy. Its chance level is what to expect if the same predictions were dealt to the samples at random."""
    true, chosen = (np.bincount(classes, minlength=len(tree.membership)) for classes in (labels, predicted))
    return replace(share(labels == predicted), chance=float(true @ chosen) / len(labels) ** 2)


def seen_and_unseen(labels: np.ndarray, predicted: np.ndarray, unseen: np.ndarray) -> dict[str, Estimate]:
    """On the classes that had training samples, on the others, and the harmonic mean, as in zero-shot learning."""
    sides = {"seen": unseen == 0, "unseen": unseen != 0}
    found = {name: Estimate(np.mean((labels == predicted)[rows])) for name, rows in sides.items() if rows.any()}
    if len(found) > 1:
        found["harmonic"] = Estimate(statistics.harmonic_mean([float(one.value) for one in found.values()]))
    return found


def mistake_severity(labels: np.ndarray, predicted: np.ndarray, tree: ConceptTree) -> Estimate:
    """The mean, over mistakes alone, of the height of the lowest common ancestor."""
    if (labels == predicted).all():
        raise UnsupportedError("there are no mistakes")
    return mean_where(tree.membership.severity(labels, predicted), labels != predicted)


def hierarchical_f(labels: np.ndarray, predicted: np.ndarray, tree: ConceptTree, *, recall_weight: float) -> Estimate:
    """Overlap of the true and predicted paths, summed over samples: precision at weight 0, F1 at ½, recall at 1."""
    sizes = tree.membership.sizes
    lengths = recall_weight * sizes[labels] + (1 - recall_weight) * sizes[predicted]
    if not lengths.any():
        raise UnsupportedError("no sample has a concept")
    return Estimate(tree.membership.shared(labels, predicted).sum() / lengths.sum())


def hierarchical_distance(
    labels: np.ndarray,
    tree: ConceptTree,
    predicted: np.ndarray | None = None,
    ranked: np.ndarray | None = None,
    *,
    k: int,
) -> Estimate:
    """The mean severity of the k likeliest classes, where the right one counts 0."""
    if ranked is None:
        if k > 1 or predicted is None:
            raise UnsupportedError(f"the latents have no `{'ranked' if k > 1 else 'predicted'}`")
        ranked = predicted[:, None]
    if ranked.shape[1] < k:
        raise UnsupportedError(f"fewer than {k} classes are ranked")
    return Estimate(tree.membership.severity(labels[:, None], ranked[:, :k]).mean())


def level_accuracies(labels: np.ndarray, predicted: np.ndarray, tree: ConceptTree) -> dict[int, Estimate]:
    """By depth, the share of samples whose true and predicted classes fall under the same concepts down to there."""
    true, given, depth = tree.membership.matrix[labels], tree.membership.matrix[predicted], tree.membership.depth
    differences, deepest = true != given, depth[(true + given).indices].max(initial=0)
    return {level: Estimate(np.mean(differences @ (depth <= level) == 0)) for level in range(1, deepest + 1)}


def accuracies_given(labels: np.ndarray, predicted_given: np.ndarray) -> dict[int, Estimate]:
    """By depth, the accuracy when the model is given the true concept there."""
    return {level: share(labels == predicted) for level, predicted in enumerate(predicted_given.T, 1)}


def reliance(labels: np.ndarray, predicted_without_axes: np.ndarray, predicted: np.ndarray) -> Estimate:
    return Estimate((labels == predicted).mean() - (labels == predicted_without_axes).mean())
