"""Tables of measurements, and workbooks wherever a table is read."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hastcw
from hastcw import HastcwError, HastcwWarning
from hastcw.data.label_map import read_label_map
from hastcw.data.reading import read_unsplit
from hastcw.formats.numbers import decimal_marks, numbers_in

X = [[1.5, 1200], [-0.25, 30], [np.nan, 4]]


def read(tmp_path, text, **options):
    (path := tmp_path / "table.csv").write_text(text, encoding="utf-8")
    return read_unsplit(path, **options)


def workbook(path, rows, **other_sheets):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for title, cell in other_sheets.items():
        book.create_sheet(title).append([cell])
    book.save(path)
    return path


@pytest.mark.parametrize(
    "text",
    [
        "width,mass,label\n1.5,1200,a\n-0.25,30,b\n,4,a",
        "Our leaves\n\nwidth;mass;Label\n1,5;1.200;a\n−0,25;30;b\nNA;4;a\n;;\nTotal;1234;",
        'width,mass,label\n150.0%,"1,200 g",a\n-25%,30 g,b\n?,4 g,a',
        "width\tmass\tclass\n(cm)\t(g)\t\n1.5E+00\t1 200\ta\n(0.25)\t30\tb\n-\t4\ta",
    ],
)
def test_numbers_as_people_save_them(tmp_path, text):
    found = read(tmp_path, text)
    np.testing.assert_array_equal(found.rows, X)
    assert (found.feature_names, found.labels) == (("width", "mass"), (("a",), ("b",), ("a",)))


@given(st.lists(st.integers(-(10**9), 10**9), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_marks_for_thousands_and_decimals(cents, marks):
    cells = [f"{one / 100:,.2f}".translate(str.maketrans(",.", marks)) for one in cents]
    assert numbers_in(cells, decimal_marks([cells])).tolist() == [one / 100 for one in cents]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1", "<0.5", "2"], "line 3: '<0.5' in the column 'mass' is no number"),
        (["1 g", "2 kg", "3 g"], "line 3: '2 kg' in the column 'mass' has another unit"),
        (["1,200", "30", "4"], "line 2: '1,200' in the column 'mass' may have decimals or thousands"),
    ],
)
def test_a_cell_that_is_unclear_is_named(tmp_path, cells, cause):
    text = "width;mass;label\n" + "".join(f"7;{cell};a\n" for cell in cells)
    with pytest.raises(HastcwError, match=cause):
        read(tmp_path, text)
    assert read(tmp_path, text, columns="ignore=mass").feature_names == ("width",)


@pytest.mark.parametrize("as_file", [False, True])
def test_what_is_no_measurement_is_left_out_and_named(tmp_path, capsys, as_file):
    numbers = np.random.default_rng(0).permutation(12)
    frame = pd.DataFrame({"sampleID": numbers + 100, "taken": pd.Timestamp("2024-05-01"), "day": 20240501 + numbers})
    frame = frame.assign(
        n=range(12), batch=numbers % 2, notes="fine", leaf_number=numbers % 5, NO=numbers / 7, ID2=numbers
    )
    frame = frame.assign(patient=numbers // 2, species=[*"ab"] * 6)
    frame.to_csv(tmp_path / "table.csv", index=False)
    data = tmp_path / "table.csv" if as_file else frame
    found = read_unsplit(data, columns="label=species")
    assert found.feature_names == ("leaf_number", "NO", "ID2")
    assert (found.ids[0], found.groups[0]) == (str(numbers[0] + 100), str(numbers[0] // 2))
    said = capsys.readouterr().err
    assert "sampleID (ids), taken (not numbers), day (dates), n (row numbers), batch (ids), notes (not numbers)" in said
    assert read_unsplit(data, columns=["label=species", "keep=batch"]).feature_names[0] == "batch"
    assert read_unsplit(data, columns=["label=species", "x=NO", "x=n"]).feature_names == ("n", "NO")


def test_ids_among_features_that_are_given_as_such_get_a_warning():
    with pytest.warns(HastcwWarning, match=r"seem to be no measurements: id \(ids\)"):
        read_unsplit((pd.DataFrame({"id": [7, 3], "mass": [1.5, 2]}), ["a", "b"]))


def test_a_query_needs_only_the_models_columns_in_any_letter_case(tmp_path):
    rows = [
        ["Leaf Width", "mass", "label"],
        *([number % 2 + number / 50, 7.5, "ab"[number % 2]] for number in range(12)),
    ]
    run = hastcw.train(workbook(tmp_path / "leaves.xlsx", rows), out=tmp_path / "run")
    (tmp_path / "new.csv").write_text("id,remark,MASS,leaf_width\nq,<5,7.5,1.1\nr,3,7.5,0.1\ns,4,7.5,0")
    answers = run.predict(tmp_path / "new.csv")
    assert [(one.image, one.predicted) for one in answers] == [("q", "b"), ("r", "a"), ("s", "a")]


def test_a_workbook_serves_as_a_hierarchy_a_label_map_and_a_table_of_texts(tmp_path):
    path = workbook(
        tmp_path / "tree.xlsx", [["Crops"], [], ["id", "name", "parent"], [1, "Fruit"], [11, "Pear; wild", 1]]
    )
    book = openpyxl.load_workbook(path)
    for cell in "A4", "A5", "C5":
        book.active[cell].number_format = "000"
    book.save(path)
    tree = hastcw.load_tree(path)
    assert (tree["011"].name, tree["011"].parent) == ("Pear; wild", "001")

    labels = workbook(tmp_path / "map.xlsx", [["label", "concept"], [datetime.date(2024, 3, 1), 11.0]], notes="more")
    with pytest.warns(HastcwWarning, match="only the first sheet, 'Sheet', is read, and not 'notes'"):
        assert read_label_map(labels) == {"2024-03-01": "11"}
    texts = workbook(tmp_path / "texts.xlsx", [["text", "label"], ['a "ripe",\npear', "p"]])
    assert read_unsplit(texts).texts == ('a "ripe",\npear',)


def test_a_file_that_is_no_workbook_or_too_large_is_refused(tmp_path):
    (tmp_path / "a.xlsx").write_text("child,parent")
    with pytest.raises(HastcwError, match=r"a\.xlsx is damaged, locked or no \.xlsx workbook"):
        hastcw.load_tree(tmp_path / "a.xlsx")
    with pytest.raises(HastcwError, match="limit is 20,000,000 cells"):
        hastcw.load_tree(workbook(tmp_path / "b.xlsx", [{"XFD": 1}] * 1300))


def test_a_column_of_text_has_no_say_in_the_decimal_mark(tmp_path):
    rows = [["mass", "plots", "label"], [1.125, "1,2", "a"], [2.625, "A", "b"], [3.375, "A", "a"]]
    text = 'mass,plots,label\n1.125,"1,2",a\n2.625,A,b\n3.375,A,a'
    for found in read(tmp_path, text), read_unsplit(workbook(tmp_path / "a.xlsx", rows)):
        assert found.rows.ravel().tolist() == [1.125, 2.625, 3.375]


@pytest.mark.parametrize(
    ("heading", "numbers", "is_feature"),
    [
        *((heading, [9, 4, 7] * 4, False) for heading in ("flowerId", "", "Unnamed: 0.1", "Year")),
        *((heading, range(12, 0, -1), False) for heading in ("SampleNo", "Sample #")),
        ("X", range(1, 36, 3), False),
        ("time", [1_700_000_009, 1_700_000_004] * 6, False),
        ("rain (mm/year)", [9, 4, 7] * 4, True),
        ("length", ["5.1cm", "4cm"] * 6, True),
    ],
)
def test_ids_and_dates_are_told_from_measurements(tmp_path, heading, numbers, is_feature):
    text = f"{heading},mass,label\n" + "".join(f"{number},1.5,a\n" for number in numbers)
    assert (heading in read(tmp_path, text).feature_names) == is_feature


def test_a_table_with_no_header_or_with_rs_row_names_loses_no_row(tmp_path):
    bare = read(tmp_path, "1.5,7,a\n2.5,8,b\n3.5,7,a\nMean,7.3,\nSD,0.6,", columns="label=3")
    of_r = read(tmp_path, '"w"\t"m"\t"label"\n"p"\t1.5\t7\t"a"\n"q"\t2.5\t8\t"b"\n"r"\t3.5\t7\t"a"')
    assert bare.rows.tolist() == of_r.rows.tolist() == [[1.5, 7], [2.5, 8], [3.5, 7]]
    assert (bare.feature_names, of_r.ids) == (("1", "2"), ("p", "q", "r"))


def test_a_frames_text_is_read_as_a_files_is_and_its_unit_is_kept(tmp_path):
    frame = pd.DataFrame({"length": ["1.5 cm", "-", "9.5 cm", "8 cm"], "mass": [1.0, 1.5, 9, 8], "label": [*"aabb"]})
    run = hastcw.train(frame.assign(donor_id="only one"), out=tmp_path)
    assert (run.record.feature_names, len(run.latents.z)) == (("length", "mass"), 4)
    with pytest.raises(HastcwError, match="length is in mm, and was in cm"):
        run.predict(frame.assign(length="15 mm"))
