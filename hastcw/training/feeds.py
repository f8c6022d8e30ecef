"""Samples as batches of what a network takes: features, or pixels."""

import hashlib
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from hastcw.data.samples import Samples
from hastcw.encoders.backbones import Backbone, load_backbone
from hastcw.encoders.backbones.folding import folded
from hastcw.encoders.features import Features, cached_features
from hastcw.encoders.transforms import Crop, image_batches
from hastcw.errors import HastcwError
from hastcw.graph.relations import TOP
from hastcw.nn.convert import check_layers
from hastcw.nn.distributed import is_shared
from hastcw.training.config import Config
from hastcw.training.processes import own_share, seeded


def even_batches(indices: np.ndarray, size: int) -> list[np.ndarray]:
    """Batches of at most `size` that differ by one at most, since a small last one would give poor statistics."""
    return np.array_split(indices, math.ceil(len(indices) / size))


class Feed(ABC):
    """So many samples, for a network on a device."""

    batch_size: int
    """Of a pass without gradients."""
    sample_size: int
    """How many samples give statistics that are good enough, in a time that is short enough, during training."""

    def __init__(self, count: int, device: torch.device) -> None:
        self.device = device
        self.labels = torch.full((count,), TOP)
        """The positions of the samples' classes, where training has set them."""

    def __len__(self) -> int:
        return len(self.labels)

    def over(self, indices: np.ndarray | None = None) -> "Pass":
        """A pass over these samples, or else all, as they are seen in evaluation."""
        return Pass(self, even_batches(np.arange(len(self)) if indices is None else indices, self.batch_size))

    @abstractmethod
    def inputs(self, batches: Sequence[np.ndarray], seed: int | None) -> Iterator[Tensor]:
        """Each batch on the CPU, varied for training if there is a seed."""


@dataclass(frozen=True)
class Pass:
    """This process's share of each batch, as (inputs, labels) on the device. It can be run through again."""

    feed: Feed
    batches: Sequence[np.ndarray]
    seed: int | None = None

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        shares = [own_share(batch) for batch in self.batches]
        for share, inputs in zip(shares, self.feed.inputs(shares, self.seed), strict=True):
            yield self._send(inputs), self._send(self.feed.labels[share])

    def _send(self, tensor: Tensor) -> Tensor:
        if self.feed.device.type == "cuda":
            return tensor.pin_memory().to(self.feed.device, non_blocking=True)
        return tensor.to(self.feed.device)


class FeatureFeed(Feed):
    """Tables of features, one for each view of the samples. Training sees any of them, and evaluation the first."""

    batch_size, sample_size = 1024, 8192

    def __init__(self, views: Sequence[Features | np.ndarray], device: torch.device) -> None:
        super().__init__(len(views[0]), device)
        self.views = views

    def inputs(self, batches: Sequence[np.ndarray], seed: int | None) -> Iterator[Tensor]:
        views = np.random.default_rng(seed or 0).integers(1 if seed is None else len(self.views), size=len(self))
        for batch in batches:
            parts = [torch.as_tensor(features[batch[views[batch] == view]]) for view, features in enumerate(self.views)]
            yield torch.cat(parts)[views[batch].argsort(kind="stable").argsort()]


class PixelFeed(Feed):
    """Decoded pictures, which training sees through a random crop, and mirrored at times if the settings allow."""

    batch_size, sample_size = 64, 512

    def __init__(self, samples: Samples, backbone: Backbone, config: Config) -> None:
        super().__init__(len(samples), backbone.device)
        self.pictures, self.preprocessing, self.config = tuple(samples.inputs), backbone.preprocessing, config

    def inputs(self, batches: Sequence[np.ndarray], seed: int | None) -> Iterator[Tensor]:
        rows, mirror = [batch.tolist() for batch in batches], self.config.mirror
        crop: Crop = "centre" if seed is None else self.config.crop
        return image_batches(self.pictures, rows, self.preprocessing, crop=crop, mirror=mirror, seed=seed or 0)


@dataclass(frozen=True)
class Feeder:
    """Makes the feeds of one run, for the part of its model that is trained. A run on arrays has no backbone."""

    backbone: Backbone | None
    config: Config
    device: torch.device

    @classmethod
    def of(cls, config: Config, device: torch.device, recipe: dict[str, Any] | None = None) -> Self:
        """With the backbone that the settings name, as it is before training. A resumed run gives its `recipe`."""
        if config.backbone is None:
            return cls(None, config, device)
        options = config.model_dump(include={"weights", "image_size"})
        with seeded(device, config.seed):
            backbone = load_backbone(config.backbone, **options).to(device)
        if recipe is not None:
            backbone.adopt(recipe)
        elif config.layers:
            check_layers(backbone.network, config.layers)
            backbone.check_connected(config.layers)
        return cls(backbone, config.model_copy(update={"image_size": backbone.preprocessing.image_size}), device)

    @cached_property
    def fingerprint(self) -> str:
        """Of the backbone's first weights, which a frozen one keeps."""
        return "" if self.backbone is None else self.backbone.fingerprint

    @cached_property
    def _folded(self) -> Backbone:
        assert self.backbone is not None
        return folded(self.backbone)

    def digest(self, tree_json: str, samples: Samples) -> str:
        """Of all that a run starts from. It goes by contents and not places, so it holds on another machine."""
        return hashlib.sha256(json.dumps([tree_json, samples.contents(), self.fingerprint]).encode()).hexdigest()

    def feed(self, samples: Samples, *, varied: bool = False) -> Feed:
        """Only the training split needs to be `varied`."""
        if self.backbone is not None and self.config.trains_backbone and not samples.has_features:
            return PixelFeed(samples, self.backbone, self.config)
        return self.frozen_feed(samples, varied=varied)

    def frozen_feed(self, samples: Samples, *, varied: bool = False) -> FeatureFeed:
        """The array's rows, or what the backbone makes of the pictures before any training."""
        if samples.has_features != (self.backbone is None):
            kinds = ("photos", "rows of features")[:: 1 if samples.has_features else -1]
            raise HastcwError("This model takes {}, but the data holds {}.".format(*kinds))
        if self.backbone is None:
            return FeatureFeed([np.asarray(samples.inputs)], self.device)
        extract = partial(cached_features, samples.files, self._folded, self.backbone.preprocessing, device=self.device)
        flips = (False, True) if varied and self.config.mirror else (False,)
        views = [extract(fingerprint=self.fingerprint, mirrored=flip, shared=is_shared()) for flip in flips]
        return FeatureFeed(views, self.device)

    def features(self, samples: Samples) -> np.ndarray:
        """(N, width) All of the `frozen_feed`."""
        return next(self.frozen_feed(samples).inputs([np.arange(len(samples))], None)).numpy()
