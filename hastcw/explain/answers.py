"""Each held-out sample's answer with its path and its evidence, and the samples to doubt."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hastcw.errors import HastcwError
from hastcw.explain.explanation import Bar, contribution_heading, contribution_terms
from hastcw.explain.galleries import mistakes
from hastcw.explain.study import Study, legible


class Step(NamedTuple):
    """One concept on the way down the tree to a sample's answer, or to its label."""

    concept: int
    value: float | None
    """Its probability, or else its activation. A concept with no axis has no activation."""
    is_answered: bool
    """Whether the answer falls under it."""
    mark: str
    """Says if it is the answer, the label or both."""


@dataclass(frozen=True)
class Decision:
    probability: float
    label_probability: float
    """That the sample's labels are just those that it has."""
    heading: str
    bars: list[Bar]
    path: list[Step]


class Answers:
    """The stored latents are all that is needed, so no photo is opened."""

    def __init__(self, study: Study) -> None:
        from hastcw.explain.attribution import replay

        self._study, self.decisions = study, list[Decision]()
        """By row."""
        self._outlines: dict[tuple[int, int], list[Step]] = {}
        self.lack = ""
        """Why there are no decisions, if there are none."""
        if study.run.config.layers or not study.column:
            self.lack = "This model does not decide by its concept axes alone, so its answers have no evidence to show."
            return
        try:
            for row, (seen, of_label, probabilities) in enumerate(replay(study)):
                heading, bars = contribution_heading(study, seen), contribution_terms(study, seen)
                path = self._path(row, probabilities)
                self.decisions.append(Decision(seen.probability, of_label, heading, bars, path))
        except HastcwError as reason:
            self.lack = f"The evidence cannot be shown. {legible(str(reason))}"

    @property
    def orders(self) -> dict[str, list[int]]:
        """Rows to look through, each list from the most telling. One that the run cannot support is left out."""
        study, decisions = self._study, self.decisions
        orders = {"all": study.in_turn.tolist(), "mistakes": mistakes(study)}
        if decisions:  # as `audit` ranks them
            orders["suspects"] = sorted(orders["mistakes"], key=lambda row: decisions[row].label_probability)
        if (familiarity := study.run.latents.familiarity) is not None:
            orders["strangers"] = np.argsort(familiarity, kind="stable").tolist()
        return orders

    def columns(self) -> dict[str, Any]:
        """For the page's script, a list by row of each thing that it says of a sample, or None."""
        study, latents, decisions = self._study, self._study.run.latents, self.decisions
        second = () if latents.ranked is None else latents.ranked[:, 1:2].ravel()
        return {
            "file": [study.path(row) for row in range(len(study.ids))],
            "text": study.texts or None,
            "label": study.labels.tolist(),
            "answer": study.predicted.tolist(),
            "runnerUp": study.tree.positions(second).tolist() if len(second) else None,
            "familiarity": None if latents.familiarity is None else latents.familiarity.astype(float).round(2).tolist(),
            "unfamiliar": None if latents.unfamiliar is None else latents.unfamiliar.astype(int).tolist(),
            "probability": [round(one.probability, 3) for one in decisions] or None,
            "ofLabel": [round(one.label_probability, 3) for one in decisions] or None,
            "heading": [one.heading for one in decisions] or None,
            "bars": [one.bars for one in decisions] or None,
            "path": [one.path for one in decisions] or self._paths_of_activations(),
        }

    def _paths_of_activations(self) -> list[list[Step]]:
        study = self._study
        activations = np.full(len(study.tree), np.nan)
        paths = []
        for row, scaled in enumerate(study.scaled(study.z)):
            activations[study.axes] = scaled
            paths.append(self._path(row, activations))
        return paths

    def _path(self, row: int, values: np.ndarray) -> list[Step]:
        """`values` has one for each concept, or NaN."""
        pair = self._study.predicted[row], self._study.labels[row]
        if pair not in self._outlines:
            self._outlines[pair] = _outline(self._study, *pair)
        return [
            step if np.isnan(value := values[step.concept]) else step._replace(value=round(float(value), 2))
            for step in self._outlines[pair]
        ]


def _outline(study: Study, answer: int, label: int) -> list[Step]:
    """The concepts over both classes, depth-first and without values."""
    answered, ends = study.over([answer]), {"answer": study.labels_of(answer), "label": study.labels_of(label)}
    return [
        Step(concept, None, concept in answered, " and ".join(mark for mark in ends if concept in ends[mark]))
        for concept in study.depth_first(study.over([answer, label]))
    ]
