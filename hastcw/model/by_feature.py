"""Evidence by feature: what each adds to one input's evidence, and which ones part a concept from its brothers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from hastcw.encoders.measurements import MeasurementEncoder
from hastcw.errors import HastcwError
from hastcw.model.prior.head import PriorHead
from hastcw.terminal import printable
from hastcw.training.progress import Marker

if TYPE_CHECKING:
    from hastcw.model.fitted import Fitted

SHOWN, MARKERS = 10, 20
_A_SIDE = 200
"""So many samples stand for a concept, and for its brothers."""


@dataclass(frozen=True)
class Share:
    """What one feature adds to the evidence, beyond what its mean in training would."""

    feature: str
    evidence: float
    high: bool
    """Whether its value is above that mean."""
    missing: bool
    """Whether it was filled in."""

    @property
    def title(self) -> str:
        return f"{'' if self.high else 'low '}{printable(self.feature)}{' (filled in)' if self.missing else ''}"

    def __str__(self) -> str:
        return f"{self.title} {self.evidence:+.2f}"


@dataclass(frozen=True)
class Shares:
    """They add up to the evidence of all the concepts that the answer asserts."""

    largest: tuple[Share, ...]
    others: float
    baseline: float
    """The evidence of a sample whose features are all at their means."""

    def __str__(self) -> str:
        return (
            f"features: {', '.join(map(str, self.largest))}; others {self.others:+.2f}; baseline {self.baseline:+.2f}"
        )


@dataclass(frozen=True, eq=False)
class ByFeature:
    encoder: MeasurementEncoder
    head: PriorHead
    names: list[str]
    """Of the kept features."""

    @classmethod
    def of(cls, model: Fitted) -> Self | None:
        """None unless the model was solved, on features that have names."""
        encoder, head = model.encoder, model.head
        if isinstance(encoder, MeasurementEncoder) and encoder.names and isinstance(head, PriorHead):
            return cls(encoder, head, [encoder.names[at] for at in encoder.kept])
        return None

    @classmethod
    def needed(cls, model: Fitted) -> Self:
        if found := cls.of(model):
            return found
        raise HastcwError("Evidence by feature needs the method prior, trained on a table or an AnnData with names.")

    def parts(self, values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N, kept) and the baselines (N,), which add up to the evidence times the `weights` (N, axes)."""
        parts, _, total = self._terms(values, weights)
        certainty = self.certainty(values)
        return certainty * parts, certainty[:, 0] * (total - parts.sum(1))

    def certainty(self, values: np.ndarray) -> np.ndarray:
        """(N, 1) The factor on the evidence that allows for what missing features might have said.

        It is the probit approximation (MacKay, 1992), for the closest call: between two classes, or on one label.
        """
        if not (gaps := np.isnan(values)).any():
            return np.ones((len(values), 1))
        space = self.head.space
        logits = space.logits(self.head.evidence(self.encoder.features(values)))
        if space.multi_label:
            weights = 1.0 * (np.arange(logits.shape[1]) == np.abs(logits).argmin(1)[:, None])
        else:
            first, second = np.argsort(-logits, axis=1)[:, [0, 1 % logits.shape[1]]].T
            weights = (space.membership[first].astype(float) - space.membership[second]).toarray()
        doubt = self.encoder.factors.doubt(gaps, self._terms(values, weights)[1])
        return 1 / np.sqrt(1 + np.pi / 8 * doubt[:, None])

    def _terms(self, values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """With the gaps filled in: each feature's part, the slope of its standardised value, and the whole."""
        factors, basis = self.encoder.factors, self.head.basis
        features = self.encoder.features(values := factors.filled(values)).astype(float)
        scaled, slopes = basis.mean_slopes(features, weights @ self.head.slopes / self.head.temperature)
        on_features, total = (
            slopes * basis.scale / basis.lengths(features),
            (self.head.evidence(features) * weights).sum(1),
        )
        if not self.encoder.projects:
            return scaled * slopes, on_features * factors.deviation, total
        slopes = on_features @ self.encoder.projection.T
        return factors.standard(values) * slopes, slopes, total

    def shares(self, values: np.ndarray, weights: np.ndarray) -> Iterator[Shares]:
        parts, baselines = self.parts(values, weights)
        high, missing = self.encoder.factors.filled(values) > self.encoder.factors.centre, np.isnan(values)
        for row, (own, baseline) in enumerate(zip(parts, baselines.tolist(), strict=True)):
            largest = _largest(np.abs(own), SHOWN)
            found = (
                Share(self.names[at], float(own[at]), bool(high[row, at]), bool(missing[row, at])) for at in largest
            )
            yield Shares(tuple(found), float(own.sum() - own[largest].sum()), baseline)

    def markers(self, values: np.ndarray, labels: np.ndarray) -> dict[str, list[Marker]]:
        """By concept, the features that add most to the gap in evidence between its samples and its brothers'.

        The samples are in a random order, and `labels` are the positions of their classes.
        """
        space, values = self.head.space, self.encoder.factors.filled(values)
        lines, found = space.tree.membership.matrix[labels], {}
        by_concept = lines.tocsc()
        for at, id_ in enumerate(space.tree.axes, space.first_axis):
            inside, above = by_concept[:, [at]].indices, space.tree.membership.concepts_of(at)
            # The brothers are the rest of the narrowest concept above it that has any other samples.
            wider = [rows for one in above if len(rows := by_concept[:, [one]].indices) > len(inside)]
            outside = np.setdiff1d(min(wider, key=len, default=np.arange(len(labels))), inside)
            if not (len(inside) and len(outside)):
                continue
            inside, outside = inside[:_A_SIDE], outside[:_A_SIDE]
            gap = (
                np.arange(len(space.tree)) == at
                if space.multi_label
                else lines[inside].mean(0) - lines[outside].mean(0)
            )
            weights = gap[None, space.first_axis :].astype(float)
            added = np.subtract(*(self.parts(values[rows], weights)[0].mean(0) for rows in (inside, outside)))
            high = values[inside].mean(0) > values[outside].mean(0)
            largest = (one for one in _largest(added, MARKERS) if added[one] > 0)
            found[id_] = [Marker(self.names[one], round(float(added[one]), 4), bool(high[one])) for one in largest]
        return found


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    some = np.argpartition(-values, min(count, len(values) - 1))[:count]
    return some[np.argsort(-values[some], kind="stable")]
