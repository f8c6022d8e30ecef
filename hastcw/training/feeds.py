"""A split's images as batches of what the learner takes: cached features, or pixels."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hastcw.data.features import cached_features
from hastcw.data.loading import image_batches
from hastcw.data.transforms import Crop
from hastcw.graph.relations import TOP
from hastcw.models.backbones import Backbone
from hastcw.training.config import Config
from hastcw.training.processes import own_share


def even_batches(indices: np.ndarray, size: int) -> list[np.ndarray]:
    """Batches of at most `size` that differ by one at most, since a small last one would give poor statistics."""
    return np.array_split(indices, math.ceil(len(indices) / size))


class Feed(ABC):
    """Images with their labels' tree positions, if they have any, for a backbone on its device."""

    batch_size: int
    """Of a pass without gradients."""
    sample_size: int
    """How many images give statistics that are good enough, in a time that is short enough, during training."""

    def __init__(self, paths: Sequence[Path], backbone: Backbone, labels: Tensor | None = None) -> None:
        self.paths, self.preprocessing = paths, backbone.preprocessing
        self.labels = torch.full((len(paths),), TOP) if labels is None else labels
        self.device = backbone.device

    def __len__(self) -> int:
        return len(self.paths)

    def over(self, indices: np.ndarray | None = None) -> "Pass":
        """A pass over these images, or else all, as they are seen in evaluation."""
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
    """A frozen backbone's features. With `mirrored`, training sees each image's mirror image half of the time."""

    batch_size, sample_size = 1024, 8192

    def __init__(
        self, paths: Sequence[Path], backbone: Backbone, labels: Tensor | None = None, *, mirrored: bool = False
    ) -> None:
        super().__init__(paths, backbone, labels)
        fingerprint = backbone.fingerprint
        self.views = [
            cached_features(
                paths, backbone, self.preprocessing, fingerprint=fingerprint, device=self.device, mirrored=flip
            )
            for flip in (False, True)[: 1 + mirrored]
        ]

    def inputs(self, batches: Sequence[np.ndarray], seed: int | None) -> Iterator[Tensor]:
        views = np.random.default_rng(seed or 0).integers(1 if seed is None else len(self.views), size=len(self))
        for batch in batches:
            rows = torch.empty(len(batch), self.views[0].width)
            for view, features in enumerate(self.views):
                rows[views[batch] == view] = features[batch[views[batch] == view]]
            yield rows


class PixelFeed(Feed):
    """Decoded images, which training sees through a random `crop`, and mirrored at times if `mirror` allows."""

    batch_size, sample_size = 64, 512

    def __init__(
        self,
        paths: Sequence[Path],
        backbone: Backbone,
        labels: Tensor | None = None,
        *,
        crop: Crop = "centre",
        mirror: bool = True,
    ) -> None:
        super().__init__(paths, backbone, labels)
        self.crop: Crop = crop
        self.mirror = mirror

    def inputs(self, batches: Sequence[np.ndarray], seed: int | None) -> Iterator[Tensor]:
        rows = [batch.tolist() for batch in batches]
        crop: Crop = "centre" if seed is None else self.crop
        return image_batches(self.paths, rows, self.preprocessing, crop=crop, mirror=self.mirror, seed=seed or 0)


def feed_for(
    paths: Sequence[Path], backbone: Backbone, config: Config, labels: Tensor | None = None, *, varied: bool = False
) -> Feed:
    """The kind of feed that the run's learner takes. Only the training split needs to be `varied`."""
    if config.layers:
        return PixelFeed(paths, backbone, labels, crop=config.crop, mirror=config.mirror)
    return FeatureFeed(paths, backbone, labels, mirrored=varied and config.mirror)
