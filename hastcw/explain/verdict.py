"""The headline scores in plain words."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from typing import Any

from hastcw.metrics.figures import FIGURES
from hastcw.metrics.scores import TOLERATED_SHORTFALL, ConceptScores, Scores

STEPS = 0.25, 0.5, 0.8
"""The shares of the way from chance to a perfect score at which the wording changes."""
CONCEPT_FIGURES = {"accuracy": "accuracy", "axis_auc": "axis AUC", "cpcc": "CPCC", "brother_cousin": "brother < cousin"}

_QUALITY = "No: it is wrong far too often.", "Hardly: it is often wrong.", "Fairly good.", "Yes."
_EXTENT = "do not", "partly do", "mostly do", "do"
_OF_BOTH = (
    "No: neither its axes nor its distances do.",
    "Partly, in both its axes and its distances.",
    "Mostly, in both its axes and its distances.",
    "Yes, in both its axes and its distances.",
)
_HEADLINES = {
    "top1": (".1%", "of the test {noun}s get the right answer"),
    "macro_f1": (".2f", "F1 of the average label, which falls with both misses and false alarms"),
    "mistake_severity": (".2f", "levels up the tree for the average mistake (a brother is 1)"),
    "cpcc": ("z.2f", "correlation of class distances with the ontology's (CPCC)"),
    "brother_cousin": (".1%", "of the time, a {noun} lies nearer a brother class than a cousin"),
    "axis_auc": (".1%", "of the time, a concept's axis ranks its own {noun} above another (AUC)"),
}
_COMPLAINTS = {
    "accuracy": "{value:.0%} of its {noun}s are recognised, and it is most often taken for {other}.",
    "axis_auc": "Its axis picks it out poorly (AUC\u00a0{value:.2f}).",
    "cpcc": "Its distances to other classes stray from the ontology's (CPCC\u00a0{value:z.2f}).",
    "brother_cousin": "It lies nearer a brother than a cousin only {value:.0%} of the time.",
}


@dataclass(frozen=True)
class Headline:
    """One score as it is shown. Without a value, `words` says why."""

    words: str
    value: str = ""
    chance: str = ""
    interval: str = ""
    meter: tuple[float, float] | None = None
    """The value and its chance level, from 0 to 1."""


@dataclass(frozen=True)
class Answer:
    words: str
    headlines: list[Headline]


def is_it_good(scores: Scores, noun: str, *, several_labels: bool = False) -> Answer:
    """Several labels are judged by F1, since with many of them even a good model seldom gets the whole set right."""
    keys = ("macro_f1", "top1") if several_labels else ("top1", "mistake_severity")
    grade = _grade(scores, keys[0])
    words = "With one class, there is nothing to tell apart." if grade is None else _QUALITY[grade]
    return Answer(words, [_headline(scores, key, noun) for key in keys])


def does_it_respect(scores: Scores, noun: str) -> Answer:
    """Distances are as good as the weaker of their two scores."""
    distances = min(
        (grade for key in ("cpcc", "brother_cousin") if (grade := _grade(scores, key)) is not None), default=None
    )
    grades = {
        part: grade
        for part, grade in [("axes", _grade(scores, "axis_auc")), ("distances", distances)]
        if grade is not None
    }
    if not grades:
        words = "There is too little here to tell."
    elif len(grades) == 2 and len(set(grades.values())) == 1:
        words = _OF_BOTH[grades["axes"]]
    else:
        words = "; ".join(f"its {part} {_EXTENT[grade]}" for part, grade in grades.items()).capitalize() + "."
    return Answer(words, [_headline(scores, key, noun) for key in ("axis_auc", "cpcc", "brother_cousin")])


def shortfall(row: ConceptScores, key: str) -> float:
    """Of one of the concept's figures: from 0 at best to 1 at chance."""
    others: dict[str, Any] = dict.fromkeys(CONCEPT_FIGURES.keys() - {key})
    return max(replace(row, **others).shortfalls, default=0)


def complaint(row: ConceptScores, noun: str) -> str:
    """The two worst things about a concept that needs attention."""
    keys = sorted(CONCEPT_FIGURES, key=lambda key: -shortfall(row, key))[:2]
    return " ".join(
        _COMPLAINTS[key].format(value=getattr(row, key), other=row.mistaken_for, noun=noun)
        for key in keys
        if shortfall(row, key) > TOLERATED_SHORTFALL
    )


def _grade(scores: Scores, key: str) -> int | None:
    """From 0 to 3."""
    value, chance = scores[key], scores.chance(key)
    if value is None or chance is None or chance >= 1:
        return None
    return bisect_right(STEPS, (value - chance) / (1 - chance))


def _headline(scores: Scores, key: str, noun: str) -> Headline:
    value, chance, interval = scores[key], scores.chance(key), scores.interval(key)
    if value is None:
        return Headline(f"{FIGURES[key].title} cannot be measured: {scores.reasons[key]}.")
    pattern, words = _HEADLINES[key]

    def show(number: float) -> str:
        return format(number, pattern).replace("-", "−")

    return Headline(
        words.format(noun=noun),
        show(value),
        "" if chance is None else show(chance),
        " to ".join(map(show, interval or ())),
        None if chance is None or FIGURES[key].better == "lower" else (max(value, 0), max(chance, 0)),
    )
