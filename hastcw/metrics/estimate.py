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
    """Gives (samples,): to first order, what the value gains when the sample is counted once more."""
    by_concept: Mapping[int, float] = field(default_factory=dict)
    """The same figure for single concepts, by position."""
    chance: float | np.floating | None = None
    """The chance level of a figure that ignores the tree, so that shuffling the tree would not show it."""
    note: str = ""
    """What was sampled, if anything."""


def share(holds: np.ndarray) -> Estimate:
    """The share of samples for which something holds."""
    return Estimate(holds.mean(), lambda: (holds - holds.mean()) / len(holds))


def bootstrap_errors(
    influences: np.ndarray, labels: np.ndarray, groups: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """(2, figures) The 2.5% and 97.5% points of each figure's change, when samples are redrawn within their classes.

    A resample's change is the sum of the drawn samples' influences, (samples, figures). Scoring each resample afresh
    would be biased as well as slow: it adds the sampling noise a second time, which pushes centroids apart.

    Drawing m − 1 of a class's m samples and scaling by m / (m − 1) makes the variance right for small classes too
    (Rao and Wu's rescaling). Classes of one sample show no spread alone, so they are pooled.

    A group is drawn whole, as one sample. Those that span several classes are pooled too.
    """
    # A class goes by its first row, not its place in the tree, so that the same samples are drawn with any tree.
    _, first, which = np.unique(labels, return_index=True, return_inverse=True)
    labels = first[which]
    if groups is not None:
        _, first, group = np.unique(groups, return_index=True, return_inverse=True)
        influences = np.column_stack([np.bincount(group, column) for column in influences.T])
        labels = np.where(np.bincount(group, labels != labels[first][group]), -1, labels[first])
    strata = np.where(np.bincount(labels + 1)[labels + 1] > 1, labels, -1)
    order = np.argsort(strata, kind="stable")
    changes = np.zeros((RESAMPLES, influences.shape[1]))
    for stratum in np.split(influences[order], np.flatnonzero(np.diff(strata[order])) + 1):
        if (size := len(stratum)) > 1:
            scaled = (stratum - stratum.mean(0)) * size / (size - 1)
            for part in np.array_split(changes, min(1 + size // 1000, RESAMPLES)):
                part += scaled[rng.integers(size, size=(size - 1, len(part)))].sum(0)
    return np.quantile(changes, [0.025, 0.975], axis=0)
