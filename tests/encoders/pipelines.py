"""Checks that hold a backbone to its own library's pipeline."""

import json

import numpy as np
import torch

from hastcw.encoders.backbones import build_backbone
from tests.data.pictures import noise

PHOTOS = [noise(seed, 20, 15).resize(size) for seed, size in enumerate([(203, 150), (131, 190), (170, 101), (40, 30)])]


def seen(backbone):
    preprocessing = backbone.preprocessing
    return preprocessing.normalise(np.array([preprocessing.view(photo) for photo in PHOTOS]))


def assert_same_pixels(backbone, transform):
    """To within the rounding of resampling, which is two grey levels."""
    grey_level = 1 / 255 / min(backbone.preprocessing.std)
    expected = torch.stack([transform(photo) for photo in PHOTOS])
    torch.testing.assert_close(seen(backbone), expected, atol=2.01 * grey_level, rtol=0)


def assert_rebuilds(backbone):
    rebuilt = build_backbone(json.loads(json.dumps(backbone.recipe)))
    rebuilt.load_state_dict(backbone.state_dict())
    assert (rebuilt.preprocessing, rebuilt.fingerprint) == (backbone.preprocessing, backbone.fingerprint)
    torch.testing.assert_close(rebuilt(seen(backbone)), backbone(seen(backbone)))
