"""One run's scores in plain words, with how sure they are and what they hide."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from hastcw.errors import listing
from hastcw.explain.study import Study
from hastcw.metrics.scores import Scores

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
    "top1": Wording(".1%", "of the held-out {noun}s get the right answer", "getting the answer right"),
    "macro_f1": Wording(
        ".2f", "F1 of the average label, which falls with both misses and false alarms", "finding each label"
    ),
    "mistake_severity": Wording(
        ".2f", "levels up the tree for the average mistake (a brother is 1)", "keeping mistakes mild"
    ),
    "axis_auc": Wording(
        ".1%", "of the time, a concept's axis ranks its own {noun} above another (AUC)", "giving each concept an axis"
    ),
    "cpcc": Wording(
        "z.2f", "correlation of class distances with the ontology's (CPCC)", "following the ontology's distances"
    ),
    "brother_cousin": Wording(
        ".1%", "of the time, a {noun} lies nearer a brother class than a cousin", "keeping brothers together"
    ),
    "r_precision": Wording(".1%", "of a {noun}'s nearest latents are of its own class (R-precision)"),
}
_PARTS = {"axes": ["axis_auc"], "distances": ["cpcc", "brother_cousin"]}
_QUALITY = "no", "hardly", "fairly good", "yes"
_EXTENT = "do not", "partly do", "mostly do", "do"
_OF_BOTH = (
    "No: neither its axes nor its distances do.",
    "Partly, in both its axes and its distances.",
    "Mostly, in both its axes and its distances.",
    "Yes, in both its axes and its distances.",
)


class Verdict(NamedTuple):
    words: str
    remarks: list[str]
    """The exceptions and the doubts."""
    keys: list[str]
    """The metrics that are shown with it."""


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
        names = listing((study.names[label] for label in failing), _NAMED)
        remarks.insert(0, f"Recognised less than half of the time: {names}.")
    if low != high:
        remarks.append(f"The samples cannot settle it: the answer may be “{_QUALITY[low]}” or “{_QUALITY[high]}”.")
    return Verdict(f"{words}.", [*filter(None, remarks)], keys)


def does_it_respect(study: Study) -> Verdict:
    """Distances are as good as the weaker of their two scores."""
    scores, grades, remarks = study.scores, {}, [study.axes_note]
    for part, keys in _PARTS.items():
        if known := [found for key in keys if (found := _grades(study, key))]:
            grades[part], low, high = np.min(known, axis=0).tolist()
            if low != high:
                remarks.append(f"The samples cannot settle whether its {part} {_EXTENT[low]} or {_EXTENT[high]}.")
    if not grades:
        words = "There is too little here to tell."
    elif len(grades) == 2 and len(set(grades.values())) == 1:
        words = _OF_BOTH[grades["axes"]]
    else:
        words = "; ".join(f"its {part} {_EXTENT[grade]}" for part, grade in grades.items()).capitalize() + "."
    if exceptions := _exceptions(scores, [key for part, grade in grades.items() if grade > 1 for key in _PARTS[part]]):
        some = f"{len(exceptions):,} of the {len(scores.concepts):,} concepts"
        remarks.insert(0, f"Except in {some}: {listing(exceptions, _NAMED)}.")
    return Verdict(words, [*filter(None, remarks)], ["axis_auc", "cpcc", "brother_cousin", "r_precision"])


def written(key: str, number: float) -> str:
    return format(number, WORDING[key].pattern).replace("-", "−")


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
        f"The {right.mean():.0%} of right answers flatters, because the common cases are the easy ones: "
        f"{study.names[classes[sizes.argmax()]]} alone is {sizes.max() / sizes.sum():.0%} of the samples. "
        f"The average {kind} gets {average:.0%}."
    )


def _grades(study: Study, key: str) -> list[int]:
    """From 0 to 3: of a metric and of the ends of its interval, or none if it cannot be judged."""
    value, chance, interval = study.scores[key], study.scores.chance(key), study.scores.interval(key)
    if value is None or chance is None or chance >= 1:
        return []
    if interval is None:
        # A faultless score does not vary from resample to resample, but few samples may be faultless by luck.
        interval = 0.025 ** (1 / len(study.labels)) if value == 1 else value, value
    return [bisect_right(STEPS, (score - chance) / (1 - chance)) for score in (value, *interval)]
