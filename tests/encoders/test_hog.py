import pytest
import torch

from hastcw.encoders.backbones import load_backbone
from hastcw.errors import HastcwError
from tests.encoders.pipelines import assert_rebuilds

RAMP = torch.linspace(0, 1, 28).expand(1, 3, 28, 28)
"""It brightens to the right."""


@pytest.mark.parametrize(("image", "direction"), [(RAMP, 0), (RAMP.mT, 2), (1 - RAMP, 4), (1 - RAMP.mT, 6)])
def test_every_cell_answers_most_to_the_direction_in_which_the_picture_brightens(image, direction):
    assert load_backbone("hog").feature_map(image)[0].argmax(0).tolist() == [[direction] * 7] * 7


def test_an_edge_shows_in_its_own_cells_whatever_the_brightness():
    backbone, image = load_backbone("hog"), torch.zeros(1, 3, 28, 28)
    image[..., 10:] = 0.5  # in the third column of cells, which are 4 pixels wide
    assert (backbone.feature_map(image)[0].amax((0, 1)) > 0.1).nonzero().tolist() == [[2]]
    torch.testing.assert_close(backbone(image + 0.25), backbone(image), atol=1e-3, rtol=0)


def test_it_is_rebuilt_from_its_recipe_and_takes_no_weights(tmp_path):
    assert_rebuilds(load_backbone("hog", image_size=30))
    with pytest.raises(HastcwError, match="Leave --weights out"):
        load_backbone("hog", weights=tmp_path / "w.pt")
