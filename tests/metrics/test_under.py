import numpy as np
import pytest

from hastcw.errors import HastcwError
from hastcw.metrics.scoring import score
from tests.trees import diseases, orchard

LABELS = ["Tomato Blight", "Tomato Mould", "Potato Blight", "Potato Mould"]
PREDICTED = ["Tomato Mould", "Tomato Blight", "Tomato Blight", "Potato Mould"]


def test_a_mistake_of_disease_is_no_mistake_of_crop():
    scores = score(np.eye(4), LABELS, diseases(), predicted=PREDICTED)
    assert (scores["top1"], scores["top1_under_Crop"], scores["top1_under_Disease"]) == (0.25, 0.75, 0.5)


def test_under_a_concept_its_part_of_the_tree_is_scored_alone():
    z = np.array([[1, 0], [1, 0], [0, 0], [0, 1]])
    with_axes = {"predicted": PREDICTED, "axes": ["Tomato", "Blight"]}
    scores = score(z, LABELS, diseases(), under="crop", **with_axes)
    assert (scores["top1"], scores["classes"], scores["axis_auc"]) == (0.75, 2, 1)
    assert [row.id for row in scores.concepts] == ["Crop", "Tomato", "Potato"]


def test_a_sample_outside_the_concept_is_right_if_it_is_kept_outside():
    scores = score(np.eye(3), ["Fuji", "Bosc", "Bosc"], orchard(), predicted=["Fuji", "Mango", "Fuji"], under="Apple")
    assert scores["top1"] == 2 / 3


def test_a_concept_that_no_sample_is_under_is_refused():
    with pytest.raises(HastcwError, match=r"No sample is under Weed"):
        score(np.eye(2), ["Fuji", "Bosc"], orchard(), under="Weed")
