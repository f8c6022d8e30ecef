import csv
import json

import numpy as np
import pytest

import hastcw
from hastcw import HastcwWarning
from hastcw.cli.app import main
from tests.tiny import ARRAYS, clusters
from tests.trees import nested, orchard


def test_wrong_labels_come_first_with_the_right_ones_suggested(tmp_path, capsys):
    truth = list(orchard().classes) * 20
    labels = [{3: "Parkinsonia", 50: "Bosc", 90: "Fuji"}.get(row, label) for row, label in enumerate(truth)]
    ids = [f"=row{row}" for row in range(len(truth))]
    np.savez(tmp_path / "x.npz", x=clusters(orchard(), [[label] for label in truth]), labels=labels, ids=ids)
    (tmp_path / "small.json").write_text(json.dumps(ARRAYS))
    files = ["--config", str(tmp_path / "small.json"), "--csv", str(tmp_path / "suspects.csv")]
    main(["audit", str(tmp_path / "x.npz"), "--folds", "3", "--json", *files])

    found = json.loads(capsys.readouterr().out)
    first = {(one["path"], one["label"], one["suggested"]) for one in found["suspects"][:3]}
    assert first == {(ids[row], labels[row], truth[row]) for row in (3, 50, 90)}
    assert found["scores"]["top1"] == pytest.approx(1 - len(found["suspects"]) / 140)
    assert found["scores"]["top1_low"] < found["scores"]["top1"] < found["scores"]["top1_high"]
    with (tmp_path / "suspects.csv").open(encoding="utf-8-sig") as file:
        assert [row["path"] for row in csv.DictReader(file)] == [f"'{one['path']}" for one in found["suspects"]]


@pytest.mark.parametrize("tied_by", ["groups", "copies"])
def test_samples_of_one_group_and_copies_cannot_vouch_for_each_other(tied_by):
    """The labels are arbitrary, so only a leak could predict them."""
    random, plants = np.random.default_rng(0), np.arange(160) // 4
    x = random.normal(size=(40, 24))[plants] + (tied_by == "groups") * random.normal(0, 0.1, (160, 24))
    data = {"x": x, "labels": plants % 4, "groups": plants if tied_by == "groups" else None}
    assert hastcw.audit(data, folds=2, **ARRAYS).scores["top1"] < 0.5


def test_several_labels_are_judged_as_a_set_and_a_lone_label_is_not_judged():
    sets = [["Fuji"], ["Bosc"], ["Mango"], ["Bosc", "Mango"]] * 30 + [["Anjou"]]
    with pytest.warns(HastcwWarning, match="not judged: Anjou"):
        found = hastcw.audit((clusters(orchard(), sets), [["Fuji", "Mango"], *sets[1:]]), orchard(), folds=3, **ARRAYS)
    first = found.suspects[0]
    assert (first.path, first.label, first.suggested) == ("0", "Fuji|Mango", "Fuji")
    assert "120" not in [one.path for one in found.suspects]


def test_photos_of_every_split_are_scored(colour_images):
    found = hastcw.audit(colour_images, folds=2, backbone="small-cnn", image_size=16, **ARRAYS)
    assert found.scores["images"] == 6 * 20
    assert found.scores["top1"] > 0.8


def test_a_class_under_the_wrong_parent_is_listed_as_misplaced(tmp_path, capsys):
    groups = {group: [f"{group}{number}" for number in range(4)] for group in "abcd"}
    labels = np.repeat(nested(groups).classes, 5)
    np.savez(tmp_path / "x.npz", x=clusters(nested(groups), labels[:, None], width=60), labels=labels)
    groups["d"].append(groups["a"].pop())
    hastcw.save_tree(nested(groups), tmp_path / "tree.yaml")
    main(["audit", str(tmp_path / "x.npz"), "--tree", str(tmp_path / "tree.yaml"), "--json"])
    first = json.loads(capsys.readouterr().out)["misplaced"][0]
    assert [first[key] for key in ("id", "name", "parent", "suggested")] == ["a3", "a3", "d", "a"]
