import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import sparse

from hastcw.data.arrays import aligned, label_sets, read_arrays, read_labels
from hastcw.data.matrix import dense
from hastcw.data.reading import check_splits, read_inputs, read_labelled, read_samples, read_unsplit
from hastcw.errors import HastcwError, HastcwWarning
from tests.data.pictures import noise

X = np.arange(12).reshape(4, 3)
LABELS = ["a", "b", "a", "b"]


@pytest.fixture
def saved(tmp_path):
    def save(name="data.npz", **arrays):
        np.savez(tmp_path / name, **arrays)
        return tmp_path / name

    return save


def test_a_file_gives_every_column(saved):
    splits = ["Test", "train", "train", "validation"]
    path = saved(x=np.float16(X), labels=["b|a", "a", "b", ""], split=splits, groups=[7, 8, 8, 9], ids=list("pqrs"))
    found = read_samples(path)
    assert (found.ids, found.groups) == (("q", "r", "s", "p"), ("8", "8", "9", "7"))
    assert (found.labels, found.splits) == ((("a",), ("b",), (), ("a", "b")), ("train", "train", "val", "test"))
    assert (found.inputs.dtype, found.inputs.tolist()) == (np.float32, X[[1, 2, 3, 0]].tolist())


@pytest.mark.parametrize(
    "x",
    [X, X.tolist(), X.astype(object), sparse.csr_array(X), torch.tensor(X).bfloat16().requires_grad_(), np.uint8(X)],
    ids=type,
)
def test_any_matrix_serves_with_its_labels_given_in_any_way(x):
    ways = read_labelled((x, LABELS), []), read_labelled({"X": x, "y": LABELS}, [])
    for found in ways:
        assert (dense(found.rows).tolist(), found.ids) == (X.tolist(), ("0", "1", "2", "3"))
        assert found.labels == (("a",), ("b",), ("a",), ("b",))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (torch.tensor([3, 0]), (("3",), ("0",))),
        (np.array([[3.0], [0.0]]), (("3",), ("0",))),
        (np.array([b"a | b", b"b|b"]), (("a", "b"), ("b",))),
        ([{"b", "a"}, []], (("a", "b"), ())),
        (np.array([["b", "a"], ["c", ""]]), (("a", "b"), ("c",))),
        (sparse.csr_array([[0, 1, 1], [0, 0, 0]]), (("1", "2"), ())),
    ],
)
def test_labels_become_sorted_sets_of_names(labels, expected):
    assert label_sets(labels) == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.where(X == 7, np.nan, X)}, "NaN.* row 2 and column 1"),
        ({"x": np.where(X == 7, 1e300, X)}, "row 2 and column 1"),
        ({"x": X[:, 0]}, r"shape is \(4,\)"),
        ({"x": X[:, :, None]}, "Flatten"),
        ({"x": X[:0]}, r"shape is \(0, 3\)"),
        ({"x": X.astype(str)}, "real numbers"),
        ({"x": X * 1j}, "real numbers"),
        ({"labels": LABELS[:3]}, "4 rows, but `labels` has 3"),
        ({"groups": [1]}, "4 rows, but `groups` has 1"),
        ({"labels": [0, 1, 0.5, 1]}, "0.5 in row 2"),
        ({"labels": np.array(LABELS, dtype=object)}, "Python objects"),
        ({"labels": [""] * 4}, "no label for any"),
        ({"split": [0, 0, 1, 1]}, "`split` holds '0', '1'"),
        ({"split": ["train", "train", "test", "test"], "groups": list("pqqr")}, r"'q' \(test, train\)"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(saved, change, message):
    with pytest.raises(HastcwError, match=r"(?s)data\.npz.*" + message):
        read_samples(saved(**{"x": X, "labels": LABELS} | change))


def test_a_file_that_is_cut_short_or_lacks_labels_is_refused(saved):
    with pytest.raises(HastcwError, match="no `labels`, only 'x', 'kind'"):
        read_samples(path := saved(x=X, kind=LABELS))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(HastcwError, match="damaged"):
        read_samples(path)


def test_a_key_that_is_not_used_is_named_and_one_that_may_hold_rows_out_is_refused(saved):
    with pytest.warns(HastcwWarning, match="not used: 'x_test'"):
        read_samples(saved(x=X, labels=LABELS, x_test=X))
    with pytest.raises(HastcwError, match=r"is_test may give the splits.*--columns split=none"):
        read_samples(path := saved(x=X, labels=LABELS, is_test=[0, 0, 1, 1]))
    with pytest.warns(HastcwWarning, match="not used: 'is_test'"):
        read_samples(path, columns="split=none")


def test_a_class_of_one_sample_is_trained_and_named_as_untested():
    with pytest.warns(HastcwWarning, match="no test sample.*: rare"):
        check_splits(found := read_samples((X, ["a", "a", "rare", "a"])), ["a", "rare"])
    assert found.only(["rare"]).splits == ("train",)


def test_embedding_needs_only_x(saved):
    found = read_labelled(saved(x=X, groups=[1, 1, 2, 2]), [["a"]])
    assert (found.labels, found.groups) == (((),) * 4, ("1", "1", "2", "2"))


def test_prediction_needs_only_x(saved):
    first, second = saved(x=X[:1], labels=np.array([None])), saved("more.npz", x=X[1:3], ids=["p", "q"])
    assert read_inputs([first, second], "arrays").ids == (f"{first}:0", f"{second}:p", f"{second}:q")
    for one_row in first, X[0], {"x": X[:1]}, (X[:1], ["a"]):
        assert read_inputs(one_row, "arrays").inputs.tolist() == [[0, 1, 2]]


def test_a_picture_in_memory_may_take_any_usual_form():
    pixels = np.asarray(picture := noise(0))
    floats = torch.tensor(pixels).permute(2, 0, 1) / 255
    forms = [picture, picture.convert("RGBA"), pixels, np.float32(pixels), np.uint16(pixels) * 257, floats[None]]
    for pictures, count in *((form, 1) for form in forms), (forms, 6), (torch.stack([floats] * 2), 2):
        found = read_inputs(pictures, "photos")
        assert [np.asarray(one).tolist() for one in found.inputs] == [pixels.tolist()] * count
        assert found.ids == tuple(map(str, range(count)))
    assert read_inputs(np.full((5, 6), 9), "photos").inputs[0] == Image.new("RGB", (6, 5), (9, 9, 9))


@pytest.mark.parametrize(
    ("given", "kind", "message"),
    [
        (np.full((8, 8, 3), -1.5), "photos", "do not normalise"),
        (X / 2, "photos", "not a picture"),
        ([None], "photos", "not a picture"),
        (3, "photos", "takes photos"),
        ("rows.npz", "photos", "takes photos"),
        ("leaf.jpg", "arrays", "takes rows of features"),
        ([[1, 2], [3]], "arrays", "differ in length"),
    ],
)
def test_the_wrong_kind_of_input_is_refused(given, kind, message):
    with pytest.raises(HastcwError, match=message):
        read_inputs(given, kind)


def test_a_label_that_could_not_be_saved_after_training_is_refused_before_it():
    with pytest.raises(HastcwError, match=r"'a\\udcff' in row 1"):
        read_samples((np.eye(2), ["梨", "a\udcff"]))


@pytest.mark.parametrize("blank", ["", " ", None, np.nan, pd.NA], ids=repr)
def test_among_single_labels_a_blank_is_unlabelled(blank):
    data = {"x": X, "labels": ["a", blank, "b", blank], "split": ["train", "val", "test", ""]}
    found = read_unsplit(data)
    assert found.labels == (("a",), (), ("b",), ())
    assert found.splits == ("train", "unlabelled", "test", "unlabelled")
    assert read_unsplit(data, columns="split=none").splits == ("train", "unlabelled", "train", "unlabelled")
    assert read_labelled(data, []).splits == ("", "unlabelled", "", "unlabelled")
    drawn = read_samples((X, ["a", blank, "a", "a"]))
    assert (drawn.ids[-1], drawn.splits[-1], drawn.inputs[-1].tolist()) == ("1", "unlabelled", [3, 4, 5])
    assert drawn.contents() != drawn.take(range(3)).contents()


def test_an_unlabelled_row_of_the_test_split_or_of_its_groups_is_only_embedded():
    splits = ["train", "test", "test", "", ""]
    data = {"x": np.eye(5), "labels": ["a", "a", "", "", ""], "split": splits, "groups": list("pqrqp")}
    assert read_unsplit(data).ids == ("0", "1", "4")
    assert read_unsplit(data, columns="split=none").splits == ("train",) * 2 + ("unlabelled",) * 3
    assert read_labelled(data, []).splits == ("",) * 2 + ("unlabelled",) * 3


@pytest.mark.parametrize("labels", [[["a"], []], [[0, 1], [0, 0]], ["a|b", ""]], ids=repr)
def test_an_empty_list_a_row_of_zeros_and_a_blank_among_several_labels_are_none_of_these(labels):
    sets, unlabelled = read_labels(labels)
    assert (sets[1], unlabelled.tolist()) == ((), [False, False])


def test_among_several_labels_a_missing_value_could_mean_two_things():
    with pytest.raises(HastcwError, match=r"nan in row 1.*none of these"):
        read_labels(["a|b", np.nan])


def test_a_missing_value_that_became_text_is_no_class():
    with pytest.warns(HastcwWarning, match="'nan' means no label"):
        sets, unlabelled = read_labels(np.array(["a", np.nan, "NA"]), keep=["NA"])
    assert (sets, unlabelled.tolist()) == ((("a",), (), ("NA",)), [False, True, False])


def test_a_data_frame_gives_its_names_and_is_joined_by_its_index():
    frame = pd.DataFrame(X, list("pqrs"), list("uvw"))
    labels, groups = pd.Series(list("SRQP"), list("srqp")), pd.Series([2, 1, 4, 3], list("qpsr"))
    found = read_arrays({"x": frame, "labels": labels, "groups": groups}).take([0, 3])
    assert (found.ids, found.labels, found.groups) == (("p", "s"), (("P",), ("S",)), ("1", "4"))
    assert found.feature_names == read_inputs(frame.loc["q"], "arrays").feature_names == ("u", "v", "w")
    assert read_arrays((pd.DataFrame(X), LABELS)).feature_names is None
    assert aligned(X, labels=labels, predicted=labels.sort_index())["predicted"].tolist() == list("SRQP")
    assert aligned(frame, labels=pd.Series(LABELS))["labels"].tolist() == LABELS


@given(st.permutations("pqrs"), st.permutations("pqrs"), st.permutations("pqrs"))
def test_each_row_keeps_its_label_and_group_in_any_order(rows, labelled, grouped):
    x = pd.DataFrame([[ord(name)] for name in rows], rows)
    found = read_arrays({"x": x, "labels": pd.Series(labelled, labelled), "groups": pd.Series(grouped, grouped)})
    names = tuple(chr(int(value)) for value in found.inputs[:, 0])
    assert names == found.ids == found.groups == tuple(label for (label,) in found.labels)


@pytest.mark.parametrize(("ours", "theirs"), [("pqrs", "pqrt"), ("ppqr", "pqpr"), (range(4), [1, 0, 2, 3])])
def test_indexes_that_cannot_be_joined_for_certain_are_refused(ours, theirs):
    with pytest.raises(HastcwError, match="index of"):
        read_arrays((pd.DataFrame(X, list(ours)), pd.Series(LABELS, list(theirs))))


LEVELS = [["Apple", "Fuji"], ["Apple", "Gala"], ["Leek", "Leek"], ["Apple", ""], ["Apple", "Fuji"]]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.array(LEVELS), "each level, as 'Fuji' is only ever with 'Apple'"),
        (pd.DataFrame(LEVELS).iloc[:, ::-1], "each level"),
        (np.array([[0, 0], [0, 1], [1, 2]]), "numbers other than 0 and 1"),
        (np.array([[0, 1], [np.nan, 1]]), "nan in row 1"),
    ],
)
def test_a_matrix_whose_rows_are_no_sets_of_labels_is_refused(labels, message):
    with pytest.raises(HastcwError, match=message):
        label_sets(labels)


@pytest.mark.parametrize(
    "rows",
    [
        [["miner", "rust"], ["miner", "phoma"], ["rust", ""], ["miner", "rust"]],
        [["red", "round"], ["red", "long"], ["green", "long"], ["green", "long"]],
    ],
)
def test_padded_lists_and_facets_are_no_levels(rows):
    assert list(map(set, label_sets(np.array(rows)))) == [set(row) - {""} for row in rows]


def test_an_array_of_patients_gives_the_groups_and_missing_ones_are_no_group(saved):
    found = read_unsplit(saved(x=X, labels=LABELS, patient_id=np.array(["p", None, np.nan, "p"], dtype=str)))
    assert found.groups == ("p", "only 1", "only 2", "p")
    with pytest.raises(HastcwError, match="patient_id, lesion_id may give the groups"):
        read_unsplit(saved(x=X, labels=LABELS, patient_id=LABELS, lesion_id=LABELS))
