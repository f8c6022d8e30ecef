"""Each test sample's answer with the evidence for it, and the samples to doubt."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hastcw.errors import HastcwError
from hastcw.explain.explanation import Bar, contribution_heading, contribution_terms
from hastcw.explain.galleries import mistakes
from hastcw.explain.study import Study, legible


@dataclass(frozen=True)
class Decision:
    probability: float
    label_probability: float
    """That the sample's labels are just those that it has."""
    heading: str
    bars: list[Bar]


class Answers:
    """The stored latents are all that is needed, so no photo is opened."""

    def __init__(self, study: Study) -> None:
        from hastcw.explain.attribution import replay

        self._study, self.decisions = study, list[Decision]()
        """By row."""
        self.lack = ""
        """Why there are no decisions, if there are none."""
        if study.run.config.layers or not study.column:
            self.lack = "This run's stored axes do not decide its answers."
            return
        try:
            self.decisions = [
                Decision(seen.probability, of_label, contribution_heading(study, seen), contribution_terms(study, seen))
                for seen, of_label in replay(study)
            ]
        except HastcwError as reason:
            self.lack = f"The model could not be run. {legible(str(reason))}"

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
            "label": study.labels.tolist(),
            "answer": study.predicted.tolist(),
            "runnerUp": study.tree.positions(second).tolist() if len(second) else None,
            "familiarity": None if latents.familiarity is None else latents.familiarity.astype(float).round(2).tolist(),
            "unfamiliar": None if latents.unfamiliar is None else latents.unfamiliar.astype(int).tolist(),
            "probability": [round(one.probability, 3) for one in decisions] or None,
            "ofLabel": [round(one.label_probability, 3) for one in decisions] or None,
            "heading": [one.heading for one in decisions] or None,
            "bars": [one.bars for one in decisions] or None,
        }
