"""In which order an expert's time buys most: likely mistakes and new kinds first, and one of each case before two."""

import numpy as np

from hastcw.model.prior.basis import unit_rows

_MOST_COMPARED = 2000
"""A row is compared with so many of the rows before it."""
_SHARPNESS = 4


def review_order(risks: np.ndarray, features: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """The rows, the first to review first. `risks` are the probabilities that their answers are wrong.

    A row's risk is divided among itself and the riskier rows of its kind, as far as it resembles each. So the n-th
    copy of a case counts for an n-th.
    """
    order, worth, centre = np.lexsort((-risks, kinds)), risks.astype(float), features.mean(0)
    for rows in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1):
        for start in range(0, len(rows), _MOST_COMPARED):
            some, earlier = rows[start : start + _MOST_COMPARED], rows[: min(start, _MOST_COMPARED)]
            points = unit_rows(features[np.append(earlier, some)] - centre)
            likeness = (points[len(earlier) :] @ points.T).clip(0) ** _SHARPNESS
            worth[some] /= 1 + np.tril(likeness, len(earlier) - 1).sum(1)
    return np.argsort(-worth, kind="stable")
