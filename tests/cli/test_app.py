"""The help, and mistakes in the arguments."""

import inspect
import os
import subprocess
import sys

import numpy as np
import pytest

import hastcw
from hastcw.cli.app import app, main

COMMANDS = [name for name in app if not name.startswith("-")]


def _help(capsys, monkeypatch, *command):
    monkeypatch.setenv("COLUMNS", "400")
    main([*command, "--help"])
    return [line.strip("│ *") for line in capsys.readouterr().out.splitlines()]


def _mistake(capsys, arguments):
    with pytest.raises(SystemExit, match="2"):
        main(arguments.split())
    return capsys.readouterr().err


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_and_argument_has_a_line_of_help(command, capsys, monkeypatch):
    summary = inspect.getdoc(app[command].default_command).splitlines()[0]
    assert any(line.split(None, 1) == [command, summary] for line in _help(capsys, monkeypatch))

    lines = _help(capsys, monkeypatch, command)
    arguments = app[command].assemble_argument_collection(default_parameter=app.default_parameter, parse_docstring=True)
    for argument in (one for one in arguments if not one.children):
        assert argument.parameter.help, argument.name
        assert any(argument.name in line and " ".join(argument.parameter.help.split()) in line for line in lines)
    needed = [argument.name for argument in arguments if argument.required]
    assert [word.rstrip(".") for word in lines[0].split()[3:-1] if word not in ("PATH", "[IMAGES]")] == needed


def test_help_imports_no_torch():
    program = "import sys; from hastcw.cli.app import main; main(['--help']); assert 'torch' not in sys.modules"
    assert "train" in subprocess.run([sys.executable, "-c", program], check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("arguments", "missing", "flag"),
    [
        ("audit --seed 1 --tree a.owl b.obo taken", "DATA", "--tree"),
        ("check --tree=a.owl taken", "DATA", "--tree"),
        ("score --tree a.owl taken --json", "SOURCE", "--tree"),
        ("tree --keep apple taken", "SOURCES", "--keep"),
        ("embed run --columns path=id taken --out a.npz", "IMAGES", "--columns"),
        ("predict run --explain why --heat-maps apple taken", "IMAGES", "--heat-maps"),
    ],
)
def test_a_flag_that_swallows_the_positional_argument_is_named(capsys, arguments, missing, flag):
    error = _mistake(capsys, arguments)
    assert f"{missing} is missing. {flag} takes every word up to the next flag, so it took 'taken' too." in error


@pytest.mark.parametrize(
    ("arguments", "missing"), [("check --tree a.owl --json", "DATA"), ("train photos --tree a.owl b.obo", "--out")]
)
def test_no_flag_is_blamed_for_an_argument_that_was_left_out(capsys, arguments, missing):
    error = _mistake(capsys, arguments)
    assert missing in error
    assert "took" not in error


def test_train_says_where_its_data_belongs_though_it_may_have_none(capsys, tmp_path):
    with pytest.raises(SystemExit, match="1"):
        main(["train", "--tree", "a.owl", "taken", "--out", str(tmp_path / "run")])
    assert "There is no data. Give it before the flags, since --tree takes every word" in capsys.readouterr().err


@pytest.mark.skipif(os.name != "posix", reason="needs EPIPE")
def test_a_command_finishes_with_its_own_status_when_its_reader_has_left(tmp_path):
    np.savez(tmp_path / "rows.npz", x=np.random.default_rng(0).normal(size=(40, 4)), labels=list("abcd") * 10)

    def status(command):
        reader, writer = os.pipe()
        os.close(reader)
        with os.fdopen(writer, "wb") as pipe:
            program = [sys.executable, "-m", "hastcw", *command.split()]
            return subprocess.run(program, stdout=pipe, stderr=pipe, cwd=tmp_path, check=False).returncode

    assert [status("train rows.npz --out run"), status("score run"), status("score nothing")] == [0, 0, 1]
    assert "top1" in hastcw.load(tmp_path / "run").score()
