"""Choose the solver's settings on held-out samples. A change is taken only if it wins by more than chance would."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hastcw.graph.relations import TOP
from hastcw.labels.coarse import narrowed_labels
from hastcw.labels.space import LabelSpace
from hastcw.model.dataset import Split, enough_of
from hastcw.model.prior.head import PriorHead
from hastcw.model.prior.solver import Problem, Settings
from hastcw.terminal import say

_ENOUGH_HELD_OUT = 1000
_NARROW = 64
"""Up to so many features are taken for measurements: a kernel lift is tried, and rows are not scaled to unit length."""
_MOST_UNLABELLED = 20_000
"""Their graph of neighbours takes time in the square of their number."""


class Solver:
    """Fits heads to any rows of some samples. `labels` are positions, which may be coarse, or TOP for none."""

    def __init__(self, views: Sequence[np.ndarray], labels: np.ndarray, space: LabelSpace, seed: int) -> None:
        self.views, self.labels, self.space, self.seed = views, labels, space, seed
        labelled = np.flatnonzero(labels != TOP)
        deviations = views[0][labelled[:: 1 + len(labelled) // 2000]].std(0, dtype=float)
        is_embedding = len(deviations) > _NARROW and deviations.max() < 20 * np.median(deviations)
        self.settings = Settings(scaling="unit" if is_embedding else "standard")
        if space.multi_label:  # where a logit stands alone, and not against many others
            self.settings = replace(self.settings, margin=3, variance=2)
        self._solved: dict[bytes, PriorHead] = {}
        """The search's best heads, by their rows."""

    def fit(self, rows: np.ndarray) -> PriorHead:
        return self._solved.pop(rows.tobytes(), None) or self._problem(rows, self.settings).solve(self.settings)

    def tune(self, splits: Sequence[Split]) -> None:
        """Try one change at a time, on as many pairs of (training rows, held-out rows) as it takes to judge them."""
        if not splits:
            return
        say("Choosing the solver's settings on held-out samples")
        splits = enough_of(splits, _ENOUGH_HELD_OUT)
        problems = [self._problem(rows, self.settings) for rows, _ in splits]
        heads = [problem.solve(self.settings) for problem in problems]
        errors = self._errors(heads, splits)
        for alternatives in self._changes(TOP in self.labels[splits[0][0]]):
            for change in alternatives:
                settings, posed = replace(self.settings, **change), problems
                if change.keys() & {"scaling", "frequency", "unlabelled"}:
                    posed = [self._problem(rows, settings) for rows, _ in splits]
                rivals = [problem.solve(settings) for problem in posed]
                gains = errors - (rival_errors := self._errors(rivals, splits))
                if gains.mean() > gains.std() / np.sqrt(len(gains)) + 1e-4:
                    self.settings, problems, heads, errors = settings, posed, rivals, rival_errors
                    break
        self._solved = {rows.tobytes(): head for (rows, _), head in zip(splits, heads, strict=True)}

    def _changes(self, has_unlabelled: bool) -> Iterator[list[dict[str, Any]]]:
        """Of each list, the first that wins is taken."""
        if self.views[0].shape[1] <= _NARROW:
            yield from ([{"frequency": frequency}] for frequency in (1, 2.5, 6))
        else:
            yield [{"scaling": "standard" if self.settings.scaling == "unit" else "unit"}]
        if has_unlabelled:
            yield [{"unlabelled": True}]
        yield [{"shrinkage": 0.95, "margin": 3}, {"shrinkage": 0.05}]
        yield [{"variance": 7 * self.settings.variance, "margin": 3}, {"variance": self.settings.variance / 7}]

    def _problem(self, rows: np.ndarray, settings: Settings) -> Problem:
        is_labelled = self.labels[rows] != TOP
        unlabelled = np.random.default_rng(self.seed).permutation(rows[~is_labelled])[:_MOST_UNLABELLED]
        rows = np.append(rows[is_labelled], unlabelled) if settings.unlabelled else rows[is_labelled]
        labels = self.labels[rows]
        if settings.unlabelled or self.space.tree.coarse_labels:
            labels = narrowed_labels(self.views[0][rows], labels, self.space)
        features = np.concatenate([view[rows] for view in self.views])
        return Problem(features, np.tile(labels, len(self.views)), self.space, settings, self.seed)

    def _errors(self, heads: list[PriorHead], splits: Sequence[Split]) -> np.ndarray:
        """Each held-out sample's Brier score. It is steadier than accuracy, and wrong labels do not rule it."""
        rows = [held_out[:: 1 + len(held_out) // (3 * _ENOUGH_HELD_OUT)] for _, held_out in splits]
        evidence = np.concatenate([head.evidence(self.views[0][some]) for head, some in zip(heads, rows, strict=True)])
        logits, labels = (
            np.ascontiguousarray(self.space.logits(evidence), np.float32),
            self.labels[np.concatenate(rows)],
        )
        logits /= self.space.best_temperature(logits, labels)
        self.space.loss(logits, self.space.targets(labels))  # which leaves the probabilities less the targets
        return np.square(logits).sum(1, dtype=float)
