"""Which run is better, and at what: paired differences on the same held-out samples. A tie is no win."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from hastcw.explain.study import Study
from hastcw.explain.verdict import WORDING, signed, written
from hastcw.metrics.catalogue import METRICS
from hastcw.metrics.estimate import bootstrap_errors
from hastcw.runs.comparison import tested_on, tree_shape

_WITH_ANY_TREE = "top1", "macro_f1"
_WITH_ONE_TREE = "mistake_severity", "axis_auc", "cpcc", "brother_cousin"


class Cell(NamedTuple):
    """One metric of one run."""

    value: str
    gap: str = ""
    """How far it is from the run with the best value, and the 95% interval of that."""
    behind: bool = False
    """Whether that is more than the draw of the samples could explain."""


class Ranking:
    """Runs that were scored on the same samples, with the same classes."""

    def __init__(self, studies: list[Study]) -> None:
        self.studies, self.rows = studies, [_in_shared_order(study) for study in studies]
        """Each run's rows, in an order in which the same place holds the same sample."""
        self.same_tree = len({tree_shape(study.run) for study in studies}) == 1
        keys = [*_WITH_ANY_TREE, *_WITH_ONE_TREE] if self.same_tree else [*_WITH_ANY_TREE]
        if all(study.axes_note for study in studies):  # then the axes are noise in all
            keys = [key for key in keys if key != "axis_auc"]
        self.table = {key: self._cells(key) for key in keys if all(study.scores[key] is not None for study in studies)}

    def leaders(self, key: str) -> tuple[int, ...]:
        """The run with the best value, and those that cannot be told from it."""
        return tuple(run for run, cell in enumerate(self.table[key]) if not cell.behind)

    @property
    def words(self) -> str:
        """A run is better only if it is behind in nothing, and each other run is behind in something."""
        unbeaten = [run for run in range(len(self.studies)) if all(run in self.leaders(key) for key in self.table)]
        if len(unbeaten) == len(self.studies):
            return "These samples cannot tell them apart."
        if len(unbeaten) == 1:
            return f"{self._names(unbeaten)} is {'the best' if len(self.studies) > 2 else 'better'}."
        if unbeaten:
            return f"{self._names(unbeaten)} lead, and these samples cannot tell them apart."
        return "It depends on what you need."

    @property
    def remarks(self) -> list[str]:
        """Who leads at what."""
        skills = defaultdict(list)
        for key in sorted(self.table, key=lambda key: len(self.leaders(key))):
            skills[self.leaders(key)].append(WORDING[key].skill)
        return [f"{self._lead(leaders)} at {_and(names)}." for leaders, names in skills.items()]

    def _lead(self, leaders: tuple[int, ...]) -> str:
        if len(leaders) == len(self.studies):
            return "All of them tie" if len(leaders) > 2 else "They tie"
        return f"{self._names(leaders)} {'leads' if len(leaders) == 1 else 'tie for the lead'}"

    def _names(self, runs: Iterable[int]) -> str:
        return _and([self.studies[run].name for run in runs])

    def _cells(self, key: str) -> list[Cell]:
        values = np.array([study.scores[key] for study in self.studies], float)
        best = int(values.argmin() if METRICS[key].better == "lower" else values.argmax())
        influences = [study.scores.influences.get(key) for study in self.studies]
        cells = []
        for value, influence, rows in zip(values.tolist(), influences, self.rows, strict=True):
            text, gap = written(key, value), value - values[best]
            if text == written(key, values[best]):
                cells.append(Cell(text))
            elif influence is None or (rival := influences[best]) is None:
                cells.append(Cell(text, f"{signed(key, gap)} (too few to judge)"))
            else:
                ends = gap + self._errors(influence[rows] - rival[self.rows[best]])
                low, high = ends.round(3 if "%" in WORDING[key].pattern else 2)  # as shown, so a reader can check a tie
                spread = f"{signed(key, gap)} ({signed(key, low)} to {signed(key, high)})"
                cells.append(Cell(text, spread, behind=not low <= 0 <= high))
        return cells

    def _errors(self, differences: np.ndarray) -> np.ndarray:
        """All classes are drawn from together. Within its own, a small class that one run wins would seem certain."""
        groups, one_class = self.studies[0].scores.sample_groups, np.zeros(len(differences), int)
        groups = None if groups is None else groups[self.rows[0]]
        return bootstrap_errors(differences[:, None], one_class, groups, np.random.default_rng(0))[:, 0]


def rankings(studies: list[Study]) -> list[Ranking]:
    """One for each set of held-out samples that several of the runs share."""
    alike = defaultdict(list)
    for study in studies:
        # Two trees may call a class by different ids, so it goes by its first sample.
        _, first, which = np.unique(study.labels[_in_shared_order(study)], return_index=True, return_inverse=True)
        alike[tested_on(study.run), first[which].tobytes()].append(study)
    return [Ranking(group) for group in alike.values() if len(group) > 1]


def _in_shared_order(study: Study) -> np.ndarray:
    """By each path from its end, since a copy of the data has other beginnings."""
    return np.array(sorted(range(len(study.ids)), key=lambda row: PurePath(study.ids[row]).parts[::-1]))


def _and(words: list[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]
