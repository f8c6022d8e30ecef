"""A figure's value with what it takes to bootstrap it, or the reason that it has none."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

RESAMPLES = 1000
SHUFFLES = 20


class UnsupportedError(Exception):
    """The tree or the input cannot support a figure. The message is the reason that the user sees."""


@dataclass(frozen=True)
class Estimate:
    value: float | np.floating
    influence: Callable[[], np.ndarray] | None = None
    """Gives (images,): to first order, what the value gains when the image is counted once more."""
    by_concept: Mapping[int, float] = field(default_factory=dict)
    """The same figure for single concepts, by position."""
    chance: float | np.floating | None = None
    """The chance level of a figure that ignores the tree, so that shuffling the tree would not show it."""
    note: str = ""
    """What was sampled, if anything."""


def bootstrap_errors(influences: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(2, figures) The 2.5% and 97.5% points of each figure's change, when images are redrawn within their classes.

    A resample's change is the sum of the drawn images' influences, (images, figures). Scoring each resample afresh
    would be biased as well as slow: it adds the sampling noise a second time, which pushes centroids apart.

    Drawing m − 1 of a class's m images and scaling by m / (m − 1) makes the variance right for small classes too
    (Rao and Wu's rescaling). Classes of one image show no spread alone, so they are redrawn as one group.
    """
    groups = np.where(np.bincount(labels)[labels] > 1, labels, -1)
    order = np.argsort(groups, kind="stable")
    changes = np.zeros((RESAMPLES, influences.shape[1]))
    for group in np.split(influences[order], np.flatnonzero(np.diff(groups[order])) + 1):
        if (size := len(group)) > 1:
            scaled = (group - group.mean(0)) * size / (size - 1)
            for part in np.array_split(changes, min(1 + size // 1000, RESAMPLES)):
                part += scaled[rng.integers(size, size=(size - 1, len(part)))].sum(0)
    return np.quantile(changes, [0.025, 0.975], axis=0)
