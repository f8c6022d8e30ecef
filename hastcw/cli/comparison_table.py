"""A comparison of runs for a person to read."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType

from hastcw.cli.typesetting import HEADINGS, indented, number, show, table, text
from hastcw.metrics.figures import CORE, FIGURES
from hastcw.runs.comparison import Group


def print_comparison(groups: Sequence[Group]) -> None:
    """A row for each group of runs, then what the columns mean and what the groups are."""
    runs = table("Run", ["Seeds", *(HEADINGS[key] for key in CORE)])
    runs.add_row("better if", "", *(FIGURES[key].better for key in CORE), style="dim")
    for group in groups:
        runs.add_row(text(group.name), str(len(group.runs)), *(_cell(group, key) for key in CORE))
    show([runs, ""])
    if any(len(group.runs) > 1 for group in groups):
        show([text("Means over the seeds, ± their standard deviation.")])
    show(text(f"{FIGURES[key].title:<20}{FIGURES[key].meaning}.", "dim") for key in CORE)
    for group in groups:
        show(_description(group))


def _cell(group: Group, key: str) -> str:
    spread = group.spread(key)
    return number(group.mean(key)) + ("" if spread is None else f"\n±{number(spread)}")


def _description(group: Group) -> Iterator[RenderableType]:
    yield from ("", text(group.name, "bold"), indented(", ".join(str(run.folder) for run in group.runs)))
    if group.settings:
        yield indented(", ".join(f"{key}={value}" for key, value in group.settings.items()))
    for key in CORE:
        if group.mean(key) is None:
            yield indented(f"{FIGURES[key].title}: none, because {group.scores[0].reasons[key]}.")
    for key, note in group.scores[0].notes.items():
        yield indented(f"{FIGURES[key].title} was {note}.")
