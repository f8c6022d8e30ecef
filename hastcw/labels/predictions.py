"""From a model's logits to its answers, through the membership matrix.

With one label a sample, the classes compete in a softmax. With several, each concept is a question of its own, since a
softmax could name only the combinations that it has seen. Either way an answer is a tuple of concept positions.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, softmax

from hastcw.errors import HastcwError
from hastcw.graph.tree import JOINER, ConceptTree
from hastcw.labels.costs import Cost, cost_matrix, miss_costs

Answer = tuple[int, ...]
"""The most specific concepts that are asserted, in tree order. Their ancestors are asserted with them."""

_ROUNDING = 1e-6  # of a sum of float32 probabilities


def concepts_under(labels: Sequence[Collection[str]], tree: ConceptTree) -> csr_array:
    """(N, concepts) The rows of U for each sample's concept ids. An id that the tree lacks adds nothing."""
    position = {id_: at for at, id_ in enumerate(tree.ids)}
    return _rows([[position[id_] for id_ in own if id_ in position] for own in labels], tree)


def _rows(sets: Sequence[Collection[int]], tree: ConceptTree) -> csr_array:
    ends, columns = np.cumsum([0, *map(len, sets)]), np.fromiter(chain.from_iterable(sets), np.int64)
    chosen = csr_array((np.ones_like(columns), columns, ends), shape=(len(sets), len(tree)))
    return (chosen @ tree.membership.matrix[: len(tree)]).minimum(1)


@dataclass(frozen=True, eq=False)
class Predictions(ABC):
    """What a model makes of N samples."""

    logits: np.ndarray
    tree: ConceptTree

    @staticmethod
    def of(logits: np.ndarray, tree: ConceptTree) -> "Predictions":
        """From logits for `tree.classes` or, if the tree has combinations of labels, for `tree.axes`."""
        if not tree.combinations:
            return OneLabel(logits.astype(float), tree)
        always_there = (0, 0), (len(tree) - len(tree.axes), 0)
        return SeveralLabels(np.pad(logits.astype(float), always_there, constant_values=np.inf), tree)

    @property
    @abstractmethod
    def of_classes(self) -> np.ndarray:
        """(N, classes) The probability that the sample has each of `tree.classes` as a label."""

    @property
    @abstractmethod
    def of_concepts(self) -> np.ndarray:
        """(N, concepts) The probability that the sample falls under each concept. No child's exceeds its parent's."""

    @abstractmethod
    def of_answers(self, answers: Sequence[Answer]) -> np.ndarray:
        """(N,) The probability that a sample's labels are exactly these."""

    @abstractmethod
    def given(self, present: csr_array, absent: Sequence[int] = ()) -> Self:
        """Once it is known that the samples fall under the `present` concepts, and under no `absent` one.

        `present` has a row of U for each sample, or one for all.
        """

    @abstractmethod
    def likeliest(self) -> list[Answer]: ...

    @abstractmethod
    def cheapest(self, costs: Sequence[Cost]) -> list[Answer]:
        """The answers whose expected cost is least."""

    @abstractmethod
    def _most_specific(self, allowed: np.ndarray) -> list[Answer]:
        """The answers that assert as much as they can of the `allowed` (N, concepts)."""

    def confident(self, confidence: float) -> list[Answer]:
        """The most specific answers whose concepts are at least so probable."""
        return self._most_specific(self.of_concepts >= confidence * (1 - _ROUNDING))

    def backed_off(self, threshold: float) -> list[Answer]:
        """What is left of the likeliest answers when only concepts above this probability may be asserted."""
        return self._most_specific(self.asserted(self.likeliest()) & (self.of_concepts > threshold))

    def least_safe_thresholds(self, truth: csr_array) -> np.ndarray:
        """(N,) From which threshold up `backed_off` is true of a sample whose concepts are its row of `truth`."""
        false = np.where(self.asserted(self.likeliest()) & (truth.toarray() == 0), self.of_concepts, 0).max(1)
        return np.maximum(false, np.where(truth.sum(1) > 0, self.of_nothing, 0))

    @cached_property
    def of_nothing(self) -> np.ndarray:
        """(N,) The probability of "none of these" where that is the likeliest answer, and elsewhere 0."""
        return np.where([not answer for answer in self.likeliest()], np.prod(1 - self.of_classes, axis=1), 0)

    def asserted(self, answers: Sequence[Answer]) -> np.ndarray:
        """(N, concepts) The answers' concepts and their ancestors."""
        return _rows(answers, self.tree).toarray() > 0

    def ids(self, answers: Sequence[Answer]) -> list[str]:
        """Each answer as a class is written: ids, joined."""
        return [JOINER.join(self.tree.ids[at] for at in answer) for answer in answers]

    @cached_property
    def classes(self) -> np.ndarray:
        """The positions of `tree.classes`."""
        classes = set(self.tree.classes)
        return np.flatnonzero([id_ in classes for id_ in self.tree.ids])

    @cached_property
    def _lines(self) -> csr_array:
        """(concepts, concepts) Each concept's row of U."""
        return self.tree.membership.matrix[: len(self.tree)]

    def _at_or_below(self, concepts: Sequence[int]) -> np.ndarray:
        return self._lines[:, list(concepts)].sum(1) > 0


class OneLabel(Predictions):
    """The logits are (N, classes)."""

    @cached_property
    def of_classes(self) -> np.ndarray:
        return softmax(self.logits, axis=1)

    @cached_property
    def of_concepts(self) -> np.ndarray:
        return np.minimum(self.of_classes @ self._lines[self.classes], 1)

    def of_answers(self, answers: Sequence[Answer]) -> np.ndarray:
        return self.of_classes[np.arange(len(answers)), self.classes.searchsorted([at for (at,) in answers])]

    def given(self, present: csr_array, absent: Sequence[int] = ()) -> Self:
        fits = (present @ self._lines[self.classes].T).toarray() == present.sum(1)[:, None]
        fits &= ~self._at_or_below(absent)[self.classes]
        # Only a sample of a class that the model does not know can fit none.
        return replace(self, logits=np.where(fits | ~fits.any(1, keepdims=True), self.logits, -np.inf))

    def likeliest(self) -> list[Answer]:
        return list(zip(self.classes[self.logits.argmax(1)].tolist()))

    def cheapest(self, costs: Sequence[Cost]) -> list[Answer]:
        """Of equals, the likeliest. A class that has been ruled out is no answer, however cheap."""
        expected = np.where(np.isneginf(self.logits), np.inf, self.of_classes @ cost_matrix(costs, self.tree))
        least = expected <= expected.min(1, keepdims=True) + _ROUNDING
        return replace(self, logits=np.where(least, self.logits, -np.inf)).likeliest()

    def _most_specific(self, allowed: np.ndarray) -> list[Answer]:
        """One concept: the deepest, and of those the likeliest."""
        deepest = np.where(allowed, self.tree.membership.depth + self.of_concepts / 2, 0).argmax(1)
        return [(at,) if row[at] else () for row, at in zip(allowed, deepest.tolist(), strict=True)]


class SeveralLabels(Predictions):
    """The logits are (N, concepts). A concept is as probable as the least probable of itself and its ancestors."""

    @cached_property
    def of_classes(self) -> np.ndarray:
        return self.of_concepts[:, self.classes]

    @cached_property
    def of_concepts(self) -> np.ndarray:
        return expit(np.minimum.reduceat(self.logits[:, self._lines.indices], self._lines.indptr[:-1], axis=1))

    def of_answers(self, answers: Sequence[Answer]) -> np.ndarray:
        """As if the labels were independent."""
        return np.where(self.asserted(answers)[:, self.classes], self.of_classes, 1 - self.of_classes).prod(1)

    def given(self, present: csr_array, absent: Sequence[int] = ()) -> Self:
        known = np.where(present.toarray() > 0, np.inf, self.logits)
        under, left = self._lines[self.classes], ~self._at_or_below(absent)
        emptied = (under.sum(0) > 0) & (left[self.classes] @ under == 0)  # all its labels are ruled out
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
        counted[:, self.classes] = True
        chosen = counted & (self.of_concepts > 1 / (1 + costs))
        under = self._lines[self.classes].tocsc()
        labels = chosen[:, self.classes]
        odds = np.where(self.of_classes > 0, self.of_classes, np.isfinite(self.logits[:, self.classes]) - 1.0)

        def add_likeliest(rows: np.ndarray, columns: np.ndarray) -> None:
            rows = np.flatnonzero(rows & ~labels[:, columns].any(1))
            if len(rows) and len(columns):
                labels[rows, columns[odds[np.ix_(rows, columns)].argmax(1)]] = True

        wanting = np.flatnonzero((chosen & (labels @ under == 0)).any(0))
        for concept in wanting[np.argsort(-self.tree.membership.depth[wanting], kind="stable")]:
            add_likeliest(chosen[:, concept], under.indices[slice(*under.indptr[concept : concept + 2])])
        if () not in self.tree.combinations:
            add_likeliest(np.ones(len(labels), bool), np.arange(len(self.classes)))
        return self._most_specific((labels @ under > 0) | chosen)

    def _most_specific(self, allowed: np.ndarray) -> list[Answer]:
        """All that imply no other."""
        return [tuple(np.flatnonzero(row).tolist()) for row in allowed & (allowed @ self._lines == 1)]
