import pytest
import torch
from torch import nn
from torch.testing import assert_close

from hastcw import ConceptWhitening, HastcwError, convert, pool, record
from tests.nn.samples import small_cnn


@pytest.mark.parametrize(("height", "width"), [(1, 1), (2, 2), (4, 6), (7, 7), (1, 5)])
def test_the_activation_is_the_mean_of_the_max_pooled_map(height, width):
    maps = torch.randn(2, 3, height, width)
    windows = [maps[:, :, y : y + 2, x : x + 2].amax((2, 3)) for y in range(0, height, 2) for x in range(0, width, 2)]
    assert_close(pool(maps), sum(windows) / len(windows))


def test_a_record_is_safe_from_a_later_module_that_works_in_place():
    model, z = nn.Sequential(ConceptWhitening(4), nn.ReLU(inplace=True)), torch.randn(9, 4)
    with record(model) as seen:
        model(z)
    assert_close(seen["0"], model[0](z))


def test_a_record_has_its_graph_follows_the_running_order_and_ends_with_the_block():
    images = torch.randn(4, 3, 6, 6)
    model = convert(small_cnn(), None, layers=["4"], batches=[images])
    with record(model, ["4", "1"]) as seen:
        model(images)
    model(images[:1])
    assert [(name, len(maps)) for name, maps in seen.items()] == [("1", 4), ("4", 4)]
    assert torch.autograd.grad(seen["4"].sum(), model[0].weight)[0].any()


def test_unknown_names_are_refused():
    with pytest.raises(HastcwError, match=r"(?s)nine.*ten"), record(small_cnn(), ["nine", "1", "ten"]):
        pass
