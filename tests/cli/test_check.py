import json
import shutil

import numpy as np
import pytest
from PIL import Image

import hastcw
from hastcw.cli.app import main
from tests.data.pictures import noise, write_pictures
from tests.trees import orchard


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """With a resized copy across splits, an unreadable file, and a class that training lacks."""
    write_pictures(tmp_path / "set", {"train/ash": 2, "train/elm": 1, "test/ash": 1, "test/elm": 1, "test/yew": 1})
    photo = noise(1).resize((300, 200), Image.Resampling.BICUBIC)
    photo.save(tmp_path / "set/train/elm/original.png")
    photo.resize((171, 114)).save(tmp_path / "set/test/elm/copy.jpg", quality=70)
    (tmp_path / "set/train/ash/1.png").write_text("no picture")
    (tmp_path / "tree.yaml").write_text("trees: [ash, elms]")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "set"


def test_every_fault_is_shown_at_once(photos, capsys):
    main(["check", "set", "--tree", "tree.yaml"])
    out, err = capsys.readouterr()
    counts = [line.split() for line in out.splitlines()[1:4]]
    assert counts == [["ash", "1", "0", "1"], ["elm", "2", "0", "2"], ["all", "samples", "3", "0", "3"]]
    for fault in "yew (in test)", "'elm'", "1.png: not an image", "original.png (train, elm) = ":
        assert fault in out
    assert "One image is in both train and test" in err


def test_json_has_absolute_paths(photos, capsys):
    main(["check", "set", "--json"])
    found = json.loads(capsys.readouterr().out)
    first = {"path": str(photos / "train/ash/0.png"), "labels": ["ash"], "split": "train", "group": None}
    assert (found["samples"][0], len(found["samples"]), found["unmatched"]) == (first, 6, ["yew"])
    assert found["duplicates"] == [[str(photos / "train/elm/original.png"), str(photos / "test/elm/copy.jpg")]]


def test_arrays_are_checked_too():
    data = {"x": np.eye(4)[[0, 1, 2, 0]], "labels": ["a|b", "", "a", "b|a"], "split": ["train"] * 3 + ["test"]}
    with pytest.warns(hastcw.HastcwWarning, match="One sample is in both train and test.*3 = 0"):
        found = hastcw.check(data)
    assert (found.duplicates, found.problems) == ([("0", "3")], [])
    assert {label: own["train"] for label, own in found.counts.items()} == {"": 1, "a": 2, "b": 1}


@pytest.mark.filterwarnings("ignore::hastcw.HastcwWarning")
def test_copies_are_found_among_leaves_that_all_look_alike(real_data, tmp_path):
    (folder := tmp_path / "leaf").mkdir()
    for number in range(1, 401):
        shutil.copy(real_data / f"coffee/leaf/{number}.jpg", folder)
    planted = set()
    for number, scale in zip(range(1, 391, 13), np.linspace(0.3, 1.5, 30), strict=True):
        with Image.open(folder / f"{number}.jpg") as leaf:
            leaf.resize([round(side * scale) for side in leaf.size]).save(folder / f"copy{number}.jpg", quality=70)
        planted.add(frozenset(str(folder / f"{name}.jpg") for name in (number, f"copy{number}")))
    found = set(map(frozenset, hastcw.check(tmp_path).duplicates))
    assert len(found & planted) >= 27
    assert len(found - planted) <= 10


@pytest.mark.filterwarnings("error::hastcw.HastcwWarning")
def test_a_set_with_no_splits_is_said_to_be_cross_validated_and_may_have_a_class_of_one(capsys):
    assert hastcw.check((np.eye(4), ["a", "a", "b", None])).problems == []
    shown = capsys.readouterr().err
    assert "cross-validates" in shown
    assert "60/20/20" not in shown


def test_copies_stay_on_one_side_of_the_splits_that_are_shown():
    x = np.repeat(np.random.default_rng(0).normal(size=(20, 30)), 3, axis=0)
    found = hastcw.check((x, np.repeat(list("ab") * 10, 3))).samples
    assert len({(int(entry.path) // 3, entry.split) for entry in found}) == 20
    assert {(entry.split, entry.group) for entry in found} == {("train", None), ("val", None), ("test", None)}


@pytest.mark.parametrize("flags", [{"keep": ["Mango"]}, {"classes": "all"}])
def test_a_class_that_only_the_test_split_has_is_no_problem_where_train_takes_it(flags):
    data = {"x": np.eye(4), "labels": ["Fuji", "Bosc", "Fuji", "Mango"], "split": ["train"] * 2 + ["test"] * 2}
    assert hastcw.check(data, orchard()).problems
    found = hastcw.check(data, orchard(), **flags)
    assert (found.problems, found.unmatched, len(found.samples)) == ([], [], 4)
