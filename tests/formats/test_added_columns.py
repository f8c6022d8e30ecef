import csv
import io
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from hastcw.formats.added_columns import parted, with_added
from hastcw.formats.table import Table, rows_in, table_text
from hastcw.outputs import csv_lines

HEADINGS = ["id", "Name", "review", "accepted", "level_7", "probability", "check", "note"]
CELLS = st.text("'=+-@1.e, a\"", max_size=5)
ADDED = {"predicted": ["a"], "name": ["A"], "probability": [0.5], "unfamiliar": [0], "level_1": ["A"], "review": [1]}


@given(st.dictionaries(st.sampled_from(HEADINGS), CELLS, min_size=1))
def test_the_user_s_columns_come_back_whatever_they_are_called_and_hold(own):
    header, cells = list(own), list(own.values())
    headings, columns = with_added(header, [cells], ADDED)
    text = csv_lines([header + headings, cells + [value for (value,) in columns]])
    written_header, written = csv.reader(io.StringIO(text))
    assert len({heading.lower() for heading in written_header}) == len(written_header)
    assert not any(cell.lstrip().startswith(("=", "+", "@", "-a", "-=")) for cell in written)
    back, rows, (added,) = parted(written_header, [written])
    assert (back, rows, added["name"], added["review"]) == (header, [cells], "A", "1")


def test_a_user_s_table_with_a_few_such_headings_is_left_whole():
    header = ["name", "predicted", "probability", "unfamiliar", "review"]
    assert Table.of(Path("t.csv"), [(1, header), (2, ["'=a"] * 5)]).rows == [(2, ["'=a"] * 5)]


def test_a_row_of_totals_is_no_input_and_a_row_added_by_hand_is():
    rows = [["text", *ADDED], ["x", "a", "A", "0.5", "0", "A", "1"], ["y"], ["Total", "", "", "0.5", "0", "", "1"]]
    assert Table.of(Path("t.csv"), [*enumerate(rows)]).cells(0) == ["x", "y"]


def test_markdown_inside_a_cell_is_that_cell_s_text(tmp_path):
    text = "it fails:\n```\n| a | b |\n|---|---|\n```\nwhy?"
    (path := tmp_path / "t.csv").write_text(f'id,text\n1,"{text}"\n2,fine\n')
    assert [cells for _, cells in rows_in(table_text(path), path)] == [["id", "text"], ["1", text], ["2", "fine"]]
