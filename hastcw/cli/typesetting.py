"""The pieces that the tables of scores are made of. All of them fit in 80 columns."""

from collections.abc import Iterable

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from hastcw.terminal import printable

HEADINGS = {
    "accuracy": "Acc.",
    "top1": "Top-1",
    "mistake_severity": "Mist.\nsever.",
    "cpcc": "CPCC",
    "brother_cousin": "Bro.<\ncous.",
    "parent_uncle": "Par.<\nuncle",
    "axis_auc": "Axis\nAUC",
    "axis_auc_brothers": "AUC,\nbros",
    "axis_correlation": "Axis\ncorr.",
}


def text(words: str, style: str = "") -> Text:
    """Names come from users' files, so neither rich's markup nor the terminal's escape codes may act."""
    return Text(printable(words), style)


def indented(words: str, style: str = "") -> Padding:
    return Padding.indent(text(words, style), 2)


def number(value: float | None, *, digits: int = 3, absent: str = "-") -> str:
    return absent if value is None else f"{value:z.{digits}f}"


def table(names: str, numbers: Iterable[str]) -> Table:
    """With these headings. A long name goes on in the next line, so that no number is ever cut."""
    made = Table(box=None, padding=(0, 1, 0, 0), pad_edge=False)
    made.add_column(names, overflow="fold")
    for heading in numbers:
        made.add_column(heading, justify="right", no_wrap=True)
    return made


def show(parts: Iterable[RenderableType]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    for part in parts:
        console.print(part)
