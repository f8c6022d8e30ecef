"""What a model knows of its own limits: how like its training data an input is, and how far to back off to stay true.

Both compare an input with held-out samples. Training samples would not do: they lie near their own prototypes, and
their answers are nearly all right.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from itertools import count
from typing import Self

import numpy as np
from scipy.special import bdtr, stdtrit

from hastcw.data.samples import Samples
from hastcw.errors import HastcwError
from hastcw.model.familiarity import Reference

UNFAMILIAR_BELOW = 0.05
RISK = 0.01
"""Of drawing held-out samples so easy that a guarantee fails. A run has only the one draw, so no average will do."""
_SHOTS = 5
"""Without groups, so many neighbouring samples of a class are taken to be of one object."""
_ROUNDING = 1e-6  # of a cosine in float32


@dataclass(frozen=True, eq=False)
class Calibration:
    reference: Reference
    similarities: np.ndarray
    """(held out,) In order: each held-out sample's similarity to the training data."""
    thresholds: np.ndarray
    """(held out,) In order: the least threshold at which each one's answer is true."""
    independent: np.ndarray
    """() How many independent samples the held-out ones are worth."""
    confidences: np.ndarray = field(default_factory=lambda: np.empty(0))
    """The probability that each held-out answer is exactly right, the surest first. None are of the test split."""
    right: np.ndarray = field(default_factory=lambda: np.empty(0, bool))
    """Whether it was."""

    @classmethod
    def of(
        cls, reference: Reference, groupings: Sequence[Samples], similarities: np.ndarray, thresholds: np.ndarray
    ) -> Self:
        """The held-out samples are worth the least that any way of grouping them leaves."""
        worth = min(
            effective_size(thresholds > 0, _clusters(samples), are_groups=samples.groups is not None)
            for samples in groupings
        )
        return cls(reference, np.sort(similarities), np.sort(thresholds), np.array(worth))

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        reference = Reference(**{one.name: arrays[one.name] for one in fields(Reference)})
        return cls(reference, **{one.name: arrays[one.name] for one in fields(cls) if one.name in arrays})

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = asdict(self)
        return arrays.pop("reference") | arrays

    def familiarity(self, features: np.ndarray) -> np.ndarray:
        """(N,) The share of the held-out samples that lie at least as far from the training data."""
        return self.similarities.searchsorted(self.reference.similarities(features) + _ROUNDING) / len(
            self.similarities
        )

    def can_guarantee(self, share: float) -> bool:
        return share ** int(self.independent) <= RISK

    def threshold(self, share: float) -> float:
        """The upper 1 − RISK confidence bound on the conformal threshold (Goren, Galil and El-Yaniv, 2024)."""
        if not 0 < share < 1:
            raise HastcwError(f"The guarantee is {share}. Give a share above 0 and below 1, such as 0.9.")
        held_out, worth = len(self.thresholds), int(self.independent)
        if not self.can_guarantee(share):
            raise HastcwError(
                f"A guarantee of {share:g} needs at least {math.ceil(math.log(RISK, share)):,} independent held-out "
                f"samples, and this run was calibrated on {held_out:,}, which are worth {worth:,}.\n"
                f"Ask for {math.floor(1000 * RISK ** (1 / worth)) / 1000:g} at most, or add samples from more groups."
            )
        rank = int(np.searchsorted(bdtr(np.arange(worth + 1), worth, share), 1 - RISK)) + 1
        return float(self.thresholds[min(math.ceil(rank * held_out / worth), held_out) - 1])


def effective_size(mistaken: np.ndarray, clusters: np.ndarray, *, are_groups: bool = False) -> int:
    """The number of samples over the design effect: how much more the count of mistakes varies as they come together.

    Few groups say little of that effect, so they are worth less again (Korn and Graubard, 1998). Where they cannot
    show it at all, each counts as one sample.

    >>> effective_size(np.repeat([True, False, False, False], 10), np.arange(40) // 10)
    4
    >>> effective_size(np.arange(150) % 9 == 0, np.zeros(150, int), are_groups=True)
    1
    """
    departures, samples, groups = mistaken - mistaken.mean(), len(mistaken), len(set(clusters.tolist()))
    together, apart = np.square(np.bincount(clusters, departures)).sum(), np.square(departures).sum()
    worth = samples * apart / together if together > apart else samples
    if not are_groups:
        return max(round(worth), 1)
    if groups == 1 or not apart:
        return groups
    return max(round(worth * (stdtrit(samples - 1, 1 - RISK) / stdtrit(groups - 1, 1 - RISK)) ** 2), groups)


def _clusters(samples: Samples) -> np.ndarray:
    """Each sample's group, or else its run of neighbours in its class, by number."""
    turns: dict[tuple[str, ...], Iterator[int]] = defaultdict(count)
    keys: Sequence[object] = samples.groups or [(labels, next(turns[labels]) // _SHOTS) for labels in samples.labels]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return np.array([numbers[key] for key in keys])
