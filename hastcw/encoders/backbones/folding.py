"""A frozen backbone made quicker, since extracting its features is most of a first run."""

from copy import deepcopy
from itertools import pairwise

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from hastcw.encoders.backbones.backbone import Backbone


def folded(backbone: Backbone) -> Backbone:
    """For a ResNet, a copy whose convolutions do the work of their BatchNorms too. It cannot be trained.

    In timm's and torchvision's ResNets, a BatchNorm that follows a convolution is all that reads it. Other networks
    make no such promise, and are returned as they are.
    """
    if type(backbone.network).__name__ != "ResNet":
        return backbone
    backbone = deepcopy(backbone)
    for block in list(backbone.modules()):
        for (first, convolution), (second, norm) in pairwise(list(block.named_children())):
            if type(convolution) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                block.add_module(first, fuse_conv_bn_eval(convolution, norm))
                block.add_module(second, nn.Identity())
    return backbone.to(memory_format=torch.channels_last)
