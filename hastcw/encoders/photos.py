"""Photos, through a frozen backbone."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hastcw.data.columns import ColumnSpecs
from hastcw.data.decoding import Picture
from hastcw.data.reading import read_inputs
from hastcw.data.samples import Samples
from hastcw.encoders.backbones import Backbone
from hastcw.encoders.backbones.folding import folded
from hastcw.encoders.encoder import Encoder, Rows
from hastcw.encoders.features import cached_features, extracted
from hastcw.graph.tree import ConceptTree
from hastcw.nn.distributed import is_shared
from hastcw.nn.precision import autocast, is_mixed

_LARGE = 50_000_000
"""Parameters, from which a backbone is several times as slow as ResNet18."""


class PhotoEncoder(Encoder):
    """The backbone is taken as it is when features are first asked for."""

    backbone: Backbone

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone

    @cached_property
    def fingerprint(self) -> str:
        return self.backbone.fingerprint

    def read(self, inputs: Any, skip_unreadable: bool = False, columns: ColumnSpecs | None = None) -> Samples:
        tones = self.backbone.preprocessing.tones
        return read_inputs(inputs, "photos", columns=columns, skip_unreadable=skip_unreadable, tones=tones)

    def pictures(self, samples: Samples) -> Sequence[Picture]:
        samples.check_kind("photos")
        return [one for one in samples.each if isinstance(one, Picture)]

    def encode(self, samples: Samples, *, cached: bool = True) -> Rows:
        pictures = self.pictures(samples)
        if cached:
            return self._cached(samples, mirrored=False)
        return torch.cat(
            [*extracted(pictures, self._extract, self.backbone.preprocessing, self.backbone.device)]
        ).numpy()

    def views(self, samples: Samples, *, mirror: bool) -> list[Rows]:
        return [self.encode(samples), self._cached(samples, mirrored=True)] if mirror else [self.encode(samples)]

    def concept_vectors(self, tree: ConceptTree) -> np.ndarray | None:
        return self.backbone.concept_vectors(tree.concepts)

    def _cached(self, samples: Samples, *, mirrored: bool) -> Rows:
        backbone, advice = self.backbone, "Their features are cached as they come, for later runs."
        if sum(tensor.numel() for tensor in backbone.parameters()) > _LARGE:
            advice += " --backbone resnet18.a1_in1k is several times as fast, and less accurate."
        return cached_features(
            samples.files,
            self._extract,
            backbone.preprocessing,
            fingerprint=self.fingerprint + (" in bfloat16" if is_mixed(backbone.device, backbone.precision) else ""),
            device=backbone.device,
            mirrored=mirrored,
            shared=is_shared(),
            advice=advice,
        )

    def _extract(self, images: Tensor) -> Tensor:
        with autocast(images.device, self.backbone.precision):
            return self._folded(images)

    @cached_property
    def _folded(self) -> Backbone:
        return folded(self.backbone)
