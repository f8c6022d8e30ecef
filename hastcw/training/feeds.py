"""Samples as batches of what a network takes: features, or pixels."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from hastcw.data.decoding import Picture, map_ahead
from hastcw.encoders.backbones import Backbone
from hastcw.encoders.encoder import Rows
from hastcw.encoders.transforms import image_batches
from hastcw.graph.relations import TOP
from hastcw.training.config import Config
from hastcw.training.processes import own_share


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
        """A pass over all the samples as evaluation sees them, or over some, whose statistics are wanted."""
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

    def __init__(self, views: Sequence[Rows], device: torch.device) -> None:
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

    def __init__(self, pictures: Sequence[Picture], backbone: Backbone, config: Config) -> None:
        super().__init__(len(pictures), backbone.device)
        self.pictures, self.preprocessing, self.config = pictures, backbone.preprocessing, config

    def over(self, indices: np.ndarray | None = None) -> Pass:
        if indices is not None or self.preprocessing.fit != "whole":
            return super().over(indices)
        return Pass(self, [batch for run in self._runs for batch in even_batches(run, self.batch_size)])

    def inputs(self, batches: Sequence[np.ndarray], seed: int | None) -> Iterator[Tensor]:
        rows, crop = [batch.tolist() for batch in batches], None if seed is None else self.config.crop
        return image_batches(self.pictures, rows, self.preprocessing, crop=crop, mirror=self.config.mirror, seed=seed)

    @cached_property
    def _runs(self) -> list[np.ndarray]:
        """The samples in order, parted wherever the shape changes, since a batch of several shapes would be cut."""
        sizes = list(map_ahead(lambda picture: self.preprocessing.view(picture).size, self.pictures))
        return np.split(np.arange(len(self)), [row for row in range(1, len(self)) if sizes[row] != sizes[row - 1]])
