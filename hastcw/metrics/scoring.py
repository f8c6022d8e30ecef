"""Score any model's latents against a concept tree."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from hastcw.graph.relations import TOP
from hastcw.graph.tree import ConceptTree
from hastcw.metrics.arrays import named, some_rows
from hastcw.metrics.by_concept import concept_table
from hastcw.metrics.catalogue import COMPARED, CORE, METRICS
from hastcw.metrics.centroids import Centroids
from hastcw.metrics.estimate import SHUFFLES, Estimate, UnsupportedError, bootstrap_errors
from hastcw.metrics.experiments import Experiments, Support
from hastcw.metrics.inputs import checked
from hastcw.metrics.misplaced import with_examples
from hastcw.metrics.points import Points
from hastcw.metrics.scores import Metric, Scores
from hastcw.metrics.support import support
from hastcw.metrics.triples import violations
from hastcw.metrics.under import find_tops, restricted, top_parts

# A chance level is a mean over many shuffles, so each of them can make do with fewer samples.
_SHUFFLE_SAMPLES, _SHUFFLE_RELATIVES = 5000, 50
# A shuffle of many classes strays little from the mean, so fewer are needed.
_SHUFFLED_CLASSES, _FEWEST_SHUFFLES = 20_000, 3
_TRAINED = "the model was trained on the tree, and would score highly on a shuffled one too"


def score(
    z: Any,
    labels: Any,
    tree: ConceptTree,
    *,
    under: str | Iterable[str] | None = None,
    skip_unmatched: bool = False,
    trained_on_tree: bool | None = None,
    experiments: Experiments | None = None,
    seed: int = 0,
    **arrays: Any,
) -> Scores:
    """Score how well latents respect a tree: every metric, with intervals, chance levels and a table by concept.

    Concepts are given by id or name. A metric that needs an array which is not given is None, with the reason.

    Args:
        z: (samples, d) The latents, as an array, lists or a tensor.
        labels: (samples,) Each sample's class. Several labels are a list, or joined by `|`. None at all is "".
        tree: The tree to score against, used as it is.
        under: Score only what the labels and predictions say of these concepts and those below them.
        skip_unmatched: Leave out, with a warning, the samples whose labels are not in the tree.
        trained_on_tree: Whether the model knew the hierarchy. Its latents then follow any tree, true or not, so they
            give no `support`, and no chance level for distances and axes. By default, whether `axes` has a concept
            that is wider than a class.
        experiments: What a run measured in training, to be shown with these scores.
        seed: Fixes the resamples, the shuffles and, on large inputs, the samples.
        arrays: Any other arrays of `Latents`, such as `predicted`, `axes` and `groups`: see docs/other-models.md.
    """
    arrays, tree, left_out = checked(z, labels, tree, skip_unmatched=skip_unmatched, **arrays)
    if trained_on_tree is None:
        trained_on_tree = _has_wider_axes(arrays, tree)
    if tops := [] if under is None else find_tops(under, tree):
        arrays, tree = restricted(arrays, tree, tops)
    given = _given(arrays, tree, seed)
    labels, centroids = given["labels"], given["centroids"]
    if experiments and tops:
        experiments = Experiments("a run tests the whole tree. Without --under, --concepts gives each concept's own")
    elif experiments is None:
        experiments = Experiments() if trained_on_tree else Experiments(support(arrays["z"], labels, tree, seed))
    given["experiments"] = experiments
    # With one label under one parent, a sample lies under one top concept, and the table by concept tells all.
    if "predicted" in given and (len(tops) > 1 or _branches(labels, tree)):
        given["parts"] = top_parts(labels, given["predicted"], tree)
    scores, estimates = _measure_all(METRICS, given, left_out)
    scores.update(images=len(labels), classes=len(centroids.classes), seed=int(seed))
    if "groups" in given:
        scores["groups"], scores.sample_groups = len(np.unique(given["groups"])), given["groups"]
    _record_intervals(given, estimates, scores)
    _record_chance(given, estimates, scores, trained_on_tree)
    scores.concepts = concept_table(labels, given.get("predicted"), centroids, estimates)
    scores.violations = violations(given["points"], labels, centroids, given["rng"])
    if isinstance(found := experiments.support, Support):
        scores.concepts = [replace(row, support_p=found.p_values.get(row.id)) for row in scores.concepts]
        scores.misplaced = with_examples(found.misplaced, arrays["z"], labels, arrays["paths"], tree)
    return scores


def core_scores(
    z: Any, labels: Any, tree: ConceptTree, *, keys: Iterable[str] = CORE, seed: int = 0, **arrays: Any
) -> Scores:
    """Some values of `score` alone. By default the eight core ones, quickly enough to follow a training run."""
    arrays, tree, left_out = checked(z, labels, tree, **arrays)
    return _measure_all(keys, _given(arrays, tree, seed), left_out)[0]


compared_scores = partial(core_scores, keys=COMPARED)


def _given(arrays: dict[str, np.ndarray], tree: ConceptTree, seed: int) -> dict[str, Any]:
    """All that a metric's measure may ask for, by name."""
    points, rng = Points.of(arrays["z"]), np.random.default_rng(seed)
    centroids = Centroids.of(points, arrays["labels"], tree, rng)
    return arrays | {"tree": tree, "points": points, "centroids": centroids, "rng": rng, "seed": seed}


def _has_wider_axes(arrays: dict[str, np.ndarray], tree: ConceptTree) -> bool:
    """An axis that the tree lacks may be a wider concept of another ontology of these classes."""
    axes = arrays.get("axes", np.empty(0, int))
    return bool(((axes == TOP) | (tree.membership.height[axes] > 0)).any())


def _branches(labels: np.ndarray, tree: ConceptTree) -> bool:
    """Whether any sample has several labels, or falls under a concept with several parents."""
    parents = tree.relations.parents[np.flatnonzero(tree.membership.totals(labels))]
    return bool((tree.membership.labels[labels].sum(1) > 1).any() or (parents != parents[:, :1]).any())


def _measure(metric: Metric, given: dict[str, Any]) -> Any:
    """What the metric's measure gives, or the UnsupportedError that says why it gives nothing."""
    parameters = signature(metric.measure).parameters
    for name, parameter in parameters.items():
        if name not in given and parameter.default is parameter.empty:
            return UnsupportedError(f"the latents have no `{name}`")
    try:
        return metric.measure(**{name: given[name] for name in parameters if name in given})
    except UnsupportedError as reason:
        return reason


def _measure_all(keys: Iterable[str], given: dict[str, Any], left_out: str) -> tuple[Scores, dict[str, Estimate]]:
    """Each metric's value or the reason that it has none, and the estimates behind the values."""
    scores, estimates = Scores(), {}
    if left_out:
        scores.notes["images"] = left_out
    for metric in map(METRICS.__getitem__, keys):
        results = _measure(metric, given)
        if "{}" not in metric.key:
            results = {None: results}
        elif isinstance(results, UnsupportedError):
            continue
        for member, result in results.items():
            key, title, meaning = (words.format(member) for words in (metric.key, metric.title, metric.meaning))
            scores.metrics.append(replace(metric, key=key, title=title, meaning=meaning, member=member))
            if isinstance(result, UnsupportedError):
                scores[key], scores.reasons[key] = None, str(result)
                continue
            scores[key], estimates[key] = float(result.value), result
            if result.p_value is not None:
                scores[f"{key}_p"] = result.p_value
            if result.note:
                scores.notes[key] = f"sampled with seed {given['seed']}: {result.note}"
    return scores, estimates


def _record_intervals(given: dict[str, Any], estimates: dict[str, Estimate], scores: Scores) -> None:
    bounds = {metric.key: metric.bounds for metric in scores.metrics if metric.bounds}
    reasons, labels = dict(scores.reasons), given["labels"]
    for key in bounds:
        try:
            if key in estimates and (influence := estimates[key].influence):
                scores.influences[key] = influence()
        except UnsupportedError as reason:
            reasons[key] = str(reason)
    influences = np.column_stack([scores.influences.get(key, np.zeros(len(labels))) for key in bounds])
    changes = bootstrap_errors(influences, labels, scores.sample_groups, given["rng"])
    for key, errors in zip(bounds, changes.T, strict=True):
        ends = [f"{key}_low", f"{key}_high"]
        if key in estimates and (interval := estimates[key].interval):
            scores.update(zip(ends, interval, strict=True))
        elif np.ptp(errors) > 1e-12:
            scores.update(zip(ends, np.clip(estimates[key].value + errors, *bounds[key]).tolist(), strict=True))
        else:
            scores.update(dict.fromkeys(ends))
            scores.reasons.update(dict.fromkeys(ends, reasons.get(key, "every resample gives the same value")))


def _record_chance(given: dict[str, Any], estimates: dict[str, Estimate], scores: Scores, trained: bool) -> None:
    """The mean of each metric over trees in which the classes that have samples have changed places."""
    rng, centroids, values = given["rng"], given["centroids"], defaultdict(list)
    kinds = {"shuffled"} if trained else {"shuffled", "untrained"}
    rows = rng.permutation(len(given["labels"]))[:_SHUFFLE_SAMPLES]
    fewer = some_rows(given, rows) | {"points": given["points"][rows], "most": _SHUFFLE_RELATIVES}
    for _ in range(np.clip(_SHUFFLED_CLASSES // len(centroids.classes), _FEWEST_SHUFFLES, SHUFFLES)):
        moved = np.arange(len(given["tree"].membership))  # the axes keep their concepts
        moved[centroids.classes] = rng.permutation(centroids.classes)
        shuffled = fewer | {key: moved[fewer[key]] for key in named("classes", fewer)}
        shuffled["centroids"] = replace(centroids, classes=moved[centroids.classes])
        for metric in scores.metrics:
            if metric.chance in kinds and isinstance(result := _measure(metric, shuffled), Estimate):
                values[metric.key].append(float(result.value))
    for key, kind in {metric.key: metric.chance for metric in scores.metrics if metric.chance}.items():
        chance = (np.mean(values[key]) if values[key] else estimates[key].chance) if key in estimates else None
        scores[f"{key}_shuffled"] = None if chance is None else float(chance)
        if chance is None:
            reason = _TRAINED if kind == "untrained" and trained else "the samples that were drawn cannot support it"
            scores.reasons[f"{key}_shuffled"] = scores.reasons.get(key, reason)
    if len(rows) < len(given["labels"]):
        scores.notes["shuffled"] = f"sampled with seed {scores['seed']}: {len(rows):,} samples, and all centroids"
