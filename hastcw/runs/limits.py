"""What a run knows of its own limits: how like its training data an input is, and how far to back off to stay true.

Both compare an input with held-out samples. Training samples would not do: their nearest neighbour is often another
shot of the same object, and their answers are nearly all right.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Self

import numpy as np
from scipy.stats import binom

from hastcw.data.samples import Samples
from hastcw.errors import HastcwError, warn
from hastcw.graph.tree import JOINER, ConceptTree
from hastcw.labels.predictions import concepts_under
from hastcw.terminal import say, track
from hastcw.training.feeds import Feeder
from hastcw.training.inference import infer
from hastcw.training.networks import ConceptModel

UNFAMILIAR_BELOW = 0.05
MOST_SAMPLES, MOST_NUMBERS = 20_000, 2**24
"""Of the training samples that are stored, which so take 32 MB at most."""
MOST_HELD_OUT = 10_000
RISK = 0.01
"""Of drawing held-out samples so easy that a guarantee fails. A run has only the one draw, so no average will do."""
_SHOTS = 5
"""Without groups, so many neighbouring samples of a class are taken to be of one object."""
_ROUNDING = 1e-6  # of a cosine in float32


@dataclass(frozen=True, eq=False)
class Limits:
    features: np.ndarray
    """(stored, width) Training samples' features at unit length, in float16."""
    ids: np.ndarray
    labels: np.ndarray
    similarities: np.ndarray
    """(held out,) In order: each held-out sample's cosine to the nearest stored one."""
    thresholds: np.ndarray
    """(held out,) In order: the least threshold at which each one's answer is true."""
    independent: np.ndarray
    """() How many independent samples the held-out ones are worth."""

    @classmethod
    def measure(cls, model: ConceptModel, tree: ConceptTree, feeder: Feeder, samples: Samples) -> Self:
        """`model` is the part that takes the feeder's batches. The validation split is held out, or else the test."""
        if not (held_out := samples.split("val")):
            say("There is no validation split, so familiarity and guarantees are calibrated on the test split.")
            held_out = samples.split("test")
        if len(held_out) * UNFAMILIAR_BELOW < 1:
            warn(f"Only {len(held_out)} samples are held out, so many ordinary inputs will be called unfamiliar.")
        stored = _evenly(samples.split("train"), min(MOST_SAMPLES, max(MOST_NUMBERS // model.learner.width, 1)))
        batches = infer(model, track(feeder.feed(stored).over(), f"Remembering {len(stored):,} samples"), tree)
        features = np.concatenate([_unit(batch.features).astype(np.float16) for batch in batches])

        held_out = held_out.take(np.sort(np.random.default_rng(0).permutation(len(held_out))[:MOST_HELD_OUT]))
        truth, directions = [[tree.labels[label] for label in own] for own in held_out.labels], _unit(features)
        similarities, thresholds = [], []
        for batch in infer(model, feeder.feed(held_out).over(), tree):
            similarities.append((_unit(batch.features) @ directions.T).max(1))
            thresholds.append(batch.beliefs.least_safe_thresholds(concepts_under(truth[batch.rows], tree)))
        labels = np.array([JOINER.join(own) for own in stored.labels])
        nearest, least = np.hstack(similarities), np.hstack(thresholds)
        worth = np.array(effective_size(least > 0, _clusters(held_out)))
        return cls(features, np.array(stored.ids), labels, np.sort(nearest), np.sort(least), worth)

    def cosines(self, features: np.ndarray) -> np.ndarray:
        """(N, stored)"""
        return _unit(features) @ self._directions.T

    def familiarity(self, cosines: np.ndarray) -> np.ndarray:
        """(N,) The share of the held-out samples that lie at least as far from the training data."""
        return self.similarities.searchsorted(cosines.max(1) + _ROUNDING) / len(self.similarities)

    def can_guarantee(self, share: float) -> bool:
        return share ** int(self.independent) <= RISK

    def threshold(self, share: float) -> float:
        """The conformal quantile (Goren, Galil and El-Yaniv, 2024), raised so that it falls short only with RISK."""
        if not 0 < share < 1:
            raise HastcwError(f"The guarantee is {share}. Give a share above 0 and below 1, such as 0.9.")
        held_out, worth = len(self.thresholds), int(self.independent)
        if not self.can_guarantee(share):
            raise HastcwError(
                f"A guarantee of {share:g} needs at least {math.ceil(math.log(RISK, share)):,} independent held-out "
                f"samples, and this run was calibrated on {held_out:,}, which are worth {worth:,}.\n"
                f"Ask for {math.floor(1000 * RISK ** (1 / worth)) / 1000:g} at most, or add validation samples."
            )
        rank = int(binom.ppf(1 - RISK, worth, share)) + 1
        return float(self.thresholds[min(math.ceil(rank * held_out / worth), held_out) - 1])

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, allow_pickle=False, **{field.name: getattr(self, field.name) for field in fields(self)})

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as saved:  # the run's record has vouched for it
            return cls(**saved)

    @cached_property
    def _directions(self) -> np.ndarray:
        return _unit(self.features)  # again, since rounding has changed their lengths


def effective_size(mistaken: np.ndarray, clusters: np.ndarray) -> int:
    """The number of samples over the design effect: how much more the count of mistakes varies as they come together.

    >>> effective_size(np.repeat([True, False, False, False], 10), np.arange(40) // 10)
    4
    """
    departures = mistaken - mistaken.mean()
    together, apart = np.square(np.bincount(clusters, departures)).sum(), np.square(departures).sum()
    return max(round(len(mistaken) * apart / together), 1) if together > apart else len(mistaken)


def _clusters(samples: Samples) -> np.ndarray:
    """Each sample's group, or else its run of neighbours in its class, by number."""
    turns: dict[tuple[str, ...], Iterator[int]] = defaultdict(count)
    keys = samples.groups or [(own, next(turns[own]) // _SHOTS) for own in samples.labels]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return np.array([numbers[key] for key in keys])


def _unit(features: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(features.astype(float), axis=1, keepdims=True)
    return (features / np.where(lengths > 0, lengths, 1)).astype(np.float32)


def _evenly(samples: Samples, most: int) -> Samples:
    """At most so many. The largest classes give theirs up first, so that a rare one does not become a stranger."""
    seen: dict[tuple[str, ...], int] = defaultdict(int)
    turns = {}
    for row in np.random.default_rng(0).permutation(len(samples)).tolist():
        turns[row] = seen[samples.labels[row]] = seen[samples.labels[row]] + 1
    return samples.take(sorted(sorted(turns, key=turns.__getitem__)[:most]))
