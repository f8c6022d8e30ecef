"""What scoring returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from hastcw.metrics.experiments import LEVEL, Misplaced

CHANCE_BY_CONCEPT = {"accuracy": 0, "axis_auc": 0.5, "cpcc": 0, "brother_cousin": 0.5}
TOLERATED_SHORTFALL = 0.2
"""A concept needs attention when one of its metrics is more than this share of the way down to chance."""


@dataclass(frozen=True)
class Metric:
    """One score: how to compute it and how to show it. With `{}` in its key it is a series, such as one by level."""

    key: str
    group: str
    title: str
    better: Literal["higher", "lower"] | None
    """None for a check, which puts another metric in perspective."""
    meaning: str
    measure: Callable[..., Any]
    """Gives an Estimate, or for a series a dict of them. Its parameters name what it is given: arrays of `Latents`,
    with concepts as positions, and `tree`, `points`, `centroids`, `parts`, `experiments` and `rng`."""
    core: bool = False
    heading: str = ""
    """Over a narrow column."""
    bounds: tuple[float, float] | None = None
    """If it has an interval, the range that this cannot leave."""
    chance: Literal["shuffled", "untrained", "estimate"] | None = None
    """Whether its chance level comes from shuffling the tree, or with the estimate. Methods train on an "untrained"
    one, so shuffling gives its chance level only for a model that never saw the tree."""
    member: str | int | None = None
    """Which one of a series it is."""


@dataclass(frozen=True)
class ConceptScores:
    """One row of the table by concept. A metric that does not apply to the concept is None."""

    id: str
    name: str
    depth: int
    images: int
    """Those labelled with the concept or with one below it."""
    accuracy: float | None
    """The share of them that were predicted to be in the concept."""
    axis_auc: float | None
    axis_auc_brothers: float | None
    cpcc: float | None
    """For a class: the correlation of its distances to the other classes with the tree's."""
    brother_cousin: float | None
    """For a class: over the triples that start from its samples."""
    parent_uncle: float | None
    nearest: str | None
    """For a class: the name of the class with the nearest centroid."""
    mistaken_for: str | None
    """The name of the class outside the concept that its samples were given most often."""
    f1: float | None = None
    """Of the question whether a sample falls under the concept."""
    average_precision: float | None = None
    """Of the samples ranked by the concept's probability, or else by its axis."""
    support: float | None = None
    """For a wider concept: how much nearer its children lie to each other than to its siblings' children."""
    support_p: float | None = None
    """Its p-value, unless there are too few of those for one to be small."""

    @property
    def shortfalls(self) -> dict[str, float]:
        """Of those of `CHANCE_BY_CONCEPT` that apply: each from 0 at best to 1 at chance or below."""
        values = {key: value for key in CHANCE_BY_CONCEPT if (value := getattr(self, key)) is not None}
        return {key: min((1 - value) / (1 - CHANCE_BY_CONCEPT[key]), 1) for key, value in values.items()}


@dataclass(frozen=True)
class Violation:
    """Three classes, by name, where the model puts the cousin nearer than the brother."""

    concept: str
    brother: str
    cousin: str
    share: float
    """Of the triples of their samples, those in which the brother is not the nearer."""


class Scores(dict[str, float | None]):
    """Metrics by key, as a flat dict. One that the input cannot support is None.

    Beside a metric may stand `KEY_low` and `KEY_high`, its 95% interval, and `KEY_shuffled`, its chance level.
    """

    def __init__(self) -> None:
        super().__init__()
        self.metrics: list[Metric] = []
        """The metrics, without their intervals and chance levels, in the order to show them."""
        self.reasons: dict[str, str] = {}
        """Why each None is None, by key."""
        self.notes: dict[str, str] = {}
        """What was sampled or left out, by key. It is empty when every metric used every sample."""
        self.influences: dict[str, np.ndarray] = {}
        """By key, (samples,): what the metric gains when a sample is counted once more, if that can be told."""
        self.sample_groups: np.ndarray | None = None
        """(samples,) The number of each one's group."""
        self.concepts: list[ConceptScores] = []
        """Each concept that has samples, depth-first."""
        self.violations: list[Violation] = []
        """The worst violation of each class that has one, worst first."""
        self.misplaced: list[Misplaced] = []
        """The classes that fit better under another parent, the most suspect first."""

    @property
    def is_supported(self) -> bool | None:
        """Whether the data follow the tree better than they do shuffled ones. None if that was not tested."""
        return None if (p_value := self.get("support_p")) is None else p_value <= LEVEL

    def interval(self, key: str) -> tuple[float, float] | None:
        low, high = self.get(f"{key}_low"), self.get(f"{key}_high")
        return None if low is None or high is None else (low, high)

    def chance(self, key: str) -> float | None:
        return self.get(f"{key}_shuffled")

    def weakest_concepts(self, most: int = 5) -> list[ConceptScores]:
        """The concepts that need attention, worst first."""
        short = [row for row in self.concepts if max(row.shortfalls.values(), default=0) > TOLERATED_SHORTFALL]
        return sorted(short, key=lambda row: (-sum(row.shortfalls.values()), -row.images))[:most]

    def remarks(self) -> list[str]:
        """The notes, as sentences."""
        subjects = {metric.key: metric.title for metric in self.metrics} | {"shuffled": "Chance"}
        return [f"{subjects[key]} was {note}." if key in subjects else f"{note}." for key, note in self.notes.items()]

    def flat(self) -> dict[str, float | str | None]:
        """What `score --json` prints: the metrics, then each `KEY_reason` and `KEY_note`."""
        reasons = {f"{key}_reason": reason for key, reason in self.reasons.items()}
        return {**self, **reasons, **{f"{key}_note": note for key, note in self.notes.items()}}
