"""A metric's value with what it takes to bootstrap it, or the reason that it has none."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri, stdtrit

RESAMPLES = 1000
SHUFFLES = 20


class UnsupportedError(Exception):
    """The tree or the input cannot support a metric. The message is the reason that the user sees."""


@dataclass(frozen=True)
class Estimate:
    value: float | np.floating
    influence: Callable[[], np.ndarray] | None = None
    """Gives (samples,): to first order, what the value gains when the sample is counted once more."""
    by_concept: Mapping[int, float] = field(default_factory=dict)
    """The same metric for single concepts, by position."""
    chance: float | np.floating | None = None
    """The chance level of a metric that ignores the tree, so that shuffling the tree would not show it."""
    note: str = ""
    """What was sampled, if anything."""
    interval: tuple[float, float] | None = None
    """95%, of a metric that is not measured on the scored samples."""
    p_value: float | None = None


def share(holds: np.ndarray) -> Estimate:
    """The share of samples for which something holds."""
    return Estimate(holds.mean(), lambda: (holds - holds.mean()) / len(holds))


def mean_where(values: np.ndarray, counted: np.ndarray) -> Estimate:
    """The mean over the samples that count."""
    mean = values[counted].mean()
    return Estimate(mean, lambda: counted * (values - mean) / counted.sum())


def bootstrap_errors(
    influences: np.ndarray, labels: np.ndarray, groups: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """(2, metrics) The 2.5% and 97.5% points of each metric's change, when samples are redrawn within their classes.

    A resample's change is the sum of the drawn samples' influences, (samples, metrics). Scoring each resample afresh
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
    if groups is not None:  # Few groups show their spread only roughly, which Student's t allows for.
        changes *= stdtrit(max(len(strata) - len(set(strata)), 1), 0.975) / ndtri(0.975)
    return np.quantile(changes, [0.025, 0.975], axis=0)
