import io
import shutil

import pandas as pd
import pytest
from PIL import Image

import hastcw
from hastcw.review import inputs
from tests.review.client import reviewing


@pytest.fixture
def texts(text_run, tmp_path):
    with reviewing(text_run, tmp_path / "review") as client:
        yield client


@pytest.fixture
def photos(solved_run, tmp_path):
    with reviewing(solved_run, tmp_path / "review") as client:
        yield client


@pytest.fixture
def fuji(colour_images):
    return colour_images / "test/Fruit/Apple/Fuji/0.png"


@pytest.fixture
def weed(colour_images):
    return colour_images / "test/Weed/Snake Weed/0.png"


def test_a_table_comes_back_with_its_own_columns_and_all_its_rows(texts):
    table = "plot;Seen;label\n007; ripe fuji ;\n008;;\n009;wild bosc;anjou\n010;fresh melrose;quince\n"
    asked = texts.upload("/tables", "field.csv", table)
    assert [column["heading"] for column in asked["columns"]] == ["plot", "Seen", "label"]
    (remark,) = texts.upload("/tables", "field.csv", table, column=1)["remarks"]
    assert remark.endswith("stay in the queue: quince.")
    assert texts.upload("/tables", "field.csv", table, column=1) == {"error": "field.csv was added before."}
    texts.upload("/tables", "more.csv", "text,plot\nsmall anjou,011\n")
    state = texts.add("a bosc", " ")
    assert (state["rows"], state["decided"], state["waiting"], state["unreadable"]) == (6, 1, 4, 1)
    assert texts.column("plot") == ["007", "008", "009", "010", "011", ""]
    assert texts.column("Seen") == [" ripe fuji ", "", "wild bosc", "fresh melrose", "small anjou", "a bosc"]
    assert texts.column("label") == ["", "", "anjou", "quince", "", ""]
    assert texts.column("final_name") == ["Fuji", "", "Anjou", "Melrose", "Anjou", "Bosc"]
    assert texts.column("problem")[1] == "There is no text."


def test_a_workbook_is_read_and_its_warning_reaches_the_page(texts):
    with pd.ExcelWriter(book := io.BytesIO()) as writer:
        for sheet in "June", "July":
            pd.DataFrame({"Text": ["ripe fuji"]}).to_excel(writer, sheet_name=sheet, index=False)
    (remark,) = texts.upload("/tables", "survey.xlsx", book.getvalue())["remarks"]
    assert remark == "survey.xlsx: only the first sheet, 'June', is read, and not 'July'."
    assert texts.column("predicted") == ["Fuji"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", "text\nfuji", "a.pdf is no table"),
        ("a.csv", "", "a.csv is empty"),
        ("a.csv", "id,text\n", "a.csv has no rows"),
        ("a.csv", "text\npêche".encode("cp1252"), "a.csv, line 2: this is not UTF-8"),
        ("a.xlsx", "text\nfuji", "a.xlsx is damaged"),
        ("a.csv", "text\n" + "fuji\n" * 4, "That would make 4 rows, and a review holds 3"),
        ("a.csv", "text\n" + "fuji" * 300, "That was not added: the limit is 100 MB"),
    ],
)
def test_a_table_that_is_refused_leaves_nothing_behind(texts, monkeypatch, name, content, cause):
    monkeypatch.setattr(inputs, "MOST_ROWS", 3)
    texts.http.application.config["MAX_CONTENT_LENGTH"] = 1000
    assert texts.upload("/tables", name, content)["error"].startswith(cause)
    assert texts.get("/state")["rows"] == 0
    assert not list(texts.review.workspace.folder.glob(".inputs/*/*"))


@pytest.mark.parametrize("table_first", [True, False])
def test_a_table_and_its_photos_find_each_other(photos, fuji, weed, table_first):
    table = ("/tables", "plots.csv", "file,plot\nA.PNG,north\nC:\\trip\\b,south\nx/c.png,east\ny/c.png,west\n")
    files = [
        ("/photos", name, one.read_bytes()) for name, one in {"trip/a.png": fuji, "b.png": weed, "c.png": fuji}.items()
    ]
    for upload in [table, *files] if table_first else [*files, table]:
        assert photos.upload(*upload) == {"remarks": []}
    found = dict(zip(photos.column("plot"), photos.column("predicted"), strict=True))
    assert found == {"north": "Fuji", "south": "Snake Weed", "east": "", "west": "", "": "Fuji"}


def test_no_file_is_read_or_served_but_those_that_were_added(photos, fuji):
    photos.upload("/tables", "paths.csv", f"path\n{fuji}\n../../{fuji.name}\n")
    shutil.copy(fuji, photos.review.workspace.folder)
    assert photos.settled()["unreadable"] == 2
    for address in "/rows/0/photo", "/rows/1/photo", "/rows/2/photo", "/review.sqlite", "/assets/../workspace.py":
        assert photos.http.get(address).status_code == 404


def test_a_photo_that_cannot_be_read_keeps_its_row_and_the_table_teaches_update(photos, solved_run, fuji, tmp_path):
    for name, content in {"torn.png": fuji.read_bytes()[:200], "äpfel/fuji.png": fuji.read_bytes()}.items():
        photos.upload("/photos", name, content)
    assert photos.upload("/photos", "äpfel/fuji.png", fuji.read_bytes()) == {
        "error": "äpfel/fuji.png was added before."
    }
    assert photos.column("path") == ["torn.png", "äpfel/fuji.png"]
    assert [problem.partition(" ")[0] for problem in photos.column("problem")] == ["Damaged", ""]
    assert Image.open(io.BytesIO(photos.http.get("/rows/1/photo").data)).format == "JPEG"
    photos.decide(1, "Apple > Gala")
    (tmp_path / "answers.csv").write_bytes(photos.http.get("/table.csv").data)
    assert hastcw.update(solved_run, tmp_path / "answers.csv", out=tmp_path / "new").tree["Gala"].parent == "Apple"


def test_a_photo_that_was_deleted_can_be_added_again(solved_run, fuji, weed, tmp_path):
    with reviewing(solved_run, tmp_path) as client:
        client.upload("/photos", "fuji.png", fuji.read_bytes())
        client.upload("/photos", "weed.png", weed.read_bytes())
    next(tmp_path.rglob("fuji.png")).unlink()
    with reviewing(solved_run, tmp_path) as client:
        assert client.column("predicted") == ["", "Snake Weed"]
        client.upload("/photos", "fuji.png", fuji.read_bytes())
        assert client.column("predicted") == ["Fuji", "Snake Weed"]


def test_tables_of_measurements_are_joined_and_a_faulty_row_is_kept(multi_label_run, measured, tmp_path):
    first = measured([["Anjou"], ["Fuji"], ["Fuji", "Bosc"]], seed=1).astype(object)
    first.iloc[1, 0] = "lost"
    with reviewing(multi_label_run, tmp_path) as client:
        client.upload("/tables", "first.csv", first.to_csv(index=False))
        assert "error" in client.upload("/tables", "other.csv", "weight,height\n1,2\n")
        client.upload(
            "/tables", "second.csv", measured([["Melrose"]], seed=2).to_csv(index=False, sep=";", decimal=",")
        )
    with reviewing(multi_label_run, tmp_path) as client:
        assert client.column("predicted") == ["Anjou", "", "Fuji|Bosc", "Melrose"]
        assert "'lost'" in client.column("problem")[1]
        assert client.get("/rows/3")["evidence"][-1]["title"] == "The measurements that counted most"
