"""Which run is better, and at what: paired differences on the same test samples. A tie is no win."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from hastcw.explain.study import Study
from hastcw.explain.verdict import WORDING, written
from hastcw.metrics import axes, centroids, detection, predictions, triples
from hastcw.metrics.catalogue import METRICS
from hastcw.metrics.estimate import Estimate, UnsupportedError, bootstrap_errors
from hastcw.metrics.inputs import checked
from hastcw.metrics.points import Points
from hastcw.runs.comparison import tested_on, tree_shape

_WITH_ANY_TREE = "top1", "macro_f1"


@dataclass(frozen=True)
class Standing:
    """A run in one score."""

    value: str
    gap: str = ""
    """How far it is from the run with the best value, and the 95% interval of that."""
    behind: bool = False
    """Whether that is more than the draw of the test samples could explain."""


@dataclass(frozen=True)
class Round:
    """One score of all the runs."""

    key: str
    standings: list[Standing]

    @property
    def leaders(self) -> tuple[int, ...]:
        """The run with the best value, and those that cannot be told from it."""
        return tuple(at for at, standing in enumerate(self.standings) if not standing.behind)


class Contest:
    """Runs that were tested on the same samples, with the same classes."""

    def __init__(self, studies: list[Study]) -> None:
        self.studies, self.rows = studies, [_in_shared_order(study) for study in studies]
        """Each run's rows, in an order in which the same place holds the same sample."""
        self.same_tree = len({tree_shape(study.run) for study in studies}) == 1
        keys = [key for key in WORDING if self.same_tree or key in _WITH_ANY_TREE]
        keys = [key for key in keys if all(study.scores[key] is not None for study in studies)]
        if not any(study.run.record.method.targets for study in studies):  # then the axes are noise in all
            keys = [key for key in keys if key != "axis_auc"]
        influences = [_influences(study, keys) for study in studies]
        self.rounds = [self._round(key, [found.get(key) for found in influences]) for key in keys]

    @property
    def words(self) -> str:
        """A run is better only if it is behind in nothing, and each other run is behind in something."""
        unbeaten = [at for at in range(len(self.studies)) if all(at in one.leaders for one in self.rounds)]
        if len(unbeaten) == len(self.studies):
            return "This test cannot tell them apart."
        if len(unbeaten) == 1:
            return f"{self._names(unbeaten)} is {'the best' if len(self.studies) > 2 else 'better'}."
        if unbeaten:
            return f"{self._names(unbeaten)} lead, and this test cannot tell them apart."
        return "It depends on what you need."

    @property
    def remarks(self) -> list[str]:
        """Who leads at what."""
        skills = defaultdict(list)
        for one in sorted(self.rounds, key=lambda one: len(one.leaders)):
            skills[one.leaders].append(WORDING[one.key].skill)
        return [f"{self._lead(leaders)} at {_and(own)}." for leaders, own in skills.items()]

    def _lead(self, leaders: tuple[int, ...]) -> str:
        if len(leaders) == len(self.studies):
            return "All of them tie" if len(leaders) > 2 else "They tie"
        return f"{self._names(leaders)} {'leads' if len(leaders) == 1 else 'tie for the lead'}"

    def _names(self, runs: Iterable[int]) -> str:
        return _and([self.studies[at].name for at in runs])

    def _round(self, key: str, influences: list[np.ndarray | None]) -> Round:
        values = np.array([study.scores[key] for study in self.studies], float)
        best = int(values.argmin() if METRICS[key].better == "lower" else values.argmax())
        standings = []
        for at, (value, own) in enumerate(zip(values.tolist(), influences, strict=True)):
            text, gap = written(key, value), value - values[best]
            if text == written(key, values[best]):
                standings.append(Standing(text))
            elif own is None or (rival := influences[best]) is None:
                standings.append(Standing(text, f"{_signed(key, gap)} (too few to judge)"))
            else:
                ends = gap + self._errors(own[self.rows[at]] - rival[self.rows[best]])
                low, high = (_rounded(key, end) for end in ends)  # as shown, so that a reader can check the tie
                spread = f"{_signed(key, gap)} ({_signed(key, low)} to {_signed(key, high)})"
                standings.append(Standing(text, spread, behind=not low <= 0 <= high))
        return Round(key, standings)

    def _errors(self, differences: np.ndarray) -> np.ndarray:
        """All classes are drawn from together. Within its own, a small class that one run wins would seem certain."""
        groups = _arrays(self.studies[0]).get("groups")
        groups = None if groups is None else groups[self.rows[0]]
        one_class = np.zeros(len(differences), int)
        return bootstrap_errors(differences[:, None], one_class, groups, np.random.default_rng(0))[:, 0]


def contests(studies: list[Study]) -> list[Contest]:
    """One for each set of test samples that several of the runs share."""
    alike = defaultdict(list)
    for study in studies:
        # Two trees may call a class by different ids, so it goes by its first sample.
        _, first, which = np.unique(study.labels[_in_shared_order(study)], return_index=True, return_inverse=True)
        alike[tested_on(study.run), first[which].tobytes()].append(study)
    return [Contest(group) for group in alike.values() if len(group) > 1]


def _in_shared_order(study: Study) -> np.ndarray:
    """By each path from its end, since a copy of the data has other beginnings."""
    return np.array(sorted(range(len(study.ids)), key=lambda row: PurePath(study.ids[row]).parts[::-1]))


def _arrays(study: Study) -> dict[str, np.ndarray]:
    return checked(study.z, study.run.latents.labels, study.tree, groups=study.run.latents.groups)[0]


def _influences(study: Study, keys: list[str]) -> dict[str, np.ndarray]:
    """By score, (samples,): what it gains when a sample is counted once more. A score that cannot tell is left out."""
    arrays, labels, tree, rng = _arrays(study), study.labels, study.tree, np.random.default_rng(0)
    points = Points.of(arrays["z"])
    measures: dict[str, Callable[[], Estimate]] = {
        "top1": lambda: predictions.top1(labels, study.predicted, tree),
        "macro_f1": lambda: detection.f1(labels, study.predicted, tree),
        "mistake_severity": lambda: predictions.mistake_severity(labels, study.predicted, tree),
        "axis_auc": lambda: axes.axis_auc(study.z, labels, study.axes, tree),
        "cpcc": lambda: centroids.cpcc(
            centroids.Centroids.of(points, labels, tree, rng), points, labels, arrays.get("groups")
        ),
        "brother_cousin": lambda: triples.brother_cousin(points, labels, tree, rng),
    }
    found = {}
    for key in keys:
        with suppress(UnsupportedError):
            if influence := measures[key]().influence:
                found[key] = influence()
    return found


def _rounded(key: str, gap: float) -> float:
    return round(gap, 3 if "%" in WORDING[key].pattern else 2)


def _signed(key: str, gap: float) -> str:
    """The gap between two percentages is in points."""
    return (f"{100 * gap:+z.1f}" if "%" in WORDING[key].pattern else f"{gap:+z.2f}").replace("-", "−")


def _and(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
