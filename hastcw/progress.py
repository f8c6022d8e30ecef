"""Progress on stderr, so that stdout holds results alone."""

import os
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

T = TypeVar("T")

# Under torchrun only the first process speaks.
console = Console(stderr=True, markup=False, highlight=False, quiet=os.environ.get("RANK", "0") != "0")


def say(message: str) -> None:
    console.print(message, soft_wrap=True)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield the items behind a bar that shows the time left."""
    title = TextColumn("{task.description}", markup=False)
    columns = title, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "left", TimeRemainingColumn()
    with Progress(*columns, console=console, redirect_stdout=False, speed_estimate_period=120) as progress:
        yield from progress.track(items, total=total, description=description)
