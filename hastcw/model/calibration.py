"""What a model knows of its own limits: how like its training data an input is, and how far to back off to stay true.

Both compare an input with held-out samples. Training samples would not do: they lie near their own prototypes, and
their answers are nearly all right.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from itertools import count
from typing import Any, Self

import numpy as np
from scipy.special import bdtr, stdtrit

from hastcw.data.samples import Samples
from hastcw.errors import HastcwError
from hastcw.model.familiarity import SIMILARITY, Blend, Reference
from hastcw.model.novelty import Novelty

UNFAMILIAR_BELOW = 0.05
RISK = 0.01
"""Of drawing held-out samples so easy that a guarantee fails. A run has only the one draw, so no average will do."""
_SHOTS = 5
"""Without groups, so many neighbouring samples of a class are taken to be of one object."""
_ROUNDING = 1e-6  # of a cosine in float32
SIMILARITY_ALONE = Blend(np.array([1.0, 0, 0]), np.full(3, np.inf))
_SIMILARITY_AND_LEAD = np.array([1.0, 1, 0])
"""For embeddings. Among a few measurements, a small lead shows only that an input lies between two classes."""


@dataclass(frozen=True, eq=False)
class Calibration:
    reference: Reference
    similarities: np.ndarray
    """(held out,) In order: each held-out sample's `blend`."""
    thresholds: np.ndarray
    """(held out,) In order: the least threshold at which each one's answer is true."""
    independent: np.ndarray
    """() How many independent samples the held-out ones are worth."""
    confidences: np.ndarray = field(default_factory=lambda: np.empty(0))
    """The probability that each held-out answer is exactly right, the surest first. None are of the test split."""
    right: np.ndarray = field(default_factory=lambda: np.empty(0, bool))
    """Whether it was."""
    blend: Blend = SIMILARITY_ALONE
    """How like the training data an input is."""
    novelty: Novelty | None = None
    """None if no class could be left out."""

    @classmethod
    def of(
        cls, reference: Reference, groupings: Sequence[Samples], signals: np.ndarray, thresholds: np.ndarray
    ) -> Self:
        """The held-out samples are worth the least that any way of grouping them leaves."""
        worth = min(
            effective_size(thresholds > 0, _clusters(samples), are_groups=samples.groups is not None)
            for samples in groupings
        )
        blend = Blend.of(signals, _SIMILARITY_AND_LEAD) if reference.by_cosine else SIMILARITY_ALONE
        return cls(reference, np.sort(blend(signals)), np.sort(thresholds), np.array(worth), blend=blend)

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Older runs lack some parts."""

        def part(kind: Any, prefix: str, **known: Any) -> Any:
            names = {one.name for one in fields(kind)}
            return kind(**{name: arrays[prefix + name] for name in names if prefix + name in arrays} | known)

        parts = {"reference": part(Reference, "")}
        if "blend.weights" in arrays:
            parts["blend"] = part(Blend, "blend.")
        if "novelty.bias" in arrays:
            blends = {name: part(Blend, f"novelty.{name}.") for name in ("known", "stranger")}
            parts["novelty"] = part(Novelty, "novelty.", **blends)
        return part(cls, "", **parts)

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = asdict(self)
        return arrays.pop("reference") | _flattened(arrays)

    def familiarity(self, signals: np.ndarray) -> np.ndarray:
        """(N,) The share of the held-out samples that are no more like the training data."""
        rounding = _ROUNDING * self.blend.weights[SIMILARITY]
        return self.similarities.searchsorted(self.blend(signals) + rounding) / len(self.similarities)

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


def _flattened(nested: Mapping[str, Any], prefix: str = "") -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for name, value in nested.items():
        if value is not None:
            arrays |= _flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return arrays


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
