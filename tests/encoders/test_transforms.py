import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision.transforms import v2

from hastcw.encoders.transforms import Preprocessing, image_batches
from hastcw.errors import HastcwError
from tests.data.pictures import noise, write_pictures

RAW = Preprocessing(image_size=8, mean=(0, 0, 0), std=(1, 1, 1))


def ramp(width, height):
    """Red rises from left to right and green from top to bottom, so a crop shows where it was taken."""
    across, down = np.meshgrid(np.linspace(0, 255, width), np.linspace(0, 255, height))
    return Image.fromarray(np.dstack([across, down, 0 * down]).round().astype(np.uint8))


@pytest.mark.parametrize(("size", "short_side"), [(224, 256), (128, 146), (28, 32)])
def test_the_short_side_follows_the_crop_in_proportion(size, short_side):
    assert Preprocessing(image_size=size).short_side == short_side


@given(st.integers(1, 150), st.integers(1, 150))
def test_the_centre_crop_is_torchvisions_within_rounding(width, height):
    image = noise(0, width, height)
    expected = v2.CenterCrop(28)(v2.Resize(32)(image))
    actual = Preprocessing(image_size=28).view(image)
    assert np.abs(np.asarray(actual, int) - np.asarray(expected, int)).max() <= 1


def test_normalising_is_torchvisions():
    preprocessing = Preprocessing(mean=(0.1, 0.5, 0.9), std=(0.2, 0.4, 0.8))
    expected = v2.Normalize(preprocessing.mean, preprocessing.std)(v2.functional.pil_to_tensor(noise(0)) / 255)
    torch.testing.assert_close(preprocessing.normalise(np.array(noise(0))[None])[0], expected)


def test_the_papers_crop_is_any_window_of_the_resized_picture():
    pixels = np.asarray(image := noise(0, 32, 32))
    windows = {pixels[top : top + 28, left : left + 28].tobytes() for top in range(5) for left in range(5)}
    assert {Preprocessing(image_size=28).view(image, "paper", seed).tobytes() for seed in range(300)} == windows


def test_a_resized_crop_takes_35_to_100_percent_and_is_mirrored_half_of_the_time():
    image, preprocessing = ramp(256, 256), Preprocessing(image_size=64)
    crops = np.array([preprocessing.view(image, "resized", seed) for seed in range(300)], float) / 255
    across, down = crops[:, 0, -1, 0] - crops[:, 0, 0, 0], crops[:, -1, 0, 1] - crops[:, 0, 0, 1]
    areas = np.abs(across * down) * (64 / 63) ** 2
    assert areas.min() == pytest.approx(0.35, abs=0.02)
    assert areas.max() == pytest.approx(1, abs=0.05)
    assert (across < 0).mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("fit", ["crop", "squash", "pad"])
@given(st.integers(1, 3000), st.integers(1, 40), st.sampled_from([None, "paper", "resized"]), st.integers())
def test_a_picture_of_any_shape_gives_a_square(fit, long, short, crop, seed):
    for shape in (long, short), (short, long):
        assert Preprocessing(image_size=16, fit=fit).view(Image.new("RGB", shape), crop, seed).size == (16, 16)


@pytest.mark.parametrize(
    ("shape", "seen"),
    [((512, 256), (512, 256)), ((3000, 4000), (256, 352)), ((20, 20), (256, 256)), ((9000, 30), (1024, 256))],
)
def test_a_whole_picture_keeps_its_edges_at_the_scale_of_the_crop(shape, seen):
    for fit, size in ("whole", seen), ("stretch", (224, 224)):
        view = Preprocessing(fit=fit).view(ramp(*shape))
        assert view.size == size
        assert np.asarray(view)[[0, -1], [0, -1], :2] == pytest.approx(np.array([[0, 0], [255, 255]]), abs=5)


def test_batches_come_in_the_order_asked_for(tmp_path):
    paths = [tmp_path / f"{grey}.png" for grey in range(40)]
    for grey, path in enumerate(paths):
        Image.new("L", (9, 30), grey).save(path)
    batches = [[grey, 39 - grey, 7] for grey in range(40)] + [[]]
    assert [(255 * batch[:, 0, 0, 0]).round().tolist() for batch in image_batches(paths, batches, RAW)] == batches


def test_a_random_crop_depends_on_the_seed_and_not_on_the_batch(tmp_path):
    paths = write_pictures(tmp_path, {"a": 3})

    def crops(batches, seed):
        return torch.cat(list(image_batches(paths, batches, RAW, crop="resized", seed=seed)))

    assert torch.equal(crops([[0, 1, 2]], seed=1), crops([[2], [1, 0]], seed=1).flip(0))
    assert not torch.equal(crops([[0, 1, 2]], seed=1), crops([[0, 1, 2]], seed=2))


def test_only_a_few_batches_are_decoded_ahead(tmp_path):
    asked = itertools.count()
    next(image_batches(write_pictures(tmp_path, {"a": 1}), ([0] for _ in asked), RAW))
    assert next(asked) < 12


def test_a_thumbnail_is_read_again_once_it_changes(tmp_path):
    for grey in 0, 255:
        Image.new("L", (8, 8), grey).save(tmp_path / "a.png")
        assert next(image_batches([tmp_path / "a.png"], [[0]], RAW)).mean() == grey / 255


def test_a_file_that_has_gone_is_named(tmp_path):
    with pytest.raises(HastcwError, match=r"gone\.png: No such file"):
        next(image_batches([tmp_path / "gone.png"], [[0]], RAW))
