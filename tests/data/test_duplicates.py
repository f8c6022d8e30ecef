import networkx as nx
import numpy as np
import pytest
from PIL import Image
from scipy.spatial import KDTree

from hastcw.data.duplicates import PHOTO_RADIUS, near_pairs, repeated_rows, signature


@pytest.mark.parametrize("width", [1, 3, 64])
def test_the_pairs_are_those_that_an_exact_search_finds(width):
    random = np.random.default_rng(0)
    points = random.normal(size=(500, width))
    points[:50] = points[50:100] + random.normal(size=(50, width)) * 1e-4 / width
    expected = KDTree(points).query_pairs(1e-3)
    assert len(expected) >= 50
    assert set(map(tuple, near_pairs(points, 1e-3).tolist())) == expected


def test_a_flood_of_equal_points_is_linked_without_listing_every_pair():
    pairs = near_pairs(np.ones((1000, 8)), 0.1)
    assert [len(linked) for linked in nx.connected_components(nx.from_edgelist(pairs.tolist()))] == [1000]
    assert len(pairs) <= 128 * 1000  # eight neighbours in sixteen orders, which rounding may make differ


@pytest.mark.parametrize("width", [2, 200])
def test_only_the_repeated_rows_are_paired_whatever_the_columns_units(width):
    x = np.float32(np.random.default_rng(0).normal(size=(1000, width)) * np.geomspace(1e4, 1e-2, width))
    x[7] = x[3] if width == 2 else np.float16(x[3])
    assert repeated_rows(x).tolist() == [[3, 7]]


def test_blank_pictures_go_by_their_colour():
    blanks = [Image.new("RGB", (side, side), colour) for side, colour in [(40, "red"), (40, "blue"), (90, "red")]]
    assert near_pairs(np.stack([signature(blank) for blank in blanks]), PHOTO_RADIUS).tolist() == [[0, 2]]
