"""Several labels a sample, or none.

Each concept is a question of its own, since a softmax could name only the combinations that it has seen.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logit

from hastcw.errors import HastcwError
from hastcw.labels.costs import Cost, miss_costs
from hastcw.labels.predictions import Answer, Predictions
from hastcw.labels.space import LabelSpace


class MultiLabel(LabelSpace):
    """A logit for each axis, which is that concept's evidence."""

    multi_label = True

    @property
    def columns(self) -> tuple[str, ...]:
        return self.tree.axes

    def targets(self, positions: np.ndarray) -> csr_array:
        return self.tree.membership.matrix[positions][:, self.first_axis :]

    def unseen(self, positions: np.ndarray) -> np.ndarray:
        """None, since a sample's labels say of every other concept that it is absent."""
        return np.zeros(len(self.columns), bool)

    def logits(self, evidence: np.ndarray) -> np.ndarray:
        return evidence

    def loss(self, logits: np.ndarray, targets: csr_array) -> float:
        cells = targets.nonzero()
        total = np.logaddexp(0, logits).sum(dtype=float) - logits[cells].sum(dtype=float)
        expit(logits.clip(-40, out=logits), out=logits)
        logits[cells] -= 1
        return total

    def discriminant(self, means: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of each concept's samples against all the others."""
        others = -means * (shares / (1 - shares))[:, None]
        return means - others, logit(shares) - (np.square(means) - np.square(others)).sum(1) / 2

    def evidence_weights(self, weights: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return weights

    def can_hold(self, fits: np.ndarray) -> bool:
        """Each concept may have a label of its own."""
        return bool(fits.any(0).all()) and (len(fits) > 0 or () in self.tree.combinations)

    def predictions(self, logits: np.ndarray, **columns: Any) -> Predictions:
        always_there = (0, 0), (self.first_axis, 0)
        return _MultiLabelPredictions(
            self, np.pad(logits.astype(float), always_there, constant_values=np.inf), **columns
        )


class _MultiLabelPredictions(Predictions):
    """The logits are (N, concepts). A concept is as probable as the least probable of itself and its ancestors."""

    @cached_property
    def class_probabilities(self) -> np.ndarray:
        return self.concept_probabilities[:, self.space.classes]

    @cached_property
    def concept_probabilities(self) -> np.ndarray:
        return expit(
            np.minimum.reduceat(self.logits[:, self.space.lines.indices], self.space.lines.indptr[:-1], axis=1)
        )

    def set_probabilities(self, answers: Sequence[Answer]) -> np.ndarray:
        """As if the labels were independent."""
        return np.where(
            self.asserted(answers)[:, self.space.classes], self.class_probabilities, 1 - self.class_probabilities
        ).prod(1)

    def given(self, present: csr_array, absent: Sequence[int] = ()) -> Self:
        known = np.where(present.toarray() > 0, np.inf, self.logits)
        under, left = self.space.lines[self.space.classes], ~self.space.at_or_below(absent)
        emptied = (under.sum(0) > 0) & (left[self.space.classes] @ under == 0)  # all its labels are ruled out
        return replace(self, logits=np.where(left & ~emptied, known, -np.inf))

    def likeliest(self) -> list[Answer]:
        return self._completed(np.ones(len(self.tree)))

    def cheapest(self, costs: Sequence[Cost]) -> list[Answer]:
        """Asserting a concept wrongly costs 1, so one that costs c to miss is asserted above 1 / (1 + c)."""
        if not costs:
            raise HastcwError(
                "This run gives a sample several labels, so a mistake has no one severity. "
                "Say what it costs to miss a concept, such as --cost 'rust=10'."
            )
        return self._completed(miss_costs(costs, self.tree))

    def _completed(self, costs: np.ndarray) -> list[Answer]:
        """The labels that pass their thresholds, from the cost of missing each concept.

        A wider concept counts only if it is given or costly, and then brings the likeliest label below it.
        """
        counted = np.isposinf(self.logits) | (costs > 1)
        counted[:, self.space.classes] = True
        chosen = counted & (self.concept_probabilities > 1 / (1 + costs))
        under = self.space.lines[self.space.classes].tocsc()
        labels = chosen[:, self.space.classes]
        odds = np.where(
            self.class_probabilities > 0,
            self.class_probabilities,
            np.isfinite(self.logits[:, self.space.classes]) - 1.0,
        )

        def add_likeliest(rows: np.ndarray, columns: np.ndarray) -> None:
            rows = np.flatnonzero(rows & ~labels[:, columns].any(1))
            if len(rows) and len(columns):
                labels[rows, columns[odds[np.ix_(rows, columns)].argmax(1)]] = True

        wanting = np.flatnonzero((chosen & (labels @ under == 0)).any(0))
        for concept in wanting[np.argsort(-self.tree.membership.depth[wanting], kind="stable")]:
            add_likeliest(chosen[:, concept], under.indices[slice(*under.indptr[concept : concept + 2])])
        if () not in self.tree.combinations:
            add_likeliest(np.ones(len(labels), bool), np.arange(len(self.space.classes)))
        return self._most_specific((labels @ under > 0) | chosen)

    def _most_specific(self, allowed: np.ndarray) -> list[Answer]:
        return self.space.lowest(allowed)
