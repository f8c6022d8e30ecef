"""The headline scores in plain words."""

from bisect import bisect_right
from dataclasses import dataclass

from hastcw.metrics.figures import FIGURES
from hastcw.metrics.scores import TOLERATED_SHORTFALL, ConceptScores, Scores

STEPS = 0.25, 0.5, 0.8
"""The shares of the way from chance to a perfect score at which the wording changes."""
CONCEPT_FIGURES = {"accuracy": "accuracy", "axis_auc": "axis AUC", "cpcc": "CPCC", "brother_cousin": "brother < cousin"}

_QUALITY = "Poor: little better than guessing.", "Weak: it is often wrong.", "Fairly good.", "Good."
_EXTENT = "do not", "do so weakly", "mostly do", "do"
_HEADLINES = {
    "top1": ("{:.0%}", "of the test photos get the right class"),
    "mistake_severity": ("{:.2f}", "levels up the tree, on average, a mistake meets the true class; lower is better"),
    "cpcc": ("{:.2f}", "correlation of the distances between classes with the ontology's (CPCC)"),
    "brother_cousin": ("{:.0%}", "of the time, a photo lies nearer a brother class than a cousin"),
    "axis_auc": ("{:.0%}", "of the time, a concept's axis ranks its own photo above another (AUC)"),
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


def is_it_good(scores: Scores) -> Answer:
    grade = _grade(scores, "top1")
    words = "With one class, there is nothing to tell apart." if grade is None else _QUALITY[grade]
    return Answer(words, [_headline(scores, key) for key in ("top1", "mistake_severity")])


def does_it_respect(scores: Scores) -> Answer:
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
        words = ["No", "Weakly", "Mostly", "Yes"][grades["axes"]] + (
            ", in both its axes and its distances." if grades["axes"] else ": neither its axes nor its distances do."
        )
    else:
        words = "; ".join(f"its {part} {_EXTENT[grade]}" for part, grade in grades.items()).capitalize() + "."
    return Answer(words, [_headline(scores, key) for key in ("axis_auc", "cpcc", "brother_cousin")])


def shortfall(key: str, value: float) -> float:
    """Of one concept's figure: from 0 at best to 1 at chance, as in `ConceptScores.shortfalls`."""
    return min((1 - value) * (2 if key in ("axis_auc", "brother_cousin") else 1), 1)


def complaint(row: ConceptScores) -> str:
    """What is wrong with a concept that needs attention."""
    sentences = {
        "accuracy": "{:.0%} of its photos are recognised",
        "axis_auc": "its axis picks it out poorly (AUC {:.2f})",
        "cpcc": "its distances stray from the ontology's (CPCC {:.2f})",
        "brother_cousin": "a brother is nearer than a cousin {:.0%} of the time",
    }
    faults = [
        sentence.format(value) + (f", and it is most often taken for {row.mistaken_for}" if key == "accuracy" else "")
        for key, sentence in sentences.items()
        if (value := getattr(row, key)) is not None and shortfall(key, value) > TOLERATED_SHORTFALL
    ]
    text = "; ".join(faults)
    return f"{text[:1].upper()}{text[1:]}."


def _grade(scores: Scores, key: str) -> int | None:
    """From 0 to 3. A score whose interval reaches down to chance gets 0."""
    value, chance = scores[key], scores.chance(key)
    if value is None or chance is None or chance >= 1:
        return None
    lowest = (scores.interval(key) or (value,))[0]
    return 0 if lowest <= chance else bisect_right(STEPS, (value - chance) / (1 - chance))


def _headline(scores: Scores, key: str) -> Headline:
    value, chance, interval = scores[key], scores.chance(key), scores.interval(key)
    if value is None:
        return Headline(f"{FIGURES[key].title} cannot be measured: {scores.reasons[key]}.")
    pattern, words = _HEADLINES[key]

    def show(number: float) -> str:
        return pattern.format(number).replace("-0.00", "0.00").replace("-", "−")

    return Headline(
        words,
        show(value),
        "" if chance is None else show(chance),
        " to ".join(map(show, interval or ())),
        None if chance is None or FIGURES[key].better == "lower" else (max(value, 0), max(chance, 0)),
    )
