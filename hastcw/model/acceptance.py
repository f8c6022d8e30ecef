"""Selective classification: take as many answers unchecked as can be, while a given share of those is right."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import betaincinv

from hastcw.model.calibration import Calibration

RISK = 0.05
"""That the held-out answers are so easy that the share is missed."""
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
        """The least confidence down to which the Clopper–Pearson lower bound on the share holds, or else infinity.

        This is selection with guaranteed risk (Geifman and El-Yaniv, 2017), at the answers' effective number. With
        `growth`, it is what so many times as many answers of the same kind would allow.
        """
        ends = np.flatnonzero(np.diff(self.confidences, append=-1))  # equally sure answers go together
        right, wrong = (growth * self.worth * np.cumsum(some)[ends] for some in (self.right, ~self.right))
        holds = (right > 0) & (betaincinv(right.clip(1e-9), wrong + 1, RISK) >= self.share)
        return float(self.confidences[ends[holds][-1]]) if holds.any() else math.inf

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
