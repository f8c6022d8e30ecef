"""The fixed map from features to the values in which the evidence is linear."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.sparse import csr_array

from hastcw.training.scaling import signal_weights

Scaling = Literal["unit", "standard", "signal"]
"""Rows of length 1; features of variance 1; or those, scaled down as far as they seem to be noise."""

NARROW = 64
"""Up to so many features are taken for measurements: a kernel lift is tried, and rows are not scaled to unit length."""
_WAVES = 512
_LEAST_DEVIATION = 0.01
"""As a share of the median feature's. One that hardly varies is not blown up, in case it does vary later."""


@dataclass(frozen=True, eq=False)
class Basis:
    """x → (x / ‖x‖ or x, less `centre`) · `scale`, followed by its waves cos(x Ω + φ) if it is lifted.

    The waves are random Fourier features of a Gaussian kernel. Unlike a kernel's landmarks, they hold no sample.
    """

    unit_length: np.ndarray
    """() Whether rows are brought to length 1 first, as suits embeddings."""
    centre: np.ndarray
    scale: np.ndarray
    frequencies: np.ndarray
    """(width, waves) Ω."""
    phases: np.ndarray

    @classmethod
    def plain(cls, width: int) -> Self:
        """It only brings rows to length 1."""
        return cls(np.array(True), np.zeros(width), np.ones(width), np.empty((width, 0)), np.empty(0))

    @classmethod
    def fitted(cls, features: np.ndarray, scaling: Scaling, frequency: float, seed: int, targets: csr_array) -> Self:
        """`frequency` is the inverse of the kernel's width, in units of a sample's length. With 0 there is no lift."""
        varies = features.min(0) < features.max(0)  # a constant feature gets no say, not even in a row's length
        rows = _unit_in(features, varies) if scaling == "unit" else features
        centre, deviation = rows.mean(0, dtype=float), rows.std(0, dtype=float)
        scale = np.zeros(len(centre))
        if deviation[varies].any():
            floor = _LEAST_DEVIATION * np.median(deviation[deviation > 0])
            spread = np.sqrt(np.square(deviation).mean()) if scaling == "unit" else np.maximum(deviation[varies], floor)
            scale[varies] = 1 / spread
        if scaling == "signal":
            scale *= signal_weights((features - centre) * scale, targets)
        random, waves = np.random.default_rng(seed), _WAVES if frequency else 0
        frequencies = random.normal(0, frequency / np.sqrt(len(centre)), (len(centre), waves))
        return cls(np.array(scaling == "unit"), centre, scale, frequencies, random.uniform(0, 2 * np.pi, waves))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """In the precision of the features."""
        rows = _unit_in(features, self.scale > 0) if self.unit_length else features
        values = rows - self.centre.astype(features.dtype)
        values *= self.scale.astype(features.dtype)
        if not len(self.phases):
            return values
        return np.hstack([values, np.cos(values @ self.frequencies + self.phases)], dtype=features.dtype)

    def lengths(self, features: np.ndarray) -> np.ndarray:
        """(N, 1) By which the rows are divided."""
        lengths = np.linalg.norm(features * (self.scale > 0), axis=1, keepdims=True)
        return np.where(self.unit_length & (lengths > 0), lengths, 1)

    def mean_slopes(self, features: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N, width) each: the values before the lift, and the mean gradient of `slopes` · basis(x) on the way to them.

        Their products add up to all that it gains from the centre on (integrated gradients).
        """
        values, (direct, of_waves) = self(features)[:, : len(self.centre)], np.hsplit(slopes, [len(self.centre)])
        half = values @ self.frequencies / 2
        return values, direct - (of_waves * np.sin(self.phases + half) * np.sinc(half / np.pi)) @ self.frequencies.T


def are_embeddings(deviations: np.ndarray) -> bool:
    """Whether features of these standard deviations are many, and on one scale."""
    return bool(len(deviations) > NARROW and deviations.max() < 20 * np.median(deviations))


def _unit_in(features: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return unit_rows(features if columns.all() else features * columns)


def unit_rows(features: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->i", features, features, dtype=float))[:, None]
    return np.divide(features, np.where(lengths > 0, lengths, 1), out=np.empty_like(features), casting="same_kind")
