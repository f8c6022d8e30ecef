import csv

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hastcw import HastcwError
from hastcw.data.reading import copies, read_inputs, read_unsplit

TEXTS = ("ripe, red apples", "pears; green")


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("a.csv", 'text,label\n"ripe, red apples",a\npears; green,b\n', None),
        ("a.csv", '\ufeffSurvey 2026\r\n\r\nLabel;Text\r\na;ripe, red apples\r\n\r\nb;"pears; green"\r\n', None),
        ("a.tsv", "answer\tcode\nripe, red apples\ta\npears; green\tb", ["text=answer", "label=code"]),
        ("a.jsonl", '{"text": "ripe, red apples", "label": "a"}\n{"text": "pears; green", "label": "b"}', None),
    ],
)
def test_a_table_as_people_save_it(tmp_path, name, content, columns):
    (tmp_path / name).write_bytes(content.encode())
    found = read_unsplit(tmp_path / name, columns=columns)
    assert (found.kind, found.inputs, found.labels, found.ids) == ("texts", TEXTS, (("a",), ("b",)), ("0", "1"))


@given(st.lists(st.text('ab ,;"\n=é', min_size=1).map(lambda text: f"x{text}x"), min_size=1, max_size=5))
def test_any_text_comes_back_from_a_csv_file(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("texts") / "a.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["text", "label"], *([text, "a"] for text in texts)])
    assert list(read_unsplit(path).inputs) == texts


def test_a_cell_may_hold_a_whole_document_and_a_blank_label_is_none(tmp_path):
    (tmp_path / "a.csv").write_text(f"id,text,label,patient_id\nr1,{'long ' * 50_000},a,p\nr2,total,,q\n")
    found = read_unsplit(tmp_path / "a.csv")
    assert (found.ids, found.splits, found.groups) == (("r1", "r2"), ("train", "unlabelled"), ("p", "q"))


@pytest.mark.parametrize(("name", "head"), [("a.txt", ""), ("a.csv", "text\n")])
def test_one_text_a_line_keeps_its_commas(tmp_path, name, head):
    (tmp_path / name).write_text(head + "\n".join(TEXTS))
    assert read_inputs(str(tmp_path / name), "texts").inputs == TEXTS


def test_a_string_in_a_list_is_never_opened(tmp_path):
    (path := tmp_path / "a.csv").write_text("text\nsecret")
    assert read_inputs([str(path)], "texts").inputs == (str(path),)


def test_python_gives_a_list_a_column_or_a_frame():
    frame = pd.DataFrame({"text": TEXTS, "label": ["a", "b"]}, index=["p", "q"])
    for data in (list(TEXTS), ["a", "b"]), (frame.text, frame.label[::-1]), frame:
        assert (read_unsplit(data).inputs, read_unsplit(data).labels) == (TEXTS, (("a",), ("b",)))


@pytest.mark.parametrize(
    ("data", "cause"),
    [((["apple", None], "ab"), "no text in row 1"), ((["1.jpg", "2.png"], "ab"), "all names of images")],
)
def test_what_is_no_text_is_refused(data, cause):
    with pytest.raises(HastcwError, match=cause):
        read_unsplit((data[0], list(data[1])))


def test_texts_that_differ_in_case_and_punctuation_are_copies():
    assert copies(read_inputs(["Red apples.", "pears", "red  apples"], "texts")) == [(0, 2)]
