"""How features vary together: a Gaussian of a few factors, which fills in missing features and stands for many."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

_SAMPLES_A_FACTOR = 5
"""With fewer, the factors would come near to single samples, and runs are sent on."""
_LEAST_NOISE = 0.02


@dataclass(frozen=True, eq=False)
class Factors:
    """Standardised rows have the covariance D diag(`variances`) Dᵀ + `noise` I, as in probabilistic PCA."""

    centre: np.ndarray
    deviation: np.ndarray
    directions: np.ndarray
    """(width, factors) D, orthonormal."""
    variances: np.ndarray
    noise: np.ndarray
    """()"""

    @classmethod
    def fitted(cls, rows: np.ndarray, most: int, seed: int, *, one_unit: bool) -> Self:
        """It uses the rows up. Among features of `one_unit`, those that are rarely on are not blown up."""
        from sklearn.utils.extmath import randomized_svd, svd_flip

        counts = len(rows) - (gaps := np.isnan(rows)).sum(0)
        rows[gaps] = 0
        rows -= (centre := (rows.sum(0, dtype=float) / counts.clip(1)).astype(np.float32))
        rows[gaps] = 0
        variance = np.einsum("ij,ij->j", rows, rows, dtype=float) / counts.clip(1)
        variance += variance.mean() / 10 if one_unit else 0
        rows /= (deviation := np.sqrt(np.where(variance > 0, variance, 1)).astype(np.float32))

        # Long rows are cut down to the usual length, or an outlier would get a factor of its own.
        lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows)) + 1e-12
        rows *= (shares := np.minimum(np.median(lengths) / lengths, 1)[:, None])
        count = max(min(most, rows.shape[1], len(rows) // _SAMPLES_A_FACTOR), 1)
        span = randomized_svd(rows, count, n_iter=3, random_state=seed)[2].T
        scores = (rows @ span / shares).astype(float)
        variances, turn = np.linalg.eigh(scores.T @ scores / len(rows))
        left = np.square(lengths, dtype=float).mean() - variances.sum()
        noise = max(left / (rows.shape[1] - count) if count < rows.shape[1] else 0, _LEAST_NOISE)
        directions = svd_flip(span @ turn[:, ::-1], None)[0].astype(np.float32)
        return cls(centre, deviation, directions, (variances[::-1] - noise).clip(1e-6), np.array(noise))

    def standard(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.centre) / self.deviation

    def filled(self, rows: np.ndarray) -> np.ndarray:
        """With each NaN replaced by its mean given the rest of its row, which integrates it out of a linear logit."""
        if not np.isnan(rows).any():
            return rows
        rows, pulls = rows.copy(), np.nan_to_num(self.standard(rows)) @ self.directions
        for some, missing, absent, precision in self._patterns(np.isnan(rows)):
            expected = np.linalg.solve(precision, pulls[some].T).T @ absent.T
            rows[np.ix_(some, missing)] = self.centre[missing] + self.deviation[missing] * expected
        return rows

    def doubt(self, gaps: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """(N,) The variance that each row's gaps leave in the product of its standardised values with its slopes."""
        variances = np.zeros(len(gaps))
        for some, missing, absent, precision in self._patterns(gaps):
            along = (own := slopes[np.ix_(some, missing)]) @ absent
            variances[some] = np.square(own).sum(1) + (along * np.linalg.solve(precision, along.T).T).sum(1)
        return self.noise * variances

    def _patterns(self, gaps: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """Rows that lack the same features, those features, their directions, and `noise` × the factors' precision."""
        alike: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(gaps.any(1)).tolist():
            alike.setdefault(np.packbits(gaps[row]).tobytes(), []).append(row)
        for some in alike.values():
            absent = self.directions[missing := gaps[some[0]]].astype(float)
            yield np.array(some), missing, absent, np.diag(1 + self.noise / self.variances) - absent.T @ absent
