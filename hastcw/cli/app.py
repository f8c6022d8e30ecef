"""The `hastcw` command. Each command imports the heavy libraries itself, so that `--help` starts at once."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from importlib.metadata import version
from itertools import takewhile
from typing import Any, TextIO

from cyclopts import App, CycloptsError, MissingArgumentError, Parameter

from hastcw.errors import HastcwError, HastcwWarning
from hastcw.outputs import sparing_inputs
from hastcw.terminal import printable_lines, say

app = App(
    name="hastcw",
    help="Train models whose latent axes are the concepts of your ontology, and score them against it.",
    version=lambda: version("hastcw"),
    default_parameter=Parameter(negative=(), consume_multiple=True, show_default=False),
    result_action="return_none",
)

# Positional arguments come first, since a flag that takes several values would take them too.
_COMMANDS = {
    "demo": "",
    "tree": "SOURCES...",
    "check": "DATA",
    "audit": "DATA",
    "train": "[IMAGES] --out PATH",
    "embed": "RUN IMAGES --out PATH",
    "score": "SOURCE",
    "predict": "RUN IMAGES...",
    "update": "RUN TABLE --out PATH",
    "accuracy": "RUN TABLE",
    "serve": "RUN",
    "compare": "RUNS...",
    "report": "RUNS... --out PATH",
    "export": "RUN --out PATH",
}
for order, (name, needed) in enumerate(_COMMANDS.items()):
    usage = " ".join(["Usage: hastcw", name, *needed.split(), "[OPTIONS]"])
    app.command(getattr(import_module(f"hastcw.cli.{name}"), name), sort_key=order, usage=usage)


class _Pipe:
    """A stream whose reader may leave, as `head` does. The command then goes on, and its output is dropped."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def flush(self) -> None:
        self.write("")

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
        return len(text)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command. A user's mistake ends in a few lines on stderr and exit status 1, or 2 in the arguments."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    stdout, stderr = _Pipe(sys.stdout), _Pipe(sys.stderr)
    with redirect_stdout(stdout), redirect_stderr(stderr), warnings.catch_warnings(), sparing_inputs():
        warnings.simplefilter("always", HastcwWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
        try:
            app(arguments, print_error=False, exit_on_error=False)  # its own errors quote arguments raw
        except (HastcwError, CycloptsError, OSError) as fault:
            print(printable_lines(f"error: {_cause(fault)}"), file=sys.stderr)
            sys.exit(2 if isinstance(fault, CycloptsError) else 1)


def _cause(fault: Exception) -> str:
    if isinstance(fault, OSError) and fault.filename:
        return f"{fault.filename}: {fault.strerror}"
    if isinstance(fault, MissingArgumentError):
        return _swallowed(fault) or str(fault)
    return str(fault)


def _swallowed(fault: MissingArgumentError) -> str | None:
    """If a flag that takes several values may have taken the missing positional argument too, say so."""
    if fault.argument is None or fault.argument.name.startswith("-"):
        return None
    command, *tokens = fault.root_input_tokens or []
    arguments = app[command].assemble_argument_collection(default_parameter=app.default_parameter)
    greedy = {one.name for one in arguments if one.token_count()[1] and one.parameter.consume_multiple}
    words = [part for word in tokens for part in (word.split("=", 1) if word.startswith("--") else [word])]
    for place, flag in reversed(list(enumerate(words))):
        values = list(takewhile(lambda word: not word.startswith("--"), words[place + 1 :]))
        if flag in greedy and len(values) > 1:
            return (
                f"{fault.argument.name} is missing. {flag} takes every word up to the next flag, "
                f"so it took {values[-1]!r} too.\nPut {fault.argument.name} before the flags."
            )
    return None
