"""What reaches the terminal: progress on stderr, so that stdout holds results alone, and names made safe for it."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

T = TypeVar("T")

# Under torchrun only the first process speaks.
console = Console(stderr=True, markup=False, highlight=False, quiet=os.environ.get("RANK", "0") != "0")

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    r"""The text with a space for each character that could move the cursor, start a line or turn the text round.

    >>> printable("Fuji\x1b[2J")
    'Fuji [2J'
    """
    return _CONTROLS.sub(" ", text)


def printable_lines(message: str) -> str:
    """`printable` for a message of several lines."""
    return "\n".join(map(printable, message.split("\n")))


def say(message: str) -> None:
    console.print(printable_lines(message), soft_wrap=True)


@contextmanager
def silence() -> Iterator[None]:
    """No progress inside the block. Warnings are still given."""
    was_quiet, console.quiet = console.quiet, True
    try:
        yield
    finally:
        console.quiet = was_quiet


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield the items behind a bar that shows the time left."""
    if console.quiet:
        yield from items
        return
    title = TextColumn("{task.description}", markup=False)
    columns = title, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "left", TimeRemainingColumn()
    with Progress(*columns, console=console, redirect_stdout=False, speed_estimate_period=120) as progress:
        yield from progress.track(items, total=total, description=printable(description))
