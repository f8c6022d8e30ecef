"""A quick, untrained network for thumbnails of about 28 pixels."""

from collections import OrderedDict
from pathlib import Path
from typing import Any, Self

from torch import Tensor, nn

from hastcw.encoders.backbones.backbone import Backbone
from hastcw.encoders.backbones.local_weights import fill, read_weights
from hastcw.encoders.transforms import Preprocessing


class SmallCnn(Backbone):
    library = "hastcw"

    @classmethod
    def load(cls, name: str, weights: Path | None, image_size: int | None) -> Self:
        network = _stages()
        if weights:
            fill(network, read_weights(weights), f"{weights} does not fit {name}")
        return cls(name, network, Preprocessing().at(image_size))

    @classmethod
    def build(cls, recipe: dict[str, Any], preprocessing: Preprocessing) -> Self:
        return cls(recipe["name"], _stages(), preprocessing)

    def pooled(self, images: Tensor) -> Tensor:
        return self.network(images).mean((2, 3))

    def feature_map(self, images: Tensor) -> Tensor:
        return self.network(images)


def _stages() -> nn.Sequential:
    """Three stages of convolution, BatchNorm and ReLU: images (N, 3, H, W) to a map (N, 64, H / 4, W / 4)."""
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for stage, (inputs, outputs, kernel, stride) in enumerate([(3, 32, 5, 2), (32, 64, 3, 2), (64, 64, 3, 1)], 1):
        layers[f"conv{stage}"] = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
        layers[f"bn{stage}"] = nn.BatchNorm2d(outputs)
        layers[f"relu{stage}"] = nn.ReLU()
    return nn.Sequential(layers)
