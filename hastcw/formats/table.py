"""Tables as spreadsheets save them: any usual separator, with empty rows, or a title above the header."""

import csv
import io
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from hastcw.errors import HastcwError, listing
from hastcw.formats.text import read_text
from hastcw.graph.names import fold

SEPARATORS = ",;\t|"
MOST_TITLE_ROWS = 30

Row = tuple[int, list[str]]
"""A line number and the cells."""


@dataclass(frozen=True)
class Table:
    """A header and the rows below it, each as wide as the header."""

    header: list[str]
    rows: list[Row]

    def column(self, *names: str) -> int | None:
        """The place of the first of these names that heads a column, in any case and with any separators."""
        header = [fold(cell) for cell in self.header]
        return next((header.index(fold(name)) for name in names if fold(name) in header), None)


def read_table(path: Path, expected: Collection[str] = ()) -> Table:
    """The header is the first row that has two of the `expected` names, or else the first of the usual width."""
    text = read_text(path)
    start = text.splitlines()[: 10 * MOST_TITLE_ROWS]
    separator = max(SEPARATORS, key=lambda mark: sum(mark in line for line in start))
    rows = _rows(path, text, separator)
    if not rows:
        raise HastcwError(f"{path} is empty. Give a table with a header row.")
    first = _header_place([cells for _, cells in rows], {fold(name) for name in expected})
    header = rows[first][1]
    body = [(line, cells) for line, cells in rows[first + 1 :] if cells != header]
    if wide := [line for line, cells in body if len(cells) > len(header)]:
        raise HastcwError(
            f"{path}, line {listing(wide)}: there are more cells than the header ({listing(header)}) has. "
            f"Name every column, and put a text that holds {separator!r} in double quotes."
        )
    return Table(header, [(line, cells + [""] * (len(header) - len(cells))) for line, cells in body])


def _rows(path: Path, text: str, separator: str) -> list[Row]:
    """The rows that hold anything, without their empty last cells."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows = []
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append((reader.line_num, cells))
    except csv.Error as fault:
        line = rows[-1][0] + 1 if rows else 1
        raise HastcwError(
            f"{path}, from line {line}: {fault}. Close the quote, or save the whole file again."
        ) from None
    return rows


def _header_place(rows: list[list[str]], expected: set[str]) -> int:
    usual = Counter(len(cells) for cells in rows if len(cells) > 1).most_common(1)
    if not usual:
        return 0
    filled = [(place, cells) for place, cells in enumerate(rows[:MOST_TITLE_ROWS]) if sum(map(bool, cells)) > 1]
    named = (place for place, cells in filled if len(expected.intersection(map(fold, cells))) > 1)
    wide_enough = (place for place, cells in filled if len(cells) >= usual[0][0])
    return next(named, next(wide_enough, 0))
