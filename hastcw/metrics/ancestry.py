"""Questions about ancestors, asked for millions of pairs at once and in memory that does not grow with the depth."""

import numpy as np
from scipy.sparse import csr_array

from hastcw.graph.spans import TOP, Spans


def membership(concepts: np.ndarray, relations: Spans[np.ndarray]) -> csr_array:
    """(len(concepts), len(tree)) A one where the row's concept is the column's or lies below it."""
    lines = relations.lineage[concepts]
    rows, levels = np.nonzero(lines != TOP)
    return csr_array((np.ones(len(rows)), (rows, lines[rows, levels])), shape=(len(concepts), len(relations.parent)))


def common_depth(a: np.ndarray, b: np.ndarray, relations: Spans[np.ndarray]) -> np.ndarray:
    """The depth of the lowest common ancestor, by bisection."""
    deepest = np.minimum(relations.depth[a], relations.depth[b])
    depth = np.zeros_like(deepest)
    for bit in reversed(range(int(deepest.max(initial=0)).bit_length())):
        trial = np.minimum(depth + (1 << bit), deepest)
        depth = np.where(relations.lineage[a, trial] == relations.lineage[b, trial], trial, depth)
    return depth


def path_length(a: np.ndarray, b: np.ndarray, relations: Spans[np.ndarray]) -> np.ndarray:
    """The number of edges between the concepts."""
    return relations.depth[a] + relations.depth[b] - 2 * common_depth(a, b, relations)


def severity(a: np.ndarray, b: np.ndarray, relations: Spans[np.ndarray]) -> np.ndarray:
    """The height of the lowest common ancestor, or 0 where the concepts are the same."""
    return np.where(a == b, 0, relations.height[relations.lineage[a, common_depth(a, b, relations)]])
