import numpy as np
import pandas as pd
import pytest

from hastcw.errors import HastcwError, HastcwWarning
from hastcw.metrics.inputs import checked
from hastcw.metrics.latents import Latents
from hastcw.metrics.scoring import core_scores, score
from tests.metrics.oracles import aucs, clustered, mean
from tests.trees import nested, orchard

LABELS = ["Fuji", "Bosc", "Mango", "Fuji"]


def _refusal(z=None, labels=LABELS, **more):
    with pytest.raises(HastcwError) as refusal:
        checked(np.eye(4) if z is None else z, labels, orchard(), **more)
    return str(refusal.value)


def test_all_faults_are_reported_together_by_row():
    z = np.eye(4)
    z[1, 0], z[3, 2] = np.nan, -np.inf
    message = _refusal(z, ["Melrosse", "snake_weed", "Melrosse", "Kiwi"], predicted=LABELS[:3])
    assert "z has NaN or infinity in rows 1, 3" in message
    assert "labels, rows 0, 2: 'Melrosse' matches no concept; did you mean Melrose?" in message
    assert "labels, row 3: 'Kiwi'" in message
    assert "predicted has 3 entries for the 4 rows of z; unpaired: row 3" in message
    assert "snake_weed" not in message


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"z": [[1, 2], [3, 4], [5], [6, 7]]}, "another length in row 2"),
        ({"z": np.zeros(4)}, "z has shape (4,)"),
        ({"z": np.zeros((4, 2, 3, 3))}, "z has shape (4, 2, 3, 3)"),
        ({"z": np.zeros((0, 3)), "labels": []}, "z has shape (0, 3)"),
        ({"z": [["1"], ["2"], ["3"], ["x"]]}, "real numbers"),
        ({"labels": [*LABELS, "Fuji", "Fuji"]}, "unpaired: rows 4, 5"),
        ({"labels": np.eye(4)}, "labels has shape (4, 4)"),
        ({"labels": [0, 1, 2, 0]}, "class numbers; give names"),
        ({"predicted": ["Fuji", None, "Fuji", "Fuji"]}, "row 1: the value is missing"),
        ({"axes": orchard().ids[:5]}, "unpaired: column 4"),
        ({"ranked": [["Fuji", "Bosc"]] * 3 + [["Fuji", "Kiwi"]]}, "ranked, row 3: 'Kiwi'"),
        ({"ranked": [["Fuji", "Bosc"]] * 3 + [["Fuji"]]}, "rows of different lengths"),
        ({"gain": [1, 1]}, "2 entries for the 4 columns of z"),
        ({"gain": [1, 0, 1, 1]}, "other than 0"),
    ],
)
def test_a_refusal_names_the_cause(arguments, words):
    assert words in _refusal(**arguments)


def test_thousands_of_faults_make_a_short_message():
    message = _refusal(np.full((5000, 2), np.nan), [f"photo {row}.jpg" for row in range(5000)])
    assert "and 4,992 more" in message
    assert len(message.splitlines()) < 12


def test_tensors_and_lists_are_taken_like_arrays():
    import torch

    tensor = torch.eye(4, requires_grad=True)
    for z in [tensor, tensor.bfloat16(), list(tensor), tensor.tolist()]:
        assert checked(z, LABELS, orchard())[0]["z"].tolist() == np.eye(4).tolist()


def test_labels_may_be_bytes_or_spelled_another_way():
    tree = nested(["Äpfel", "Snake Weed"])
    assert checked(np.eye(2), np.array(["Äpfel".encode(), b"snake-weed"]), tree)[0]["labels"].tolist() == [0, 1]


def test_axes_of_another_ontology_are_left_out_with_a_warning():
    case = clustered(orchard(), per_class=4, noise=0.5, seed=0)
    expected = mean(auc for concept, auc in aucs(case, among_brothers=False).items() if concept != "Fruit")
    case.axes[case.axes.index("Fruit")] = "Produce"
    with pytest.warns(HastcwWarning, match="Produce"):
        assert case.score(core_scores)["axis_auc"] == pytest.approx(expected)


def test_a_label_outside_the_tree_is_named_once():
    labels = ["Fuji", "Kiwi", "Fuji", "Fuji"]
    message = _refusal(labels=labels, predicted=["Kiwi", "Kiwi", "Fuji", "Durian"])
    assert message.count("Kiwi") == message.count("Durian") == 1


def test_skipping_unmatched_labels_leaves_out_their_images():
    with pytest.warns(HastcwWarning, match="1 of 3 samples are left out.*Kiwi"):
        scores = score(
            np.eye(3), ["Fuji", "Kiwi", "Bosc"], orchard(), predicted=["Fuji", "Kiwi", "Fuji"], skip_unmatched=True
        )
    assert (scores["images"], scores["top1"]) == (2, 0.5)


def test_skipping_never_hides_a_mistake():
    with pytest.warns(HastcwWarning, match="not scored.*predicted"):
        scores = score(np.eye(2), ["Fuji", "Bosc"], orchard(), predicted=["Fuji", "Kiwi"], skip_unmatched=True)
    assert (scores["images"], scores["top1"]) == (2, None)


def test_skipping_every_image_is_refused():
    assert "'Kiwi'" in _refusal(labels=["Kiwi"] * 4, skip_unmatched=True)


def _directly(z, labels, **arrays):
    return score(z, labels, orchard(), **arrays)


def _through_latents(z, labels, **arrays):
    return Latents(z, labels, **arrays).score(orchard())


FRAME = pd.DataFrame({"noise": [0.0, 1, 1, 0], "Bosc": [0, 1, 0, 0], "Fuji": [1, 0, 0, 1]}, index=list("abcd"))


@pytest.mark.parametrize("scored", [_directly, _through_latents])
def test_rows_that_have_names_are_paired_by_them(scored):
    labels = pd.Series(LABELS, FRAME.index)
    scores = scored(FRAME, labels[::-1], predicted=labels[list("badc")], probabilities=FRAME.loc[list("cabd")])
    assert scores["top1"] == scores["mean_average_precision"] == 1
    with pytest.raises(HastcwError, match="index of `labels`"):
        scored(FRAME, pd.Series(LABELS, list("abce")))


@pytest.mark.parametrize("scored", [_directly, _through_latents])
def test_columns_that_have_names_are_paired_by_them(scored):
    assert scored(FRAME, LABELS, axes=["Fuji", "Bosc"])["axis_auc"] == 1
    scores = scored(np.eye(4), LABELS, probabilities=FRAME[["Bosc", "Fuji"]], concepts=["Fuji", "Bosc"])
    assert scores["mean_average_precision"] == 1
    expected = _directly(FRAME.to_numpy() / [1, 2, 9], LABELS)["cpcc"]
    for gain in [1, 2, 9], pd.Series({"Fuji": 9, "noise": 1, "Bosc": 2}):
        assert scored(FRAME, LABELS, axes=["Fuji"], gain=gain)["cpcc_before_gain"] == pytest.approx(expected)
    with pytest.raises(HastcwError, match="`axes` has Apple, but the columns of `z` are noise"):
        scored(FRAME, LABELS, axes=["Apple"])


def test_the_columns_of_a_frame_that_name_concepts_are_its_axes():
    assert _directly(FRAME, LABELS)["axis_auc"] == 1


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, ""])
def test_a_missing_label_is_no_class_and_missing_groups_are_not_one_group(missing):
    tree, labels = nested(["None", "nan", "NA", "Fuji"]), ["Fuji", missing, "Fuji", "None"]
    with pytest.warns(HastcwWarning, match="1 of 4 samples are left out, as they have no label"):
        scores = score(np.eye(4), labels, tree, predicted=["Fuji"] * 4, groups=[missing, "a", missing, "a"])
    assert (scores["images"], scores["classes"], scores["groups"], scores["top1"]) == (3, 2, 3, 2 / 3)


def test_whole_numbers_beside_a_missing_label_stay_whole():
    with pytest.warns(HastcwWarning, match="no label"):
        assert score(np.eye(3), pd.Series([11, None, 12]), nested(["11", "12"]))["classes"] == 2


def test_among_label_sets_a_blank_is_the_empty_set():
    assert _directly(np.eye(3), ["Fuji|Bosc", "", "Fuji"])["classes"] == 3
