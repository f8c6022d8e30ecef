"""The label space: a tree's classes, their rows of U, and all that depends on how many labels a sample has."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array

from hastcw.graph.tree import ConceptTree
from hastcw.labels.predictions import Answer, Predictions

_TEMPERATURES = np.geomspace(0.25, 4, 81)


class LabelSpace(ABC):
    """Concepts and classes go by their positions in the tree."""

    multi_label: ClassVar[bool]

    def __init__(self, tree: ConceptTree) -> None:
        self.tree = tree
        self.first_axis = len(tree) - len(tree.axes)
        """The concepts before this position cover every sample, so they have no axis."""

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """The concept of each logit."""

    @abstractmethod
    def targets(self, positions: np.ndarray) -> csr_array:
        """(N, columns) 1 where a sample's logit should be high, from its class."""

    @abstractmethod
    def unseen(self, positions: np.ndarray) -> np.ndarray:
        """(columns,) The logits of which samples of these classes say nothing."""

    @abstractmethod
    def logits(self, evidence: np.ndarray) -> np.ndarray:
        """The readout, (N, axes) → (N, columns)."""

    @abstractmethod
    def loss(self, logits: np.ndarray, targets: csr_array) -> float:
        """The summed cross-entropy. It leaves its gradient in `logits`, which are large, in place of a copy."""

    @abstractmethod
    def discriminant(self, means: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights and biases of the logits, if the centred samples are unit Gaussians around each column's mean."""

    @abstractmethod
    def evidence_weights(self, weights: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """(axes, any) From the logits' weights, which are sums of their concepts' `steps`."""

    @abstractmethod
    def can_hold(self, fits: np.ndarray) -> bool:
        """Whether a sample can fall under several concepts, from which of them each class `fits` (classes, any)."""

    @abstractmethod
    def predictions(self, logits: np.ndarray, **columns: Any) -> Predictions:
        """From calibrated logits (N, columns), and any other fields of `Predictions`."""

    @cached_property
    def classes(self) -> np.ndarray:
        """The positions of `tree.classes`."""
        return self.positions(self.tree.classes)

    @cached_property
    def lines(self) -> csr_array:
        """(concepts, concepts) Each concept's row of U."""
        return self.tree.membership.matrix[: len(self.tree)]

    @cached_property
    def membership(self) -> csr_array:
        """(columns, axes) U."""
        return self.lines[self.positions(self.columns)][:, self.first_axis :]

    @cached_property
    def _position(self) -> dict[str, int]:
        return {id_: position for position, id_ in enumerate(self.tree.ids)}

    def positions(self, ids: Collection[str]) -> np.ndarray:
        """Of the concepts with these ids. One that the tree lacks is left out."""
        return np.array([self._position[id_] for id_ in ids if id_ in self._position], np.int64)

    def rows(self, sets: Sequence[Collection[int]]) -> csr_array:
        """(N, concepts) The row of U for each set of concepts."""
        ends, columns = np.cumsum([0, *map(len, sets)]), np.fromiter(chain.from_iterable(sets), np.int64)
        chosen = csr_array((np.ones_like(columns), columns, ends), shape=(len(sets), len(self.tree)))
        return (chosen @ self.lines).minimum(1)

    def at_or_below(self, concepts: Sequence[int]) -> np.ndarray:
        """(concepts,) Whether each lies under any of these."""
        return self.lines[:, list(concepts)].sum(1) > 0

    def lowest(self, chosen: np.ndarray) -> list[Answer]:
        """Of each row's chosen concepts (N, concepts), those that no other of them implies."""
        return [tuple(np.flatnonzero(row).tolist()) for row in chosen & (chosen @ self.lines == 1)]

    def best_temperature(self, logits: np.ndarray, positions: np.ndarray, deviation: float = 0.5) -> float:
        """The most probable T from 1/4 to 4, given that logits / T are those of these classes. There is one maximum.

        A prior with this `deviation` of log T holds it near 1, or a few right answers would make all answers certain.
        """
        targets = self.targets(positions)

        def cost(temperature: float) -> float:
            return self.loss(logits / temperature, targets) + (math.log(temperature) / deviation) ** 2 / 2

        def is_past_the_best(step: int) -> bool:
            lower, higher = map(cost, _TEMPERATURES[step : step + 2].tolist())
            return higher >= lower

        return float(_TEMPERATURES[bisect_left(range(len(_TEMPERATURES) - 1), True, key=is_past_the_best)])
