"""The parts of a fitted model."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hastcw.data.samples import Samples
from hastcw.encoders.encoder import Encoder
from hastcw.graph.tree import ConceptTree
from hastcw.labels.predictions import Predictions
from hastcw.metrics.latents import Latents
from hastcw.model.calibration import Calibration
from hastcw.model.head import Head
from hastcw.model.training_data import TrainingData
from hastcw.training.alone import alone
from hastcw.training.progress import Summary

ENCODER = "frozen."
"""What the names of an encoder's own arrays start with."""


@dataclass
class Fitted:
    encoder: Encoder
    head: Head
    summary: Summary
    calibration: Calibration | None = None
    """None if no sample could be held out."""
    training_data: TrainingData | None = None
    """Only where the model was fitted."""
    latents: Latents | None = None
    """Of the held-out samples."""
    shallower: dict[str, np.ndarray] = field(default_factory=dict)
    """Their activations in each concept layer but the deepest."""
    root: Path | None = None
    """The folder that the samples were read from."""

    @property
    def tree(self) -> ConceptTree:
        return self.head.space.tree

    def weights(self) -> dict[str, np.ndarray]:
        own = {ENCODER + name: array for name, array in self.encoder.arrays().items()}
        return self.head.weights(self.encoder.backbone) | own

    def infer(self, samples: Samples) -> Iterator[Predictions]:
        """In this process alone, and with no trace in the cache."""
        with alone():
            yield from self.head.infer(self.head.inputs(self.encoder, samples, cached=False))
