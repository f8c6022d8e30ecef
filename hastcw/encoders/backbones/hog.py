"""Histograms of oriented gradients (Dalal and Triggs, 2005): features of thumbnails, with no training or download."""

import math
from collections import OrderedDict
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from hastcw.encoders.backbones.backbone import Backbone
from hastcw.encoders.transforms import Preprocessing
from hastcw.errors import HastcwError

_DIRECTIONS = 8
_CELLS = 7
"""Along each side."""
_FAINT = 0.1
"""Gradients of about this strength or less are taken for noise, which normalising should not blow up."""


class Hog(Backbone):
    """For each cell of a 7 × 7 grid, how strongly the grey picture brightens in each of 8 directions.

    The grid is not pooled, so it suits pictures whose subject always lies in the same place.
    """

    library = "hog"

    @classmethod
    def load(cls, name: str, weights: Path | None, image_size: int | None) -> Self:
        if weights:
            raise HastcwError(f"The backbone {name} has fixed filters. Leave --weights out.")
        preprocessing = Preprocessing(image_size=28, short_side=28, mean=(0, 0, 0), std=(1, 1, 1))
        return cls(name, _histograms(), preprocessing.at(image_size))

    @classmethod
    def build(cls, recipe: dict[str, Any], preprocessing: Preprocessing) -> Self:
        return cls(recipe["name"], _histograms(), preprocessing)

    def pooled(self, images: Tensor) -> Tensor:
        return self.feature_map(images).flatten(1)

    def feature_map(self, images: Tensor) -> Tensor:
        cells = self.network(images) + 1e-6  # or the root would have no gradient in a blank cell
        return (cells / (cells.sum(1, keepdim=True) + _FAINT)).sqrt()


def _histograms() -> nn.Sequential:
    """Images (N, 3, H, W) to (N, directions, cells, cells)."""
    angles = torch.arange(_DIRECTIONS).view(-1, 1, 1, 1) * (2 * math.pi / _DIRECTIONS)
    across = torch.tensor([[0, 0, 0], [-1, 0, 1], [0, 0, 0]]) / 3  # of each colour, so that they add up to grey
    slopes = nn.Conv2d(3, _DIRECTIONS, 3, padding=1, padding_mode="replicate", bias=False)
    with torch.no_grad():
        slopes.weight.copy_(angles.cos() * across + angles.sin() * across.T)
    return nn.Sequential(OrderedDict(slopes=slopes, rising=nn.ReLU(), cells=nn.AdaptiveAvgPool2d(_CELLS)))
