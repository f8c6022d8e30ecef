import numpy as np
import pytest

from hastcw.errors import HastcwError
from hastcw.metrics.scoring import score
from tests.trees import orchard


def test_a_guarantees_answers_are_judged_true_and_specific():
    answers = [["Fuji", "Fruit"], ["Apple", "Fruit"], ["Bosc", ""], ["Weed", ""], ["Fuji|Pear", "Fruit"]]
    labels = ["Fuji", "Fuji", "Fuji", "Fuji", "Fuji|Bosc"]
    scores = score(np.eye(5), labels, orchard(), guarantees=np.float32([0.8, 0.95]), guaranteed=answers)
    assert [scores[f"guarantee_0.8_{key}"] for key in ("true", "class", "no_answer")] == [0.6, 0.4, 0]
    assert [scores[f"guarantee_0.95_{key}"] for key in ("true", "class", "no_answer")] == [1, 0, 0.4]


def test_beside_the_share_of_true_answers_stand_how_many_were_given_and_how_true_those_were():
    answers = [["Apple", None], ["Pear", None], ["", None], ["", None], ["", None]]
    flat = score(np.eye(5), ["Fuji"] * 5, orchard(), guarantees=[0.8, 0.9], guaranteed=answers).flat()
    assert [flat[f"guarantee_0.8_{key}"] for key in ("true", "answered", "true_if_answered")] == [0.8, 0.4, 0.5]
    assert [flat[f"guarantee_0.9_{key}"] for key in ("true", "answered", "true_if_answered")] == [1, 0, None]
    assert flat["guarantee_0.9_true_if_answered_reason"] == "none is answered"


def test_answers_without_their_guarantees_are_refused():
    with pytest.raises(HastcwError, match="guaranteed and guarantees go together"):
        score([[0.0]], ["Fuji"], orchard(), guaranteed=[["Apple"]])
