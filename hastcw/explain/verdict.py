"""One run's scores in plain words, with how sure they are and what they hide."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hastcw.errors import listing, plural
from hastcw.explain.study import Study
from hastcw.explain.support import concepts_by_support
from hastcw.metrics.scores import CHANCE_BY_CONCEPT, Scores

STEPS = 0.25, 0.5, 0.8
"""The shares of the way from chance to a perfect score at which the wording changes."""
FLATTERY = 0.05
"""Top-1 flatters when it lies so far above the accuracy of the average class."""
_NAMED = 3


class Wording(NamedTuple):
    pattern: str
    words: str
    """What follows the value."""
    skill: str = ""
    """What a run that leads in the score is better at."""


WORDING = {
    "support": Wording(".1%", "of the variance between classes is explained by the ontology (support)"),
    "top1_gain": Wording(
        "+z.1%",
        "points of validation accuracy from the tree. With no tree, the same model gets {top1_without_tree:.1%}",
    ),
    "top1": Wording(".1%", "of the held-out {noun}s get the right answer", "getting the answer right"),
    "macro_f1": Wording(
        ".2f", "macro F1: the mean over labels, lowered by misses and by false alarms", "finding each label"
    ),
    "mistake_severity": Wording(
        ".2f",
        "levels up the tree to where a mistake meets its label, on average (1 for a sibling)",
        "keeping mistakes mild",
    ),
    "axis_auc": Wording(
        ".1%",
        "of the time, a concept's axis ranks one of its own {noun}s above an outsider (AUC)",
        "giving each concept an axis",
    ),
    "cpcc": Wording(
        "z.2f",
        "correlation between the classes' distances in the model and in the tree (CPCC)",
        "following the ontology's distances",
    ),
    "brother_cousin": Wording(
        ".1%", "of the time, a {noun} lies nearer a sibling class than a cousin", "keeping siblings together"
    ),
    "r_precision": Wording(".1%", "of a {noun}'s nearest neighbours are of its own class (R-precision)"),
    "novelty_auc": Wording(".1%", "of the time, a new class's {noun} outscores a known one's (AUC; chance: 50%)"),
    "novelty_recall": Wording(".1%", "of the new classes' {noun}s are called a new kind"),
    "novelty_false_alarms": Wording(".1%", "of the known classes' {noun}s are wrongly called a new kind"),
    "novelty_parent": Wording(".1%", "of the new classes' {noun}s are placed under the right parent"),
}
_PARTS = {"axes": ["axis_auc"], "distances": ["cpcc", "brother_cousin"]}
_QUALITY = "no", "hardly", "fairly good", "yes"
_EXTENT = "do not", "partly do", "mostly do", "do"
_DEGREE = "no", "partly", "mostly", "yes"
_TOO_FEW = "There are too few samples to be sure: the verdict{} may be “{}” or “{}”."
_OF_BOTH = (
    "No: neither its axes nor its distances do.",
    "Partly, in both its axes and its distances.",
    "Mostly, in both its axes and its distances.",
    "Yes, in both its axes and its distances.",
)
_TRAINED = (
    "A model follows any tree that it is trained on, even a shuffled one. "
    "So its axes and distances have no chance level, and are no evidence that the ontology is right."
)


class Verdict(NamedTuple):
    words: str
    remarks: list[str]
    """The exceptions and the doubts."""
    keys: list[str]
    """The metrics that are shown with it."""


def do_the_data_support(study: Study) -> Verdict:
    """By the permutation test of `support`, on features that were never trained on the tree."""
    scores = study.scores
    keys = ["support"] if scores["top1_gain"] is None else ["support", "top1_gain"]
    if scores.is_supported is None:
        return Verdict("This was not tested.", [*_what_it_bought(scores)], keys)
    test = f"than shuffled trees do (permutation test, p = {scores['support_p']:.2g})."
    if not scores.is_supported:
        causes = "Either its groups are wrong, or these features do not show what they are based on."
        remarks = [
            f"The ontology explains no more of the classes' differences {test} {causes}",
            *_what_it_bought(scores),
        ]
        return Verdict("No: related classes are no more alike than unrelated ones.", remarks, keys)

    remarks, (held, doubted) = (
        [f"The ontology explains more of the classes' differences {test}"],
        concepts_by_support(scores),
    )
    if doubted:
        some = f"{len(doubted):,} of the {plural(len(held) + len(doubted), 'group')} that could be tested"
        remarks.append(f"No clear support for {some}: {_first_few(row.name for row in doubted)}.")
    if scores.misplaced:
        names = _first_few(one.name for one in scores.misplaced)
        remarks.append(f"{plural(len(scores.misplaced), 'class')} may fit better under another parent: {names}.")
    words = "Yes: related classes are more alike than unrelated ones."
    return Verdict(words, [*remarks, *_what_it_bought(scores)], keys)


def _what_it_bought(scores: Scores) -> Iterator[str]:
    if interval := scores.interval("top1_gain"):
        low, high = np.round(interval, 3)  # as shown
        effect = "raises" if low > 0 else "lowers" if high < 0 else "makes no clear difference to"
        yield f"Knowing the tree {effect} the model's accuracy."


def is_it_good(study: Study) -> Verdict:
    """Several labels are judged by F1, since with many of them even a good model seldom gets the whole set right.

    So is one label where top-1 flatters.
    """
    flattery = _flattery(study)
    keys = ["macro_f1", "top1"] if study.several_labels or flattery else ["top1"]
    if not study.several_labels:
        keys.append("mistake_severity")
    if not (grades := _grades(study, keys[0])):
        return Verdict("With one class, there is nothing to tell apart.", [], keys)

    (grade, low, high), (found, totals) = grades, study.label_tally
    failing = np.flatnonzero(2 * found < totals)
    failing = failing[np.argsort(found[failing] / totals[failing], kind="stable")]
    words, remarks = _QUALITY[grade].capitalize(), [flattery]
    if grade < 2:
        words += ": it is often wrong" if grade else ": it is wrong far too often"
    elif len(failing):
        kind = "labels" if study.several_labels else "classes"
        words += " on the whole" if grade == 3 else ""
        words += f", but not for {len(failing):,} of the {np.count_nonzero(totals):,} {kind}"
    if len(failing):
        names = _first_few(study.names[label] for label in failing)
        remarks.insert(0, f"Recognised less than half of the time: {names}.")
    if low != high:
        remarks.append(_TOO_FEW.format("", _QUALITY[low], _QUALITY[high]))
    return Verdict(f"{words}.", [*filter(None, remarks)], keys)


def does_it_follow(study: Study) -> Verdict:
    """Distances are as good as the weaker of their two scores."""
    scores, grades, remarks = study.scores, {}, [study.axes_note]
    if any(scores[key] is not None and scores.chance(key) is None for keys in _PARTS.values() for key in keys):
        remarks.append(_TRAINED)
    for part, keys in _PARTS.items():
        if known := [found for key in keys if (found := _grades(study, key))]:
            grades[part], low, high = np.min(known, axis=0).tolist()
            if low != high:
                remarks.append(_TOO_FEW.format(f" on its {part}", _DEGREE[low], _DEGREE[high]))
    if not grades:
        words = "There are too few classes to tell."
    elif len(grades) == 2 and len(set(grades.values())) == 1:
        words = _OF_BOTH[grades["axes"]]
    else:
        words = "; ".join(f"its {part} {_EXTENT[grade]}" for part, grade in grades.items()).capitalize() + "."
    if exceptions := _exceptions(scores, [key for part, grade in grades.items() if grade > 1 for key in _PARTS[part]]):
        some = f"{len(exceptions):,} of the {len(scores.concepts):,} concepts"
        remarks.insert(0, f"Except in {some}: {_first_few(exceptions)}.")
    return Verdict(words, [*filter(None, remarks)], ["axis_auc", "cpcc", "brother_cousin", "r_precision"])


def written(key: str, number: float) -> str:
    pattern = WORDING[key].pattern
    return signed(key, number) if pattern.startswith("+") else format(number, pattern).replace("-", "−")


def signed(key: str, gap: float) -> str:
    """The gap between two percentages is in points."""
    return (f"{100 * gap:+z.1f}" if "%" in WORDING[key].pattern else f"{gap:+z.2f}").replace("-", "−")


def _first_few(names: Iterable[str]) -> str:
    return listing((f"“{name}”" if re.search(",| and ", name) else name for name in names), _NAMED)


def _exceptions(scores: Scores, keys: list[str]) -> list[str]:
    """The concepts that are nearer chance than perfect in any of these metrics, worst first."""
    worst = {row.name: max((row.shortfalls.get(key, 0) for key in keys), default=0) for row in scores.concepts}
    return sorted((name for name in worst if worst[name] > 0.5), key=lambda name: -worst[name])


def _flattery(study: Study) -> str:
    classes, which, sizes = np.unique(study.labels, return_inverse=True, return_counts=True)
    right = study.labels == study.predicted
    average = (np.bincount(which, right) / sizes).mean()
    if right.mean() - average < FLATTERY:
        return ""
    kind = "set of labels" if study.several_labels else "class"
    return (
        f"The accuracy of {right.mean():.0%} flatters the model, because the common cases are the easy ones: "
        f"{study.names[classes[sizes.argmax()]]} alone is {sizes.max() / sizes.sum():.0%} of the samples. "
        f"Averaged with each {kind} counted once, it is {average:.0%}."
    )


def _grades(study: Study, key: str) -> list[int]:
    """From 0 to 3: of a metric and of the ends of its interval, or none if it cannot be judged."""
    value, chance, interval = study.scores[key], study.scores.chance(key), study.scores.interval(key)
    if chance is None:  # for a score that the model was trained on, the floor is that of random latents
        chance = CHANCE_BY_CONCEPT.get(key)
    if value is None or chance is None or chance >= 1:
        return []
    if interval is None:
        # A faultless score does not vary from resample to resample, but few samples may be faultless by luck.
        interval = 0.025 ** (1 / len(study.labels)) if value == 1 else value, value
    return [bisect_right(STEPS, (score - chance) / (1 - chance)) for score in (value, *interval)]
