"""Score any model's latents against a concept tree."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np

from hastcw.errors import HastcwError, warn
from hastcw.graph.tree import ConceptTree
from hastcw.metrics.arrays import named, some_rows
from hastcw.metrics.by_concept import concept_table
from hastcw.metrics.catalogue import COMPARED, CORE, METRICS
from hastcw.metrics.centroids import Centroids
from hastcw.metrics.estimate import SHUFFLES, Estimate, UnsupportedError, bootstrap_errors
from hastcw.metrics.inputs import checked
from hastcw.metrics.points import Points
from hastcw.metrics.scores import Metric, Scores
from hastcw.metrics.triples import violations
from hastcw.metrics.under import find_tops, restricted, top_parts

# A chance level is a mean over many shuffles, so each of them can make do with fewer samples.
_SHUFFLE_SAMPLES, _SHUFFLE_RELATIVES = 5000, 50
# A shuffle of many classes strays little from the mean, so fewer are needed.
_SHUFFLED_CLASSES, _FEWEST_SHUFFLES = 20_000, 3


def score(
    z: Any,
    labels: Any,
    tree: ConceptTree,
    *,
    under: str | Iterable[str] | None = None,
    skip_unmatched: bool = False,
    seed: int = 0,
    **arrays: Any,
) -> Scores:
    """Score how well latents respect a tree: every figure, with intervals, chance levels and a table by concept.

    Concepts are given by id or name. A figure that needs an array which is not given is None, with the reason.

    Args:
        z: (samples, d) The latents, as an array, lists or a tensor.
        labels: (samples,) Each sample's class. Several labels are a list, or joined by `|`. None at all is "".
        tree: The tree to score against, used as it is.
        under: Score only what the labels and predictions say of these concepts and those below them.
        skip_unmatched: Leave out, with a warning, the samples whose labels are not in the tree.
        seed: Fixes the resamples, the shuffles and, on large inputs, the samples.
        arrays: Any other arrays of `Latents`, such as `predicted`, `axes`, `probabilities` and `groups`.
    """
    arrays, tree = checked(z, labels, tree, skip_unmatched=skip_unmatched, **arrays)
    scores = Scores()
    arrays = _held_out(arrays, scores)
    if tops := [] if under is None else find_tops(under, tree):
        arrays, tree = restricted(arrays, tree, tops)
    given = _given(arrays, tree, seed)
    labels, centroids = given["labels"], given["centroids"]
    # With one label under one parent, a sample lies under one top concept, and the table by concept tells all.
    if "predicted" in given and (len(tops) > 1 or _branches(labels, tree)):
        given["parts"] = top_parts(labels, given["predicted"], tree)
    estimates = _record(METRICS, given, scores, seed)
    scores.update(images=len(labels), classes=len(centroids.classes), seed=int(seed))
    if "groups" in given:
        scores["groups"] = len(np.unique(given["groups"]))
    _record_intervals(given, estimates, scores)
    _record_chance(given, estimates, scores)
    scores.concepts = concept_table(labels, given.get("predicted"), centroids, estimates)
    scores.violations = violations(given["points"], labels, centroids, given["rng"])
    return scores


def core_scores(z: Any, labels: Any, tree: ConceptTree, *, seed: int = 0, **arrays: Any) -> Scores:
    """The eight core metrics of `score` alone, quickly enough to follow a training run."""
    return _values_only(CORE, *checked(z, labels, tree, **arrays), seed)


def compared_scores(z: Any, labels: Any, tree: ConceptTree, *, seed: int = 0, **arrays: Any) -> Scores:
    """The metrics that `compare` shows."""
    return _values_only(COMPARED, *checked(z, labels, tree, **arrays), seed)


def _values_only(keys: Iterable[str], arrays: dict[str, np.ndarray], tree: ConceptTree, seed: int) -> Scores:
    scores = Scores()
    _record(keys, _given(_held_out(arrays, scores), tree, seed), scores, seed)
    return scores


def _held_out(arrays: dict[str, np.ndarray], scores: Scores) -> dict[str, np.ndarray]:
    """Without the samples that the model learned from, which would flatter it."""
    if "trained_on" not in arrays or not (learned := arrays["trained_on"] != 0).any():
        return arrays
    if learned.all():
        raise HastcwError("The model learned from all these samples, so their scores would flatter it. Give others.")
    note = f"{learned.sum():,} of {len(learned):,} samples are left out, as the model learned from them"
    scores.notes["images"] = note
    warn(f"{note}.")
    return some_rows(arrays, ~learned)


def _given(arrays: dict[str, np.ndarray], tree: ConceptTree, seed: int) -> dict[str, Any]:
    """All that a figure's measure may ask for, by name."""
    points, rng = Points.of(arrays["z"]), np.random.default_rng(seed)
    centroids = Centroids.of(points, arrays["labels"], tree, rng)
    return arrays | {"tree": tree, "points": points, "centroids": centroids, "rng": rng}


def _branches(labels: np.ndarray, tree: ConceptTree) -> bool:
    """Whether any sample has several labels, or falls under a concept with several parents."""
    parents = tree.relations.parents[np.flatnonzero(tree.membership.totals(labels))]
    return bool((tree.membership.labels[labels].sum(1) > 1).any() or (parents != parents[:, :1]).any())


def _measure(figure: Metric, given: dict[str, Any]) -> Any:
    parameters = signature(figure.measure).parameters
    for name, parameter in parameters.items():
        if name not in given and parameter.default is parameter.empty:
            raise UnsupportedError(f"the latents have no `{name}`")
    return figure.measure(**{name: given[name] for name in parameters if name in given})


def _record(keys: Iterable[str], given: dict[str, Any], scores: Scores, seed: int) -> dict[str, Estimate]:
    """Put each figure, or the reason that there is none, in `scores`, and return those that there are."""
    estimates = {}
    for key in keys:
        figure, is_series = METRICS[key], "{}" in key
        try:
            found = _measure(figure, given)
        except UnsupportedError as reason:
            if not is_series:
                scores[key], scores.reasons[key] = None, str(reason)
                scores.figures.append(figure)
            continue
        for member, estimate in zip(map(str, found), found.values(), strict=True) if is_series else [(None, found)]:
            name, title, meaning = (words.format(member) for words in (key, figure.title, figure.meaning))
            scores.figures.append(replace(figure, key=name, title=title, meaning=meaning, member=member))
            scores[name], estimates[name] = float(estimate.value), estimate
            if estimate.note:
                scores.notes[name] = f"sampled with seed {seed}: {estimate.note}"
    return estimates


def _record_intervals(given: dict[str, Any], estimates: dict[str, Estimate], scores: Scores) -> None:
    bounds = {figure.key: figure.bounds for figure in scores.figures if figure.bounds}
    influences, reasons = np.zeros((len(given["labels"]), len(bounds))), dict(scores.reasons)
    for column, key in enumerate(bounds):
        try:
            if key in estimates and (influence := estimates[key].influence):
                influences[:, column] = influence()
        except UnsupportedError as reason:
            reasons[key] = str(reason)
    changes = bootstrap_errors(influences, given["labels"], given.get("groups"), given["rng"])
    for key, errors in zip(bounds, changes.T, strict=True):
        ends = [f"{key}_low", f"{key}_high"]
        if np.ptp(errors) > 1e-12:
            scores.update(zip(ends, np.clip(estimates[key].value + errors, *bounds[key]).tolist(), strict=True))
        else:
            scores.update(dict.fromkeys(ends))
            scores.reasons.update(dict.fromkeys(ends, reasons.get(key, "every resample gives the same value")))


def _record_chance(given: dict[str, Any], estimates: dict[str, Estimate], scores: Scores) -> None:
    """The mean of each figure over trees in which the classes that have samples have changed places."""
    rng, centroids, values = given["rng"], given["centroids"], defaultdict(list)
    rows = rng.permutation(len(given["labels"]))[:_SHUFFLE_SAMPLES]
    fewer = some_rows(given, rows)
    fewer.update(points=Points(given["points"].coordinates[rows]), most=_SHUFFLE_RELATIVES)
    for _ in range(np.clip(_SHUFFLED_CLASSES // len(centroids.classes), _FEWEST_SHUFFLES, SHUFFLES)):
        moved = np.arange(len(given["tree"].membership))  # the axes keep their concepts
        moved[centroids.classes] = rng.permutation(centroids.classes)
        shuffled = fewer | {key: moved[fewer[key]] for key in named("classes", fewer)}
        shuffled["centroids"] = replace(centroids, classes=moved[centroids.classes])
        for figure in (figure for figure in scores.figures if figure.chance == "shuffled"):
            with suppress(UnsupportedError):
                values[figure.key].append(float(_measure(figure, shuffled).value))
    for key in (figure.key for figure in scores.figures if figure.chance):
        chance = (np.mean(values[key]) if values[key] else estimates[key].chance) if key in estimates else None
        scores[f"{key}_shuffled"] = None if chance is None else float(chance)
        if chance is None:
            scores.reasons[f"{key}_shuffled"] = scores.reasons.get(key, "the samples that were drawn cannot support it")
    if len(rows) < len(given["labels"]):
        scores.notes["shuffled"] = f"sampled with seed {scores['seed']}: {len(rows):,} samples, and all centroids"
