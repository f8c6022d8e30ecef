"""One label a sample: the classes compete in a softmax."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from hastcw.labels.costs import Cost, cost_matrix
from hastcw.labels.predictions import ROUNDING, Answer, Predictions
from hastcw.labels.space import LabelSpace


class SingleLabel(LabelSpace):
    """A logit for each class: the sum of the evidence for its concepts."""

    multi_label = False

    @property
    def columns(self) -> tuple[str, ...]:
        return self.tree.classes

    def targets(self, positions: np.ndarray) -> csr_array:
        return self.tree.membership.labels[positions][:, self.classes]

    def unseen(self, positions: np.ndarray) -> np.ndarray:
        return ~np.isin(self.classes, positions)

    def logits(self, evidence: np.ndarray) -> np.ndarray:
        return evidence @ self.membership.T

    def loss(self, logits: np.ndarray, targets: csr_array) -> float:
        cells = np.arange(len(logits)), targets.indices
        logits -= logits.max(1, keepdims=True)
        true_logits = logits[cells].sum(dtype=float)
        # Far smaller probabilities would be subnormal in float32, which makes the products with them very slow.
        totals = np.exp(logits.clip(-40, out=logits), out=logits).sum(1)
        logits /= totals[:, None]
        logits[cells] -= 1
        return np.log(totals).sum(dtype=float) - true_logits

    def discriminant(self, means: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return means, np.log(shares) - np.square(means).sum(1) / 2

    def evidence_weights(self, weights: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return steps

    def can_hold(self, fits: np.ndarray) -> bool:
        return bool(fits.all(1).any())

    def predictions(self, logits: np.ndarray, **columns: Any) -> Predictions:
        return _SingleLabelPredictions(self, logits.astype(float), **columns)


class _SingleLabelPredictions(Predictions):
    """The logits are (N, classes)."""

    @cached_property
    def class_probabilities(self) -> np.ndarray:
        return softmax(self.logits, axis=1)

    @cached_property
    def concept_probabilities(self) -> np.ndarray:
        return np.minimum(self.class_probabilities @ self.space.lines[self.space.classes], 1)

    def set_probabilities(self, answers: Sequence[Answer]) -> np.ndarray:
        return self.class_probabilities[
            np.arange(len(answers)), self.space.classes.searchsorted([at for (at,) in answers])
        ]

    def given(self, present: csr_array, absent: Sequence[int] = ()) -> Self:
        fits = (present @ self.space.lines[self.space.classes].T).toarray() == present.sum(1)[:, None]
        fits &= ~self.space.at_or_below(absent)[self.space.classes]
        # Only a sample of a class that the model does not know can fit none.
        return replace(self, logits=np.where(fits | ~fits.any(1, keepdims=True), self.logits, -np.inf))

    def likeliest(self) -> list[Answer]:
        return list(zip(self.space.classes[self.logits.argmax(1)].tolist()))

    def cheapest(self, costs: Sequence[Cost]) -> list[Answer]:
        """Of equals, the likeliest. A class that has been ruled out is no answer, however cheap."""
        expected = np.where(np.isneginf(self.logits), np.inf, self.class_probabilities @ cost_matrix(costs, self.tree))
        least = expected <= expected.min(1, keepdims=True) + ROUNDING
        return replace(self, logits=np.where(least, self.logits, -np.inf)).likeliest()

    def runner_up(self, row: int, answer: Answer) -> int | None:
        classes = self.space.classes
        covered = np.isin(classes, answer)
        if not covered.any():
            covered = self.space.lines[classes][:, list(answer)].sum(1) == len(answer)
        rivals = np.where(covered, -np.inf, self.logits[row])
        return int(classes[rivals.argmax()]) if np.isfinite(rivals).any() else None

    def _most_specific(self, allowed: np.ndarray) -> list[Answer]:
        """The deepest concept, and of those the likeliest. With several parents, the others that can hold with it."""
        deepest = np.where(allowed, self.tree.membership.depth + self.concept_probabilities / 2, 0).argmax(1)
        lines = self.space.lines[self.space.classes]
        held = np.where(lines[:, deepest].T.toarray(), allowed @ lines.T + self.class_probabilities / 2, -1)
        return self.space.lowest(allowed & (lines[held.argmax(1)].toarray() > 0))
