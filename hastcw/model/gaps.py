"""What missing features take from an answer: some of its certainty, and where most are missing, its familiarity."""

from dataclasses import replace

import numpy as np

from hastcw.encoders.measurements import LEAST_OVERLAP, MeasurementEncoder
from hastcw.labels.predictions import Predictions
from hastcw.model.by_feature import ByFeature


def allowing_for(
    values: np.ndarray, batch: Predictions, encoder: MeasurementEncoder, by_feature: ByFeature | None
) -> Predictions:
    """The answers for these values, which were worked out with their gaps filled in."""
    if by_feature:
        assert batch.evidence is not None
        batch = by_feature.head.predictions(batch.features, batch.evidence * by_feature.certainty(values))
    has_enough = 1 - np.isnan(values).mean(1, keepdims=True) >= LEAST_OVERLAP * encoder.settings.filled
    return replace(batch, features=batch.features * has_enough)  # as no sample has the length 0
