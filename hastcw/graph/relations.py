"""Who is whose child, brother and cousin, as index arrays that grow in step with the tree."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

if TYPE_CHECKING:
    import torch

Array = TypeVar("Array", bound=Any)

TOP = -1
"""The position of the unnamed top, under which the roots hang."""


@dataclass(frozen=True)
class Relations(Generic[Array]):
    """Index arrays by position: numpy arrays, or tensors after `to`.

    A short row repeats its first entry. One with no entry at all, as a combination of labels has no one place in the
    tree, holds a number below TOP that no other row does. The methods take arrays of positions and broadcast:
    `are_brothers(labels[:, None], labels)` is a batch's mask.
    """

    parents: Array
    """(classes, any) The parents' positions, the chosen one first. A root's is TOP."""
    grandparents: Array
    """(classes, any) The parents' parents."""

    @staticmethod
    def of(parents: Sequence[Sequence[int]], combinations: int = 0) -> Relations[np.ndarray]:
        """From each concept's parent positions, and the number of combinations that follow the concepts."""
        above = [list(some) or [TOP] for some in parents] + [[]] * combinations
        grandparents = ([far for near in some if near != TOP for far in above[near]] for some in above)
        return Relations(_padded(above), _padded(grandparents))

    @property
    def parent(self) -> Array:
        """(classes,) The chosen parent."""
        return self.parents[:, 0]

    def to(self, device: torch.device | str) -> Relations[torch.Tensor]:
        """The same relations as LongTensors on a device."""
        import torch

        return Relations(*(torch.as_tensor(array, device=device) for array in (self.parents, self.grandparents)))

    def are_brothers(self, a: Array, b: Array) -> Array:
        """Whether two different concepts share a parent. Roots are brothers."""
        return _meet(self.parents, a, b) & (a != b)

    def are_cousins(self, a: Array, b: Array) -> Array:
        """Whether the concepts share a grandparent, and no parent."""
        return _meet(self.grandparents, a, b) & ~_meet(self.parents, a, b)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "parents" not in state:  # pickled in format 1, inside a loss or a tree
            single = Relations.of([[] if parent == TOP else [parent] for parent in state["parent"].tolist()])
            state = vars(single if isinstance(state["parent"], np.ndarray) else single.to(state["parent"].device))
        vars(self).update(state)


def _padded(rows: Iterable[Sequence[int]]) -> np.ndarray:
    filled = [list(dict.fromkeys(row)) or [TOP - 1 - place] for place, row in enumerate(rows)]
    width = max(map(len, filled))
    return np.array([row + row[:1] * (width - len(row)) for row in filled], np.int64)


def _meet(table: Array, a: Array, b: Array) -> Array:
    """Whether two rows have an entry in common. A column at a time, so that memory grows with the width alone."""
    left, right = table[a], table[b]
    met = (left[..., :1] == right).any(-1)
    for column in range(1, table.shape[1]):
        met = met | (left[..., column : column + 1] == right).any(-1)
    return met
