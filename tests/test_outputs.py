import csv

import pytest

from hastcw import HastcwError
from hastcw.outputs import output_file, write_csv


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("table.csv", r"ends in \.npz or \.json"),
        ("folder.npz", "must name a file"),
        ("latents.npz", "part of the run"),
        ("run.json", "part of the run"),
    ],
)
def test_output_that_would_do_harm_is_refused(tmp_path, name, cause):
    (tmp_path / "folder.npz").mkdir()
    (tmp_path / "run.json").write_text('{"files": {"latents.npz": "0"}}')
    with pytest.raises(HastcwError, match=cause):
        output_file(tmp_path / name, [".npz", ".json"])


def test_home_folder_is_understood(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    assert output_file("~/new.NPZ", [".npz"]) == tmp_path / "new.NPZ"


def _round_trip(rows, path):
    write_csv(path, rows)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("name", ["=1+1", "+x", "-x", "@SUM(A1)", "\t=1", "\r=1", " =1"])
def test_a_formula_becomes_text_and_a_negative_number_stays_a_number(name, tmp_path):
    assert _round_trip([{"name": name, "cpcc": -0.5}], tmp_path / "t.csv") == [{"name": f"'{name}", "cpcc": "-0.5"}]


def test_other_names_come_back_as_they_were(tmp_path):
    rows = [{"name": name, "auc": None} for name in ["りんご", 'a "b", c', "two\nlines", "010"]]
    assert _round_trip(rows, tmp_path / "t.csv") == [row | {"auc": ""} for row in rows]
    assert (tmp_path / "t.csv").read_bytes().startswith(b"\xef\xbb\xbf")
