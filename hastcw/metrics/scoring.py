"""Score any model's latents against a concept tree."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from hastcw.graph.tree import ConceptTree
from hastcw.metrics import predictions
from hastcw.metrics.axes import axis_auc, axis_correlation
from hastcw.metrics.by_concept import concept_table
from hastcw.metrics.centroids import Centroids, cpcc, cpcc_before_gain, cpcc_influence, distortion, parent_uncle
from hastcw.metrics.checking import checked
from hastcw.metrics.dendrogram import dendrogram_purity
from hastcw.metrics.estimate import SHUFFLES, Estimate, UnsupportedError, bootstrap_errors
from hastcw.metrics.figures import CORE, FIGURES, LEVEL, RANKS
from hastcw.metrics.inputs import Inputs
from hastcw.metrics.scores import Scores
from hastcw.metrics.triples import brother_cousin, violations

# The figures that get an interval, each with the range that it cannot leave.
_RANGES = {
    "top1": (0, 1),
    "mistake_severity": (1, np.inf),
    "cpcc": (-1, 1),
    "brother_cousin": (0, 1),
    "axis_auc": (0, 1),
    "axis_auc_brothers": (0, 1),
}
_SHUFFLED = [key for key in FIGURES if key.startswith(("mistake", "hierarchical", "axis_auc"))]
_SHUFFLED += ["cpcc", "brother_cousin", "parent_uncle", "distortion"]
# A chance level is a mean over many shuffles, so each of them can make do with fewer images.
_SHUFFLE_IMAGES, _SHUFFLE_RELATIVES = 5000, 50


def score(
    z: Any,
    labels: Any,
    tree: ConceptTree,
    *,
    predicted: Any = None,
    axes: Any = None,
    ranked: Any = None,
    gain: Any = None,
    predicted_without_axes: Any = None,
    skip_unmatched: bool = False,
    seed: int = 0,
) -> Scores:
    """Score how well latents respect a tree: every figure, with intervals, chance levels and a table by concept.

    Concepts are given by id or name. A figure that needs an array which is not given is None, with the reason.

    Args:
        z: (images, d) The latents, as an array, lists or a tensor.
        labels: (images,) Each image's class.
        tree: The tree to score against, used as it is.
        predicted: (images,) The class that the model chose.
        axes: (k ≤ d,) The concept of each of the first k columns of `z`.
        ranked: (images, any) The likeliest classes, in order.
        gain: (d,) Each axis's scale, so that `z / gain` is the output before it.
        predicted_without_axes: (images,) The class that the model chose with the concept axes zeroed.
        skip_unmatched: Leave out, with a warning, the images whose labels are not in the tree.
        seed: Fixes the resamples, the shuffles and, on large inputs, the samples.
    """
    optional = {"predicted": predicted, "ranked": ranked, "predicted_without_axes": predicted_without_axes}
    inputs = checked(z, labels, tree, axes=axes, gain=gain, skip_unmatched=skip_unmatched, **optional)
    rng = np.random.default_rng(seed)
    centroids = Centroids.of(inputs, rng)
    scores = Scores()
    estimates = _record(FIGURES, _measures(inputs, centroids, rng), scores, seed)
    scores.update({f"{LEVEL}{depth}": value for depth, value in enumerate(predictions.level_accuracies(inputs), 1)})
    scores.update(images=len(inputs.labels), classes=len(centroids.classes), seed=int(seed))
    _record_intervals(inputs, centroids, estimates, scores, rng)
    _record_chance(inputs, centroids, estimates, scores, rng)
    scores.concepts = concept_table(inputs, centroids, estimates)
    scores.violations = violations(inputs, centroids, rng)
    return scores


def core_scores(
    z: Any, labels: Any, tree: ConceptTree, *, predicted: Any = None, axes: Any = None, seed: int = 0
) -> Scores:
    """The eight core figures of `score` alone, quickly enough to follow a training run."""
    inputs = checked(z, labels, tree, predicted=predicted, axes=axes)
    rng = np.random.default_rng(seed)
    scores = Scores()
    _record(CORE, _measures(inputs, Centroids.of(inputs, rng), rng), scores, seed)
    return scores


def _measures(inputs: Inputs, centroids: Centroids, rng: np.random.Generator) -> dict[str, Callable[[], Estimate]]:
    return {
        "top1": partial(predictions.top1, inputs),
        "mistake_severity": partial(predictions.mistake_severity, inputs),
        "hierarchical_precision": partial(predictions.hierarchical_f, inputs, recall_weight=0),
        "hierarchical_recall": partial(predictions.hierarchical_f, inputs, recall_weight=1),
        "hierarchical_f1": partial(predictions.hierarchical_f, inputs, recall_weight=0.5),
        **{f"hierarchical_distance_at_{k}": partial(predictions.hierarchical_distance, inputs, k=k) for k in RANKS},
        "cpcc": partial(cpcc, centroids),
        "brother_cousin": partial(brother_cousin, inputs, rng),
        "parent_uncle": partial(parent_uncle, centroids),
        "distortion": partial(distortion, centroids),
        "dendrogram_purity": partial(dendrogram_purity, inputs, rng),
        "axis_auc": partial(axis_auc, inputs),
        "axis_auc_brothers": partial(axis_auc, inputs, among_brothers=True),
        "axis_correlation": partial(axis_correlation, inputs),
        "cpcc_before_gain": partial(cpcc_before_gain, centroids, inputs.gain),
        "top1_without_axes": partial(predictions.top1_without_axes, inputs),
        "reliance": partial(predictions.reliance, inputs),
    }


def _record(
    keys: Iterable[str], measures: dict[str, Callable[[], Estimate]], scores: Scores, seed: int
) -> dict[str, Estimate]:
    """Put each figure, or the reason that there is none, in `scores`, and return those that there are."""
    estimates = {}
    for key in keys:
        try:
            estimates[key] = measures[key]()
        except UnsupportedError as reason:
            scores[key], scores.reasons[key] = None, str(reason)
        else:
            scores[key] = float(estimates[key].value)
            if estimates[key].note:
                scores.notes[key] = f"sampled with seed {seed}: {estimates[key].note}"
    return estimates


def _record_intervals(
    inputs: Inputs, centroids: Centroids, estimates: dict[str, Estimate], scores: Scores, rng: np.random.Generator
) -> None:
    influences = {key: estimate.influence for key, estimate in estimates.items() if estimate.influence is not None}
    # A class of one image hides how far its centroid might have fallen from where it did.
    too_few = {"cpcc"} if (centroids.counts == 1).mean() > 0.1 else set()
    if "cpcc" in estimates.keys() - too_few:
        influences["cpcc"] = cpcc_influence(centroids, inputs)
    columns = np.column_stack([influences.get(key, np.zeros(len(inputs.labels))) for key in _RANGES])
    for key, errors in zip(_RANGES, bootstrap_errors(columns, inputs.labels, rng).T, strict=True):
        ends = [f"{key}_low", f"{key}_high"]
        if key in estimates and np.ptp(errors) > 1e-12:
            scores.update(zip(ends, np.clip(estimates[key].value + errors, *_RANGES[key]).tolist(), strict=True))
        else:
            reason = "too many classes have one image" if key in too_few else "every resample gives the same value"
            scores.update(dict.fromkeys(ends))
            scores.reasons.update(dict.fromkeys(ends, scores.reasons.get(key, reason)))


def _record_chance(
    inputs: Inputs, centroids: Centroids, estimates: dict[str, Estimate], scores: Scores, rng: np.random.Generator
) -> None:
    """The mean of each figure over trees in which the classes that have images have changed places."""
    fewer = inputs.take(rng.permutation(len(inputs.labels))[:_SHUFFLE_IMAGES])
    values = defaultdict(list)
    for _ in range(SHUFFLES):
        moved = np.arange(len(inputs.tree))
        moved[centroids.classes] = rng.permutation(centroids.classes)
        shuffled = fewer.relabelled(moved)
        measures = _measures(shuffled, centroids.relabelled(moved), rng)
        measures["brother_cousin"] = partial(brother_cousin, shuffled, rng, most=_SHUFFLE_RELATIVES)
        for key in _SHUFFLED:
            with suppress(UnsupportedError):
                values[key].append(float(measures[key]().value))
    for key in ["top1", *_SHUFFLED, "dendrogram_purity"]:
        chance = (np.mean(values[key]) if values[key] else estimates[key].chance) if key in estimates else None
        scores[f"{key}_shuffled"] = None if chance is None else float(chance)
        if chance is None:
            scores.reasons[f"{key}_shuffled"] = scores.reasons.get(key, "the sampled images cannot support it")
    if len(fewer.labels) < len(inputs.labels):
        scores.notes["shuffled"] = (
            f"sampled with seed {scores['seed']}: {len(fewer.labels):,} images, and all centroids"
        )
