"""The membership matrix U: which concepts each class falls under. All ancestry is read from it."""

from collections.abc import Iterable, Sequence

import networkx as nx
import numpy as np
from scipy.sparse import csr_array

from hastcw.errors import HastcwError

MOST_ONES = 20_000_000


class Membership:
    """U for n concepts and m combinations of them, which are all known by their positions.

    A concept's row holds itself and its ancestors. A combination comes after the concepts, and its row is the union of
    its labels' rows. The methods take arrays of positions, and broadcast.

    >>> fruit, apple, pear, both = range(4)
    >>> membership = Membership([[], [fruit], [fruit]], [[apple, pear]])
    >>> membership.matrix.toarray().tolist()
    [[1, 0, 0], [1, 1, 0], [1, 0, 1], [1, 1, 1]]
    >>> membership.distance(apple, [pear, both]).tolist()
    [2, 1]
    """

    def __init__(self, parents: Sequence[Sequence[int]], combinations: Sequence[Sequence[int]] = ()) -> None:
        concepts = len(parents)
        upwards: nx.DiGraph[int] = nx.DiGraph()
        upwards.add_nodes_from(range(concepts))
        upwards.add_edges_from((concept, parent) for concept in range(concepts) for parent in parents[concept])
        order = list(nx.topological_sort(upwards))
        lines = _lines(parents, reversed(order))
        self.depth = np.ones(concepts, np.int64)
        """(n,) Edges on the longest way up to the unnamed top, so a root has depth 1."""
        self.height = np.zeros(concepts + 1, np.int64)
        """(n + 1,) Edges down to the farthest leaf. The last entry is the top's."""
        for concept in reversed(order):
            for parent in parents[concept]:
                self.depth[concept] = max(self.depth[concept], self.depth[parent] + 1)
        for concept in order:
            for parent in parents[concept] or [concepts]:
                self.height[parent] = max(self.height[parent], self.height[concept] + 1)

        self.labels = _ones([*([concept] for concept in range(concepts)), *combinations], concepts)
        """(n + m, n) The concepts that each class is labelled with."""
        self.matrix: csr_array = (self.labels @ _ones(lines, concepts)).minimum(1).sorted_indices()
        """(n + m, n) U."""
        self.sizes = np.diff(self.matrix.indptr).astype(np.int64)
        """(n + m,) How many concepts each class falls under."""

    def __len__(self) -> int:
        return len(self.sizes)

    def concepts_of(self, position: int) -> np.ndarray:
        """The concepts that a class falls under, each after its parents."""
        concepts = self.matrix.indices[slice(*self.matrix.indptr[position : position + 2])]
        return concepts[np.argsort(self.depth[concepts], kind="stable")]

    def totals(self, classes: np.ndarray | Sequence[int]) -> np.ndarray:
        """(n,) How many of these fall under each concept."""
        return np.bincount(classes, minlength=len(self)) @ self.matrix

    def is_under(self, classes: np.ndarray, concept: int) -> np.ndarray:
        """Whether each class falls under one concept."""
        return self.matrix[:, [concept]].toarray()[classes, 0] > 0

    def shared(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """How many concepts both classes fall under."""
        a, b = np.broadcast_arrays(a, b)
        return self._common(a.ravel(), b.ravel()).sum(1).reshape(a.shape)

    def distance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """How many concepts one class has and the other lacks. On a tree, that is the path's length."""
        return self.sizes[a] + self.sizes[b] - 2 * self.shared(a, b)

    def distances(self, classes: np.ndarray) -> np.ndarray:
        """(k, k) `distance` for all pairs of k classes."""
        rows, sizes = self.matrix[classes], self.sizes[classes]
        return sizes[:, None] + sizes - 2 * (rows @ rows.T).toarray()

    def severity(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The height of the lowest concept above both classes, or 0 where they are the same.

        With several labels it is that of the label, of either class, that has farthest to climb to meet the other.
        """
        a, b = np.broadcast_arrays(a, b)
        worst, top = np.zeros(a.size, np.int64), self.height[-1]
        for one, other in (a.ravel(), b.ravel()), (b.ravel(), a.ravel()):
            pairs, labels = self.labels[one].nonzero()
            if len(pairs):
                below_top = self._common(labels, other[pairs]).multiply(top - self.height[:-1]).max(1)
                np.maximum.at(worst, pairs, top - below_top.toarray().ravel())
        return np.where(a == b, 0, worst.reshape(a.shape))

    def padded(self) -> np.ndarray:
        """(n + m, any) The columns of each row's ones, then n as often as needed: U for a device that gathers."""
        lines = np.full((len(self), self.sizes.max()), self.matrix.shape[1])
        lines[np.arange(lines.shape[1]) < self.sizes[:, None]] = self.matrix.indices
        return lines

    def _common(self, a: np.ndarray, b: np.ndarray) -> csr_array:
        return self.matrix[a].multiply(self.matrix[b])


def _lines(parents: Sequence[Sequence[int]], downwards: Iterable[int]) -> list[np.ndarray]:
    """Each concept with its ancestors."""
    lines, ones = [np.array([concept], np.int32) for concept in range(len(parents))], 0
    for concept in downwards:
        joined = np.concatenate([lines[concept], *(lines[parent] for parent in parents[concept])])
        lines[concept] = np.unique(joined) if len(parents[concept]) > 1 else joined
        if (ones := ones + len(lines[concept])) > MOST_ONES:
            raise HastcwError(
                f"The tree is too deep or too large: its concepts have over {MOST_ONES:,} ancestors in all, which is "
                "the limit. Cut it down to your classes with --labels, --keep or --root."
            )
    return lines


def _ones(rows: Sequence[Sequence[int] | np.ndarray], width: int) -> csr_array:
    columns, starts = np.concatenate([np.asarray(row, np.int32) for row in rows]), np.cumsum([0, *map(len, rows)])
    return csr_array((np.ones(len(columns), np.int32), columns, starts), shape=(len(rows), width))
