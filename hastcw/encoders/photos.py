"""Photos as a backbone's features."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hastcw.data.decoding import Picture
from hastcw.data.reading import read_inputs
from hastcw.data.samples import Samples
from hastcw.encoders.backbones import Backbone
from hastcw.encoders.backbones.folding import folded
from hastcw.encoders.encoder import Encoder, Rows
from hastcw.encoders.features import cached_features, extracted
from hastcw.errors import HastcwError
from hastcw.nn.distributed import is_shared


class PhotoEncoder(Encoder):
    """The backbone is taken as it is when features are first asked for."""

    backbone: Backbone

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone

    @cached_property
    def fingerprint(self) -> str:
        return self.backbone.fingerprint

    def read(self, inputs: Any, skip_unreadable: bool = False) -> Samples:
        return read_inputs(
            inputs, features=False, skip_unreadable=skip_unreadable, tones=self.backbone.preprocessing.tones
        )

    def pictures(self, samples: Samples) -> Sequence[Picture]:
        if isinstance(samples.inputs, np.ndarray):
            raise HastcwError("This model takes photos, but the data holds rows of features.")
        return samples.inputs

    def encode(self, samples: Samples, *, cached: bool = True) -> Rows:
        pictures = self.pictures(samples)
        if cached:
            return self._cached(samples, mirrored=False)
        batches = extracted(pictures, self._folded, self.backbone.preprocessing, self.backbone.device)
        return np.concatenate([batch.cpu().numpy() for batch in batches])

    def views(self, samples: Samples, *, mirror: bool) -> list[Rows]:
        return [self.encode(samples), self._cached(samples, mirrored=True)] if mirror else [self.encode(samples)]

    def _cached(self, samples: Samples, *, mirrored: bool) -> Rows:
        return cached_features(
            samples.files,
            self._folded,
            self.backbone.preprocessing,
            fingerprint=self.fingerprint,
            device=self.backbone.device,
            mirrored=mirrored,
            shared=is_shared(),
        )

    @cached_property
    def _folded(self) -> Backbone:
        return folded(self.backbone)
