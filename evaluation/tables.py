"""Markdown tables of figures, for the scripts beside this file."""

import statistics
from collections.abc import Iterable


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def heading(*titles: str) -> None:
    row(*titles)
    row(*["---"] * len(titles))


def cell(values: Iterable[float | None]) -> str:
    """The mean and the sample standard deviation over the seeds."""
    numbers = [value for value in values if value is not None]
    spread = f" ± {statistics.stdev(numbers):.3f}" if len(numbers) > 1 else ""
    return f"{statistics.fmean(numbers):z.3f}{spread}" if numbers else "-"
