"""The `hastcw` command. Each command imports the heavy libraries itself, so that `--help` starts at once."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version

from cyclopts import App, CycloptsError, Parameter

from hastcw.errors import HastcwError, HastcwWarning
from hastcw.outputs import sparing_inputs
from hastcw.terminal import printable_lines, say

app = App(
    name="hastcw",
    help="Train image models whose latent axes are the concepts of your ontology, and score them against it.",
    version=lambda: version("hastcw"),
    default_parameter=Parameter(negative=(), consume_multiple=True),
    result_action="return_none",
)

_COMMANDS = "demo tree check audit train embed score predict calibrate compare report export"
for order, name in enumerate(_COMMANDS.split()):
    app.command(f"hastcw.cli.{name}:{name}", name=name, sort_key=order)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command. A user's mistake ends in a few lines on stderr and exit status 1, or 2 in the arguments."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    with warnings.catch_warnings(), sparing_inputs():
        warnings.simplefilter("always", HastcwWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
        try:
            app(arguments, print_error=False, exit_on_error=False)  # its own errors quote arguments raw
            sys.stdout.flush()
        except BrokenPipeError:  # as after `| head`, which is no fault
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (HastcwError, CycloptsError, OSError) as fault:
            cause = f"{fault.filename}: {fault.strerror}" if isinstance(fault, OSError) and fault.filename else fault
            print(printable_lines(f"error: {cause}"), file=sys.stderr)
            sys.exit(2 if isinstance(fault, CycloptsError) else 1)
