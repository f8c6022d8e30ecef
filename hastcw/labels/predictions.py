"""What a model makes of a batch of samples, in columns. Probabilities and answers are worked out here, once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.sparse import csr_array

from hastcw.graph.tree import JOINER, ConceptTree
from hastcw.labels.costs import Cost

if TYPE_CHECKING:
    from hastcw.labels.space import LabelSpace

Answer = tuple[int, ...]
"""The positions of the most specific concepts that are asserted, in tree order. Their ancestors are implied."""

ROUNDING = 1e-6  # of a sum of float32 probabilities


@dataclass(frozen=True, eq=False)
class Predictions(ABC):
    """For N samples. `LabelSpace.predictions` makes the kind that suits the task."""

    space: LabelSpace
    logits: np.ndarray
    """Calibrated."""
    z: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    """(N, d) The latents."""
    features: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    """(N, width) The backbone's output, or the array's own rows."""
    evidence: np.ndarray | None = None
    """(N, axes) The terms of the logits, unless a free classifier decides."""
    shallower: dict[str, np.ndarray] = field(default_factory=dict)
    """The named axes' activations in each concept layer but the deepest."""

    def __len__(self) -> int:
        return len(self.logits)

    @property
    def tree(self) -> ConceptTree:
        return self.space.tree

    @property
    @abstractmethod
    def class_probabilities(self) -> np.ndarray:
        """(N, classes) The probability that the sample has each of `tree.classes` as a label."""

    @property
    @abstractmethod
    def concept_probabilities(self) -> np.ndarray:
        """(N, concepts) The probability that the sample falls under each concept. No child's exceeds its parent's."""

    @abstractmethod
    def set_probabilities(self, answers: Sequence[Answer]) -> np.ndarray:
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
        return self._most_specific(self.concept_probabilities >= confidence * (1 - ROUNDING))

    def backed_off(self, threshold: float) -> list[Answer]:
        """What is left of the likeliest answers when only concepts above this probability may be asserted."""
        return self._most_specific(self.asserted(self.likeliest()) & (self.concept_probabilities > threshold))

    def least_safe_thresholds(self, truth: csr_array) -> np.ndarray:
        """(N,) From which threshold up `backed_off` is true of a sample whose concepts are its row of `truth`."""
        false = np.where(self.asserted(self.likeliest()) & (truth.toarray() == 0), self.concept_probabilities, 0).max(1)
        return np.maximum(false, np.where(truth.sum(1) > 0, self.none_probabilities, 0))

    @cached_property
    def none_probabilities(self) -> np.ndarray:
        """(N,) The probability of "none of these" where that is the likeliest answer, and elsewhere 0."""
        answers = self.likeliest()
        return np.where([not answer for answer in answers], self.probabilities(answers), 0)

    def probabilities(self, answers: Sequence[Answer]) -> np.ndarray:
        """(N,) Of each answer's least probable concept, or for an empty one that the sample has no label."""
        rows = zip(answers, self.concept_probabilities, np.prod(1 - self.class_probabilities, axis=1), strict=True)
        return np.array([concepts[list(answer)].min() if answer else none for answer, concepts, none in rows])

    def runner_up(self, row: int, answer: Answer) -> int | None:
        """The likeliest class that a sample's answer rules out, where labels compete."""
        return None

    def asserted(self, answers: Sequence[Answer]) -> np.ndarray:
        """(N, concepts) The answers' concepts and their ancestors."""
        return self.space.rows(answers).toarray() > 0

    def ids(self, answers: Sequence[Answer]) -> list[str]:
        """Each answer as a class is written: ids, joined."""
        return [JOINER.join(self.tree.ids[at] for at in answer) for answer in answers]
