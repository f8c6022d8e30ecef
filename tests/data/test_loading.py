import itertools

import pytest
import torch
from PIL import Image

from hastcw.data.loading import image_batches
from hastcw.data.transforms import Preprocessing
from hastcw.errors import HastcwError
from tests.data.pictures import write_pictures

RAW = Preprocessing(image_size=8, mean=(0, 0, 0), std=(1, 1, 1))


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
