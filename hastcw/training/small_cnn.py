"""A quick, untrained network for thumbnails of about 28 pixels."""

from collections import OrderedDict

from torch import nn


def small_cnn() -> nn.Sequential:
    """Three stages of convolution, BatchNorm and ReLU: images (N, 3, H, W) to a map (N, 64, H / 4, W / 4)."""
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for stage, (inputs, outputs, kernel, stride) in enumerate([(3, 32, 5, 2), (32, 64, 3, 2), (64, 64, 3, 1)], 1):
        layers[f"conv{stage}"] = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
        layers[f"bn{stage}"] = nn.BatchNorm2d(outputs)
        layers[f"relu{stage}"] = nn.ReLU()
    return nn.Sequential(layers)
