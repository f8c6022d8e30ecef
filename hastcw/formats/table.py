"""Tables as spreadsheets save them: any usual separator, with empty rows, or a title above the header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from hastcw.errors import HastcwError, listing
from hastcw.formats.added_columns import has_added, parted
from hastcw.formats.text import MOST_BYTES, read_text, unfenced
from hastcw.graph.names import as_number, fold

SEPARATORS = "\t,;|"
MISSING = frozenset({"NA", "N/A", "#N/A", "NULL", "null", "None", "NaN", "nan", "<NA>", "\\N"})
"""How R, pandas and databases write an empty cell."""
MOST_TITLE_ROWS = 30
csv.field_size_limit(MOST_BYTES)  # a cell may hold a whole document

Row = tuple[int, list[str]]
"""A line number and the cells."""

is_number = re.compile(r"-?\d+(?:\.\d+)?").fullmatch
_QUOTED = re.compile(r'(?<![^\n\t,;|])"(?:[^"]|"")*+"(?![^\n\t,;|])')
MARKDOWN_RULE = re.compile(r"(?m)^[ |:]*(?:-{2,}+[ :]*+\||\|[ :]*+-)[-| :]*+$")


@dataclass(frozen=True)
class Table:
    """A header and the rows below it, each as wide as the header."""

    source: Path
    header: list[str]
    rows: list[Row]
    unit: str = "line"
    """What the rows' numbers count."""
    synonyms: Mapping[int, Sequence[str]] = field(default_factory=dict)
    """By a row's number, further names for it, from rows that were taken out."""
    added: Mapping[int, Mapping[str, str]] = field(default_factory=dict)
    """In a table of answers, by a row's number, the cells that hastcw added. They are no part of the rows."""

    @classmethod
    def of(cls, source: Path, rows: list[Row], expected: Collection[str] = ()) -> "Table":
        """The rows below the header, which `header_place` finds."""
        first = header_place(rows, expected)
        header, widest = rows[first][1], max(len(cells) for _, cells in rows[first:])
        body = [(line, cells) for line, cells in rows[first + 1 :] if cells != header]
        if first and len(header) < widest <= len(upper := rows[first - 1][1]):  # a heading that spans two rows
            header = [lower or above for lower, above in zip_longest(header, upper, fillvalue="")]
        if wide := [line for line, cells in body if len(cells) > len(header)]:
            raise HastcwError(
                f"{source}, line {listing(wide)}: there are more cells than the header ({listing(header)}) has. "
                "Name every column, and put a text that holds the separator in double quotes."
            )
        return cls(source, header, _padded(body, len(header))).without_added()

    @classmethod
    def headerless(cls, source: Path, rows: list[Row], unit: str = "line") -> "Table":
        """Every row is data, and the columns are called by their numbers."""
        width = max(len(cells) for _, cells in rows)
        return cls(source, [str(number + 1) for number in range(width)], _padded(rows, width), unit)

    def without_added(self) -> "Table":
        """A row with a probability and no answer holds totals or units, and goes too."""
        if not has_added(self.header):
            return self
        header, own, added = parted(self.header, [cells for _, cells in self.rows])
        rows = [
            (line, cells, more)
            for (line, _), cells, more in zip(self.rows, own, added, strict=True)
            if more.get("predicted") or more.get("name", "unknown") or not more.get("probability")
        ]
        by_line = {line: more for line, _, more in rows}
        return replace(self, header=header, rows=[(line, cells) for line, cells, _ in rows], added=by_line)

    def without_problems(self) -> "Table":
        """Less the rows of a table of answers whose inputs could not be read, unless they have a label by now."""
        if not self.added:
            return self
        labels = [""] * len(self.rows) if (at := self.column("label")) is None else self.cells(at)
        rows = zip(self.rows, labels, strict=True)
        return replace(self, rows=[row for row, label in rows if label or not self.added[row[0]].get("problem")])

    def column(self, *names: str) -> int | None:
        """The place of the first of these names that heads a column, in any case and with any separators."""
        header = [fold(cell) for cell in self.header]
        return next((header.index(fold(name)) for name in names if fold(name) in header), None)

    def place(self, column: str, option: str) -> int:
        """The place of the column that the user gave to an option, by its heading or by its number from 1."""
        if (found := self.header.index(column) if column in self.header else self.column(column)) is not None:
            return found
        if column.isdecimal() and 1 <= int(column) <= len(self.header):
            return int(column) - 1
        raise HastcwError(f"{self.source} has no column {column!r}, which {option} names. It has:\n{self.preview()}")

    def cells(self, place: int) -> list[str]:
        """One column, from the top down."""
        return [cells[place] for _, cells in self.rows]

    def preview(self, most: int = 25) -> str:
        """For a message: each column's number, heading and first values."""
        lines = []
        for place, title in enumerate(self.header[:most]):
            values = list(dict.fromkeys(filter(None, (cells[place] for _, cells in self.rows[:100]))))[:3]
            heading = "" if title == str(place + 1) else f" {title!r}"
            lines.append(f"  {place + 1}{heading}: {', '.join(repr(value[:30]) for value in values)}")
        return "\n".join([*lines, f"  and {len(self.header) - most:,} more"] if self.header[most:] else lines)


def read_table(path: Path, expected: Collection[str] = ()) -> Table:
    """The table in a file, whose header is known by the `expected` names."""
    return Table.of(path, rows_in(table_text(path), path), expected)


def table_text(path: Path) -> str:
    """A fence inside a quoted cell is a part of that cell's text."""
    text = read_text(path)
    return unfenced(text) if "```" in text and "```" in _QUOTED.sub("", text) else text


def frame_table(frame: Any) -> Table:
    """A data frame's cells as text. A whole number reads the same whether or not it was stored as a float."""

    def text(value: Any) -> str:
        if isinstance(value, list | tuple):
            return "|".join(map(text, value))
        return str(value).removesuffix(".0") if isinstance(value, float) else "" if value is None else str(value)

    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    cells = [(number, [*map(text, row)]) for number, row in enumerate(rows)]
    return Table(Path("The data frame"), [*map(text, frame.columns)], cells, "row").without_added()


def rows_in(text: str, source: Path) -> list[Row]:
    """The rows that hold anything, without their empty last cells."""
    if "|" in text and MARKDOWN_RULE.search(text) and MARKDOWN_RULE.search(_QUOTED.sub('""', text)):
        text = re.sub(r"(?m)^ *\|", "", MARKDOWN_RULE.sub("", text))
    text = text.replace("\t|\t", "\t").replace("\t|\n", "\n")  # as NCBI writes its dumps
    reader, rows = _reader(text, skipinitialspace=True, strict=True), []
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
            f"{source}, from line {line}: {fault}. Close the quote, or save the whole file again."
        ) from None
    if not rows:
        raise HastcwError(f"{source} is empty. Give a table with a header row.")
    return rows


def rows_as_written(text: str) -> list[Row]:
    """Every row, with nothing taken from its cells."""
    reader = _reader(text)
    return [(reader.line_num, cells) for cells in reader]


def _reader(text: str, **options: Any) -> Any:
    start = text.split("\n", 10 * MOST_TITLE_ROWS)[: 10 * MOST_TITLE_ROWS]
    start = _QUOTED.sub('""', "\n".join(start)).split("\n")
    separator = max(SEPARATORS, key=lambda mark: sum(mark in line.rstrip() for line in start))
    # Databases quote nothing between tabs, so there a quote counts only if each one that opens a cell also closes it.
    literal = separator == "\t" and re.search(r'(?m)(?:^|\t)"(?!(?:[^"\t]|"")*+" *(?:\t|$))', text)
    quoting: Any = csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL
    return csv.reader(io.StringIO(text), delimiter=separator, quoting=quoting, **options)


def bare_number(text: str) -> str:
    """An id as it was before a spreadsheet took it for a number.

    >>> [bare_number(text) for text in ("12.0", "12,0", "012", "1.2E+01", "1.10")]
    ['12', '12', '12', '12', '1.10']
    """
    text = f"{float(text):f}" if re.fullmatch(r"\d(?:\.\d+)?[eE]\+\d\d", text) else text
    return as_number(text.replace(",", ".")) if re.fullmatch(r"\d+(?:[.,]0+)?", text) else text


def _padded(rows: list[Row], width: int) -> list[Row]:
    return [(line, cells + [""] * (width - len(cells))) for line, cells in rows]


def header_place(rows: list[Row], expected: Collection[str]) -> int:
    """The first row that has two of the `expected` names, or else the first of the usual width."""
    usual = Counter(len(cells) for _, cells in rows if len(cells) > 1).most_common(1)
    if not usual:
        return 0
    names = set(map(fold, expected))
    filled = [(place, cells) for place, (_, cells) in enumerate(rows[:MOST_TITLE_ROWS]) if sum(map(bool, cells)) > 1]
    named = (place for place, cells in filled if len(names.intersection(map(fold, cells))) > 1)
    wide_enough = (place for place, cells in filled if len(cells) >= usual[0][0])
    return next(named, next(wide_enough, 0))
