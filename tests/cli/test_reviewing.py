"""A table's way through predict --csv, a spreadsheet, update, train and accuracy."""

import json
import shutil
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hastcw
from hastcw.cli.app import main
from hastcw.data.reading import read_unsplit
from hastcw.encoders.photos import PhotoEncoder
from hastcw.encoders.texts import TextEncoder
from tests.spreadsheet import rows_of, saved_by_excel, write_rows
from tests.tiny import clusters
from tests.tiny_encoders import sentence_model
from tests.trees import nested, orchard

CODES = {"fuji": "011", "bosc": "012", "mango": "1E5"}
TREE = orchard()


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def text_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("texts")
    sentence_model(folder / "encoder")
    wordings = map(" ".join, permutations(["ripe", "small", "fresh", "wild"], 2))
    texts, labels = zip(*((f"{words} {name}", code) for words in wordings for name, code in CODES.items()), strict=True)
    tree = nested({"Fruit": [*CODES.values()]})
    return hastcw.train((texts, labels), tree, backbone=str(folder / "encoder"), out=folder / "run").folder


def measured(count, seed):
    labels = list(TREE.classes) * count
    x = clusters(TREE, [[label] for label in labels], width=6, noise=0.6, seed=seed).astype(float).round(3)
    return pd.DataFrame(x, columns=list("abcdef")).assign(label=labels)


@pytest.fixture(scope="module")
def measured_run(tmp_path_factory):
    return hastcw.train(measured(60, 0), TREE, out=tmp_path_factory.mktemp("measured") / "run").folder


def fails(capsys, command):
    with pytest.raises(SystemExit):
        main(command.split())
    return capsys.readouterr().err


def test_texts_keep_their_table_and_come_back_from_a_spreadsheet(text_run, monkeypatch):
    given = [
        {"id": "007", "name": " Zoë ", "text": "=ripe fuji", "review": "-1.5"},
        {"id": "1234567890123456", "name": "@home", "text": "", "review": "a\nb"},
        {"id": "1-2", "name": "'=quoted", "text": "a; small, bosc", "review": ""},
        {"id": "1E5", "name": "", "text": "wild mango", "review": '"so"'},
    ]
    main(["predict", str(text_run), str(write_rows("new.csv", given)), "--csv", "out.csv"])
    assert Path("out.csv").read_bytes().startswith(b'\xef\xbb\xbf"id","name","text","review","predicted","hastcw_name"')
    rows = rows_of("out.csv")
    guarded = {"=ripe fuji": "'=ripe fuji", "@home": "'@home", "'=quoted": "''=quoted"}
    assert [[*row.values()][:4] for row in rows] == [[guarded.get(c, c) for c in row.values()] for row in given]
    assert [row["predicted"] for row in rows] == ["011", "", "012", "1E5"]
    assert [row["problem"] for row in rows] == ["", "There is no text.", "", ""]
    assert sorted(row["hastcw_review"] for row in rows) == list("1234")
    assert {row["label"] for row in rows} == {""}

    for row, label in zip(rows, ["012", "", "", "1E5"], strict=True):
        row["label"] = label
    saved_by_excel("back.csv", rows)
    assert "\n7;" in Path("back.csv").read_text(encoding="utf-8")
    monkeypatch.setattr(TextEncoder, "_features", None)
    main(["update", str(text_run), "back.csv", "--out", "new"])
    data = hastcw.load("new").training_data
    assert data.labels[data.reviewed].tolist() == ["012", "1E5"]
    main(["predict", "new", "back.csv", "--csv", "again.csv"])
    again = rows_of("again.csv")
    assert [row["id"] for row in again] == [row["id"] for row in given]
    assert [row["hastcw_review"] > "2" for row in again] == [True, False, False, True]
    assert read_unsplit("back.csv").texts == ("=ripe fuji", "a; small, bosc", "wild mango")


@pytest.mark.filterwarnings("ignore::hastcw.HastcwWarning")
def test_a_run_of_words_alone_is_updated_wherever_it_is_sent(text_run, monkeypatch, tmp_path):
    run = hastcw.train(tree=TREE, inputs="text", classes="all", backbone=str(text_run.parent / "encoder"), out="run")
    monkeypatch.setenv("HASTCW_CACHE", str(tmp_path))
    given = pd.DataFrame({"text": ["ripe query", "small fuji", "wild bosc"], "label": ["Mango", "Fuji", "Pear"]})
    new = hastcw.update(run.folder, given, out="new")
    assert [one.predicted for one in new.predict(["ripe query", "parkinsonia"])] == ["Mango", "Parkinsonia"]


def test_a_blank_answer_in_a_single_column_keeps_its_row(text_run):
    Path("new.csv").write_text("text\nripe fuji\n\nwild bosc\n")
    table = hastcw.load(text_run).table([Path("new.csv"), "small mango"]).to_frame()
    assert table["predicted"].fillna("").tolist() == ["011", "", "012", "1E5"]


def test_photos_are_found_from_a_table_that_lies_elsewhere(solved_run, colour_images, monkeypatch):
    shutil.copytree(colour_images / "test/Fruit/Pear/Bosc", "field/shots")
    Path("field/shots/torn.png").write_bytes(b"\x89PNG")
    Path("field/list.csv").write_text(
        "plot,path\n1,shots/0.png\n2,shots/torn.png\n3,shots/gone.png\n4,\n5,shots/1.png\n"
    )
    main(["predict", str(solved_run.folder), "field/list.csv", "--csv", "desk/out.csv"])
    rows = rows_of("desk/out.csv")
    assert [row["path"] for row in rows] == ["shots/0.png", "shots/torn.png", "shots/gone.png", "", "shots/1.png"]
    assert [(row["name"], bool(row["problem"])) for row in rows] == [
        ("Bosc", False),
        *[("", True)] * 3,
        ("Bosc", False),
    ]
    assert "torn.png" in rows[1]["problem"]

    rows[0]["label"] = rows[1]["label"] = "Anjou"
    monkeypatch.setattr(PhotoEncoder, "_extract", None)
    with pytest.warns(hastcw.HastcwWarning, match="1 labelled row cannot be learned from"):
        new = hastcw.update(solved_run, write_rows("moved.csv", rows), out="new")
    assert (
        new.training_data.labels.tolist().count("Anjou") == solved_run.training_data.labels.tolist().count("Anjou") + 1
    )
    assert all(Path(path).is_file() for path in new.latents.paths)


def test_measurements_are_accepted_checked_and_trained_on_again(measured_run, capsys):
    frame = measured(80, 1).astype(object)
    truth = frame.pop("label")
    frame.loc[3, "b"], frame.loc[4] = "torn", 1000
    frame.to_csv("new.csv", index=False)
    main(f"predict {measured_run} new.csv --csv out.csv --accept 0.95 --check 50".split())
    table = pd.read_csv("out.csv")
    right, accepted = table["predicted"] == truth, table["accepted"] == 1
    assert right.mean() < 0.95 <= right[accepted].mean()
    assert accepted.mean() > 0.4
    assert "'torn' in the column 'b'" in table["problem"][3]
    assert not accepted[[3, 4]].any()
    assert table["review"][4] < 20
    assert (~right[table["review"] <= 140]).sum() > 0.7 * (~right).sum()
    assert accepted[table["check"] == 1].tolist() == [True] * 50

    table["label"] = truth.where(~accepted | (table["check"] == 1))
    table.to_excel("done.xlsx", index=False)
    main(f"accuracy {measured_run} done.xlsx --json".split())
    stated = json.loads(capsys.readouterr().out)
    assert stated["low"] <= (right | table["label"].notna()).mean() <= stated["high"]
    assert (stated["rows"], stated["checked"]) == (560, 50)
    for readable in (table.drop(index=3), write_rows("done.csv", rows_of("out.csv")[:9])):
        assert read_unsplit(readable, needs_labels=False).feature_names == tuple("abcdef")


def test_a_data_frame_keeps_its_index_and_types(measured_run):
    frame = measured(1, 2).assign(day=pd.Timestamp("2020-02-03")).set_axis(list("tuvwxyz"))
    table = hastcw.load(measured_run).table(frame).to_frame()
    pd.testing.assert_frame_equal(table[frame.columns], frame)


def test_too_few_groups_accept_nothing(capsys):
    frame = measured(60, 0).assign(patient=np.arange(420) // 140)
    hastcw.train(frame, TREE, out="run")
    frame.drop(columns="label").to_csv("new.csv", index=False)
    main(["predict", "run", "new.csv", "--csv", "out.csv", "--accept", "0.95"])
    assert "more labels" in capsys.readouterr().err
    assert {row["accepted"] for row in rows_of("out.csv")} == {"0"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--csv new.csv --overwrite", "never overwritten"),
        ("--csv old.csv", "exists"),
        ("--accept 0.9", "Give --csv"),
        ("--csv out.csv --accept 90", "below 1"),
        ("--csv out.csv --accept 0.9 --given Fruit", "would not hold with --given"),
    ],
)
def test_a_mistaken_request_loses_nothing(measured_run, capsys, flags, cause):
    for name in "new.csv", "old.csv":
        measured(1, 1).to_csv(name, index=False)
    assert cause in fails(capsys, f"predict {measured_run} new.csv {flags}")
    assert Path("new.csv").read_text() == Path("old.csv").read_text()
