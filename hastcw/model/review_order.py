"""In which order an expert's time buys most: likely mistakes and new kinds first, and one of each case before two.

Reviewing a row removes its own risk, and through `update` some of that of the rows like it. The order is greedy in the
risk that is removed, which is submodular, as in facility location.
"""

import heapq
from collections.abc import Iterator

import numpy as np

from hastcw.model.novelty import SHARE_OF_NEW

_MOST_COMPARED = 256
"""Rows are compared within sets of at most so many."""
_WIDE = 100
"""With fewer features than this, near rows often differ in class, so the kernel narrows."""
_SHARPNESS = 4
"""Of the Gaussian kernel, in mean squared distances between rows. It was chosen on validation data."""


def review_order(risks: np.ndarray, features: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """The rows, the first to review first. `risks` are the chances of their being wrong, and only one kind's are alike.

    The risks are squared, or many nearly sure rows would count for more than a likely mistake.

    >>> review_order(np.array([0.9, 0.9, 0.1, 0.5]), np.eye(3)[[0, 0, 1, 2]], np.zeros(4)).tolist()
    [0, 3, 2, 1]
    """
    order, gains = np.argsort(kinds, kind="stable"), np.empty(len(risks))
    some = features[:: 1 + len(features) // 5000].astype(float)
    some = some.clip(*np.quantile(some, [0.02, 0.98], axis=0))  # or one wild row would make all the others alike
    centre, deviations = some.mean(0), some.std(0)
    scale = np.divide(1, deviations * np.sqrt(2 * np.count_nonzero(deviations)), out=0 * centre, where=deviations > 0)
    for kind in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1):
        for rows in _halved(kind, features):
            gains[rows] = _gains(np.square(risks[rows]), _likeness((features[rows] - centre) * scale))
    return np.lexsort((-risks, -gains.round(9)))


def at_their_own_share(novelties: np.ndarray) -> np.ndarray:
    """For the share of new kinds that these inputs seem to have, by EM (Saerens, Latinne and Decaestecker, 2002).

    As they come, they assume so many that in a table with none they would push the likely mistakes back. The share
    is never raised, since known classes under other conditions look new too.
    """
    new, known, adjusted = novelties / SHARE_OF_NEW, (1 - novelties) / (1 - SHARE_OF_NEW), novelties
    for _ in range(30):
        share = np.clip(adjusted.mean(), 0.01, SHARE_OF_NEW)
        adjusted = share * new / (share * new + (1 - share) * known)
    return adjusted


def _likeness(points: np.ndarray) -> np.ndarray:
    products = points @ points.T
    squares = (products.diagonal()[:, None] + products.diagonal() - 2 * products).clip(0)
    return np.exp(-_SHARPNESS * max(_WIDE / points.shape[1], 1) ** 2 * squares)


def _halved(rows: np.ndarray, features: np.ndarray) -> Iterator[np.ndarray]:
    """Across a random direction, so that copies stay together."""
    if len(rows) <= _MOST_COMPARED:
        yield rows
        return
    direction = np.random.default_rng(len(rows)).standard_normal(features.shape[1], np.float32)
    for half in np.array_split(rows[np.argsort(features[rows] @ direction, kind="stable")], 2):
        yield from _halved(half, features)


def _gains(risks: np.ndarray, likeness: np.ndarray) -> np.ndarray:
    """What each row removes when its turn comes. Gains only fall, so just the leader's is worked out anew."""
    left, gains = risks.astype(float), np.empty(len(risks))
    heapq.heapify(waiting := [(-gain, row) for row, gain in enumerate((likeness @ left).tolist())])
    while waiting:
        row = heapq.heappop(waiting)[1]
        gains[row] = gain = float(likeness[row] @ left)
        if waiting and gain < -waiting[0][0]:
            heapq.heappush(waiting, (-gain, row))
        else:
            left *= 1 - likeness[row]
    return gains
