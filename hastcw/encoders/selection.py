"""Which features of a large sparse matrix to keep. No label is looked at, so held-out scores stay fair."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array

from hastcw.data.matrix import MOST_DENSE

_MOST_TO_PROJECT, _ROWS_A_FEATURE = 4096, 8
"""With fewer rows for each feature, principal components would fit those rows' own noise."""
_BINS, _FEWEST_ROWS = 20, 10


def room_for(rows: int) -> int:
    """How many features to keep: those that may be dense, or as many as can be projected onto their components."""
    return max(MOST_DENSE // rows, min(rows // _ROWS_A_FEATURE, _MOST_TO_PROJECT))


def most_variable(blocks: Iterable[csr_array], count: int) -> np.ndarray:
    """The features that vary most, in all or beside others of a like mean, as a rare type's markers do."""
    from scipy.stats import rankdata

    moments = [(block.shape[0], block.sum(0), block.power(2).sum(0), (block != 0).sum(0)) for block in blocks]
    rows, sums, squares, filled = (np.sum(part, axis=0, dtype=float) for part in zip(*moments, strict=True))
    mean = sums / rows
    variance, excess = squares / rows - mean**2, np.zeros(len(mean))
    common = np.flatnonzero((filled >= _FEWEST_ROWS) & (mean > 0))
    for alike in filter(len, np.array_split(common[np.argsort(mean[common])], _BINS)):
        dispersion = variance[alike] / mean[alike]
        excess[alike] = dispersion / (np.median(dispersion) + 1e-12)
    ranks = np.minimum(rankdata(-variance), rankdata(-excess))
    return np.sort(np.argsort(ranks, kind="stable")[:count])
