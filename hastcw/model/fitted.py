"""The parts of a fitted model."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from hastcw.data.samples import Samples
from hastcw.encoders.encoder import Encoder
from hastcw.encoders.measurements import MeasurementEncoder
from hastcw.graph.tree import ConceptTree
from hastcw.labels.predictions import Predictions
from hastcw.metrics.latents import Latents
from hastcw.model.by_feature import ByFeature
from hastcw.model.calibration import Calibration
from hastcw.model.gaps import allowing_for
from hastcw.model.head import Head, with_rows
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
    ontology: tuple[Path, ...] = ()
    """The files that the tree was read from."""

    @property
    def tree(self) -> ConceptTree:
        return self.head.space.tree

    def weights(self) -> dict[str, np.ndarray]:
        own = {ENCODER + name: array for name, array in self.encoder.arrays().items()}
        return self.head.weights(self.encoder.backbone) | own

    def module(self) -> Any:
        """The whole model in torch: images or rows → (logits, z, activations by layer)."""
        module = self.head.module(self.encoder.backbone)
        if not (isinstance(self.encoder, MeasurementEncoder) and self.encoder.changes_rows):
            return module
        from hastcw.model.prepared import Prepared

        return Prepared(self.encoder, module).eval()

    def keeping_texts(self, samples: Samples, held_out: np.ndarray) -> Self:
        """With the held-out samples' texts among its training data, for the report to show."""
        if not (self.training_data and samples.texts):
            return self
        return replace(self, training_data=self.training_data.with_texts(samples.take(held_out).texts))

    def portable_latents(self) -> tuple[Latents | None, Path | None]:
        """The latents with no absolute path, and the folder that their photos' paths then start from."""
        latents = self.latents
        if not (latents and self.encoder.backbone is not None and latents.paths is not None and len(latents.paths)):
            return latents, None
        if not (paths := [Path(path) for path in latents.paths])[0].is_absolute():
            return latents, None
        folder = Path(os.path.commonpath([self.root or paths[0].parent, *(path.parent for path in paths)]))
        if folder != self.root and len(folder.parts) <= 2:  # the way from / or /home would name a user
            folder = Path(os.path.commonpath([path.parent for path in paths]))
        # A photo that had no group has one that is named after it.
        groups = None if latents.groups is None else np.strings.replace(latents.groups, str(folder), "")
        relative = np.array([path.relative_to(folder).as_posix() for path in paths])
        return replace(latents, paths=relative, groups=groups), folder

    def infer(self, samples: Samples) -> Iterator[Predictions]:
        """In this process alone, and with no trace in the cache."""
        encoder = self.encoder
        with alone():
            batches = self.head.infer(self.head.inputs(encoder, samples, cached=False))
            if not (isinstance(encoder, MeasurementEncoder) and encoder.has_gaps(samples)):
                yield from batches
                return
            by_feature = ByFeature.of(self)
            for rows, batch in with_rows(batches):
                values = encoder.values(samples.take(range(rows.start, rows.stop)))
                yield allowing_for(values, batch, encoder, by_feature)
