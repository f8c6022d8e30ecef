import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hastcw.errors import HastcwError
from hastcw.review.workspace import DATABASE, Row, Workspace


@settings(max_examples=15)
@given(st.lists(st.none() | st.tuples(st.integers(0, 2), st.sampled_from(["Fuji", "Bosc", ""])), max_size=12))
def test_a_row_has_its_last_label_that_was_not_undone_and_keeps_it(steps):
    """None undoes a decision, and "" skips a row."""
    history = [{0: "Anjou"}]
    with TemporaryDirectory() as folder:
        with closing(Workspace(Path(folder), "texts")) as workspace:
            workspace.save_rows({0: Row("a", ["a"], label="Anjou"), 1: Row("b", ["b"]), 2: Row("c", ["c"])})
            for step in steps:
                if step:
                    workspace.decide(*step)
                    history.append(history[-1] | (dict([step]) if step[1] else {}))
                elif history[1:]:
                    workspace.undo()
                    history.pop()
                assert workspace.labels == history[-1]
        with closing(Workspace(Path(folder), "texts")) as again:
            assert (again.labels, again.rows, again.latest) == (history[-1], workspace.rows, workspace.latest)


def test_a_decision_that_cannot_be_saved_is_not_shown(tmp_path):
    with closing(Workspace(tmp_path, "texts")) as workspace:
        workspace.save_rows({0: Row("a", ["a"])})
        workspace._database.execute("PRAGMA max_page_count = 1")  # as a full disk
        with pytest.raises(sqlite3.OperationalError, match="full"):
            workspace.decide(0, "Fuji" * 10_000)
        assert (workspace.labels, workspace.decisions) == ({}, [])


def test_one_server_at_a_time_has_a_workspace(tmp_path):
    Workspace(tmp_path, "texts").close()
    with closing(Workspace(tmp_path, "texts")), pytest.raises(HastcwError, match="Another `hastcw serve` has"):
        Workspace(tmp_path, "texts")
    Workspace(tmp_path, "texts").close()


def test_a_folder_that_holds_anything_else_is_refused_and_left_alone(tmp_path):
    with closing(Workspace(tmp_path / "newer", "texts")) as newer:
        newer.set(format=99)
    Workspace(tmp_path / "photos", "photos").close()
    (tmp_path / "damaged").mkdir()
    (tmp_path / "damaged" / DATABASE).write_text("no database" * 100)
    causes = {
        "newer": "newer hastcw",
        "photos": "holds photos",
        "damaged": "cannot be opened",
        "": "other than a review",
    }
    for name, cause in causes.items():
        with pytest.raises(HastcwError, match=cause):
            Workspace(tmp_path / name, "texts")
    assert (tmp_path / "damaged" / DATABASE).read_text() == "no database" * 100
    assert not (tmp_path / DATABASE).exists()


@pytest.mark.parametrize("name", ["../../up.jpg", "C:\\photos\\up.jpg", "..", "a/", "a\0b.jpg", "🍐" * 300 + ".jpg"])
def test_an_upload_of_any_name_stays_inside(tmp_path, name):
    with closing(Workspace(tmp_path / "review", "photos")) as workspace:
        kept = (workspace.folder / workspace.keep_file(name, b"pixels")).resolve()
    assert (kept.parents[2], kept.read_bytes()) == (tmp_path / "review", b"pixels")
