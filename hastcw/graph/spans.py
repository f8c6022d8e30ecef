"""Who is whose child, brother and cousin, as index arrays that grow in step with the tree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

if TYPE_CHECKING:
    import torch

Array = TypeVar("Array", bound=Any)

TOP = -1
"""The position of the unnamed top, under which the roots hang."""


@dataclass(frozen=True)
class Spans(Generic[Array]):
    """Index arrays over a tree's n concepts: numpy arrays, or tensors after `to`.

    Concepts are numbered breadth-first, so the children of one concept are consecutive, and so are its
    grandchildren. Each relation is therefore a span `[start, stop)` of positions, never a list of pairs.
    The methods take arrays of positions and broadcast: `are_brothers(labels[:, None], labels)` is a batch's mask.
    """

    parent: Array
    """(n,) The parent's position, or TOP."""
    depth: Array
    """(n,) Edges up to the top, so a root has depth 1."""
    height: Array
    """(n + 1,) Edges down to the farthest leaf. The last entry, `height[TOP]`, is the top's."""
    children: Array
    """(n, 2) The span of the children."""
    brothers: Array
    """(n, 2) The span of the parent's children, the concept itself among them."""
    cousins: Array
    """(n, 2) The span of the grandparent's grandchildren, the brothers among them. A root's is its brothers'."""
    lineage: Array
    """(n, greatest depth + 1) The concept's ancestor at each depth, from the top to itself, then padded with TOP."""

    @staticmethod
    def from_parents(parents: Sequence[int]) -> Spans[np.ndarray]:
        """Build them from each concept's parent position, in breadth-first order."""
        parent = np.array(parents, dtype=np.int64)
        size = len(parent)
        depth, height = np.zeros(size + 1, dtype=np.int64), np.zeros(size + 1, dtype=np.int64)
        for concept in range(size):
            depth[concept] = depth[parent[concept]] + 1
        for concept in reversed(range(size)):
            height[parent[concept]] = max(height[parent[concept]], height[concept] + 1)

        lineage = np.full((size + 1, depth.max() + 1), TOP)
        for level in range(1, depth.max() + 1):
            members = np.flatnonzero(depth == level)
            lineage[members] = lineage[parent[members]]
            lineage[members, level] = members

        grandparent = np.where(parent == TOP, TOP - 1, parent[parent])
        return Spans(
            parent=parent,
            depth=depth[:size],
            height=height,
            children=_spans(parent, np.arange(size)),
            brothers=_spans(parent, parent),
            cousins=_spans(grandparent, grandparent),
            lineage=lineage[:size],
        )

    def to(self, device: torch.device | str) -> Spans[torch.Tensor]:
        """The same relations as LongTensors on a device."""
        import torch

        return Spans(*(torch.as_tensor(getattr(self, field.name), device=device) for field in fields(self)))

    def are_brothers(self, a: Array, b: Array) -> Array:
        """Whether two different concepts have the same parent. Roots are brothers."""
        return _within(self.brothers[a], b) & (a != b)

    def are_cousins(self, a: Array, b: Array) -> Array:
        """Whether the concepts' parents are brothers."""
        return _within(self.cousins[a], b) & ~_within(self.brothers[a], b)

    def is_under(self, a: Array, b: Array) -> Array:
        """Whether `a` is `b` or lies below it."""
        return self.lineage[a, self.depth[b]] == b

    def common_depth(self, a: Array, b: Array) -> Array:
        """The depth of the lowest common ancestor: 0 if that is the top."""
        line = self.lineage[a]
        return ((line == self.lineage[b]) & (line != TOP)).sum(-1)

    def common_ancestor(self, a: Array, b: Array) -> Array:
        """The position of the lowest common ancestor, which may be TOP."""
        return self.lineage[a, self.common_depth(a, b)]

    def distance(self, a: Array, b: Array) -> Array:
        """The number of edges on the path between the concepts."""
        return self.depth[a] + self.depth[b] - 2 * self.common_depth(a, b)


def _spans(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.stack([np.searchsorted(ordered, values, "left"), np.searchsorted(ordered, values, "right")], axis=1)


def _within(span: Array, position: Array) -> Array:
    return (span[..., 0] <= position) & (position < span[..., 1])
