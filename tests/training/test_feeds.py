import numpy as np
import pytest
import torch
from PIL import Image

from hastcw.data.samples import Samples
from hastcw.encoders.backbones import load_backbone
from hastcw.encoders.photos import PhotoEncoder
from hastcw.training.config import Config
from hastcw.training.feeds import FeatureFeed, PixelFeed, even_batches

CPU = torch.device("cpu")


def test_batches_hold_each_image_once_and_none_is_left_small():
    batches = even_batches(np.arange(130), 64)
    assert [len(batch) for batch in batches] == [44, 43, 43]
    assert np.concatenate(batches).tolist() == list(range(130))


@pytest.mark.parametrize("mirror", [True, False])
def test_training_sees_mirror_images_only_if_allowed(tmp_path, mirror):
    Image.fromarray(np.tile(np.arange(0, 240, 8, dtype=np.uint8), (30, 1))).save(tmp_path / "ramp.png")
    samples = Samples.of_files([(tmp_path / "ramp.png", (), "")] * 20, None)
    backbone, rows = load_backbone("small-cnn", image_size=16), [np.arange(20)]
    pixels = next(PixelFeed(samples.inputs, backbone, Config(mirror=mirror)).inputs(rows, seed=0))
    assert (pixels[..., 0] > pixels[..., -1]).any() == mirror
    features = next(FeatureFeed(PhotoEncoder(backbone).views(samples, mirror=mirror), CPU).inputs(rows, seed=0))
    assert len(features.unique(dim=0)) == 1 + mirror


def test_evaluation_sees_each_picture_whole_and_statistics_their_common_middle():
    shapes = [(36, 18), (36, 18), (18, 18), (18, 27), (36, 18)]
    backbone = load_backbone("small-cnn", image_size=16)
    backbone.see_whole(frozen=False)
    feed = PixelFeed([Image.new("RGB", shape) for shape in shapes], backbone, Config())
    assert [(image.shape[2], image.shape[1]) for images, _ in feed.over() for image in images] == shapes
    assert [images.shape for images, _ in feed.over(np.arange(5))] == [(5, 3, 18, 18)]
