"""A file's name cannot steer the terminal."""

import pytest

import hastcw
from hastcw import HastcwError, HastcwWarning
from hastcw.cli.app import main
from hastcw.errors import warn
from hastcw.terminal import say, track

NAME = "a\x1b]0;title\x1b[2J\x9b2J\u202eb"


def is_harmless(text):
    return "title" in text and not set(text) & set("\x1b\x9b\u202e")


@pytest.mark.parametrize(
    "arguments",
    [
        ["tree", NAME],
        ["score", NAME],
        ["train", "photos", "--out", "run", "--config", NAME],
        ["export", "run", NAME, "--out", "m.pt2"],
        ["tree", "a.yaml", "--depth", NAME],
        ["tree", "a.yaml", f"--{NAME}"],
        [NAME],
    ],
    ids=["source", "listed", "system", "unused", "number", "option", "command"],
)
def test_errors_of_commands(tmp_path, monkeypatch, capsys, arguments):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit):
        main(arguments)
    assert is_harmless("".join(capsys.readouterr()))


def test_errors_and_warnings_in_python():
    with pytest.raises(HastcwError) as refused:
        hastcw.load_tree(NAME)
    with pytest.warns(HastcwWarning) as warned:
        warn(NAME)
    assert is_harmless(str(refused.value))
    assert is_harmless(str(warned[0].message))


def test_progress_keeps_its_lines(capsys):
    say(f"one\n{NAME}")
    list(track([1], NAME))
    shown = capsys.readouterr().err
    assert is_harmless(shown)
    assert shown.startswith("one\na")


def test_wrong_argument_has_status_2():
    with pytest.raises(SystemExit, match="2"):
        main(["tree"])
