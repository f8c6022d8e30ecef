import csv
import os
import stat

import pytest

from hastcw import HastcwError
from hastcw.outputs import output_file, replacing, write_csv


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


posix = pytest.mark.skipif(os.name != "posix", reason="needs modes and links")


@posix
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666], ids=oct)
def test_a_replaced_file_keeps_its_mode_and_its_scratch_is_never_more_open(tmp_path, mode):
    (path := tmp_path / "t.csv").write_text("old")
    path.chmod(mode)
    with replacing(path) as scratch:
        scratch.write_text("new")
        assert not stat.S_IMODE(scratch.stat().st_mode) & ~mode
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)


def test_a_read_only_file_is_never_replaced(tmp_path):
    (path := tmp_path / "t.csv").write_text("old")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        write_csv(path, [{"a": 1}])
    assert path.read_text() == "old"


@posix
def test_a_link_is_written_through_unless_it_leads_into_a_run_or_to_no_regular_file(tmp_path):
    (store := tmp_path / "store").mkdir()
    (store / "run.json").write_text('{"files": {"latents.npz": "0"}}')
    (store / "kept.csv").write_text("old")
    os.mkfifo(store / "pipe.csv")
    for name in "kept.csv", "latents.npz", "pipe.csv":
        (tmp_path / name).symlink_to(store / name)
    write_csv(tmp_path / "kept.csv", [{"a": 1}])
    assert (tmp_path / "kept.csv").is_symlink()
    assert (store / "kept.csv").read_text("utf-8-sig").split() == ['"a"', "1"]
    with pytest.raises(HastcwError, match="part of the run"):
        output_file(tmp_path / "latents.npz", [".npz"])
    with pytest.raises(PermissionError, match="no regular file"):
        write_csv(tmp_path / "pipe.csv", [])
