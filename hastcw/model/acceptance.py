"""Selective classification: take as many answers unchecked as can be, while a given share of those is right."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import betaincinv

from hastcw.model.calibration import RISK, Calibration

_STARTS = np.array([0.08, 0.2, 0.4, 0.7, 1])
"""As shares of the held-out answers."""
_GROWTHS = np.geomspace(1.05, 1000, 72)


@dataclass(frozen=True, eq=False)
class Acceptance:
    """What the held-out answers allow."""

    share: float
    confidences: np.ndarray
    """(held out,) The probability that each answer is exactly right, the surest first."""
    right: np.ndarray
    worth: float
    """Of each, in independent samples."""

    @classmethod
    def of(cls, calibration: Calibration | None, share: float) -> Self:
        if calibration is None:
            return cls(share, np.empty(0), np.empty(0, bool), 1)
        worth = int(calibration.independent) / len(calibration.thresholds)
        return cls(share, calibration.confidences, calibration.right, worth)

    def threshold(self, growth: float = 1) -> float:
        """The least confidence down to which the share holds with 95% confidence, or else infinity.

        From each of five starts, ever more answers are taken until a binomial test at their effective number fails at
        1%. This is Learn then Test (Angelopoulos et al., 2021) with fixed sequences. With `growth`, it is what so many
        times as many answers of the same kind would allow.
        """
        ends = np.flatnonzero(np.diff(self.confidences, append=-1))  # equally sure answers go together
        right, wrong = (growth * self.worth * np.cumsum(some)[ends] for some in (self.right, ~self.right))
        holds = np.append((right > 0) & (betaincinv(right.clip(1e-9), wrong + 1, RISK) >= self.share), False)
        least = math.log(RISK, self.share) / (growth * self.worth)  # with fewer, no test can pass
        starts = ends.searchsorted((_STARTS * len(self.right)).clip(least) - 1)
        reached = [start + holds[start:].argmin() - 1 for start in starts if holds[start]]
        return float(self.confidences[ends[max(reached)]]) if reached else math.inf

    def accepted(self, confidences: np.ndarray) -> np.ndarray:
        """(N,) Those above the threshold, less the least sure if they are so many that they would spoil the share."""
        order = np.argsort(-confidences, kind="stable")
        order = order[confidences[order] >= self.threshold()]
        if len(order):
            rates = isotonic_regression(self.right[::-1].astype(float)).x
            expected = np.cumsum(np.interp(confidences[order], self.confidences[::-1], rates))
            order = order[expected >= self.share * np.arange(1, len(order) + 1)]
        return np.isin(np.arange(len(confidences)), order)

    def lacking(self) -> int | None:
        """About how many more labels it would take to accept any answer. None if no number seems to be enough."""
        if not len(self.right):
            return math.ceil(math.log(RISK, self.share))
        growths = (growth for growth in (1, *_GROWTHS) if self.threshold(growth) < math.inf)
        return next((math.ceil((growth - 1) * len(self.right)) for growth in growths), None)
