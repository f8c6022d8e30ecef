import pytest

from hastcw import HastcwError
from hastcw.outputs import output_file


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("table.csv", r"ends in \.npz or \.json"),
        ("folder.npz", "must name a file"),
        ("input.json", "being read"),
        ("latents.npz", "part of the run"),
        ("run.json", "part of the run"),
    ],
)
def test_output_that_would_do_harm_is_refused(tmp_path, name, cause):
    (tmp_path / "folder.npz").mkdir()
    (tmp_path / "input.json").touch()
    (tmp_path / "run.json").write_text('{"files": {"latents.npz": "0"}}')
    with pytest.raises(HastcwError, match=cause):
        output_file(tmp_path / name, [".npz", ".json"], [tmp_path / "input.json", None])


def test_home_folder_is_understood(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    assert output_file("~/new.NPZ", [".npz"]) == tmp_path / "new.NPZ"
