"""Tables of measurements, in a file or a data frame: which columns are features, and which say what a row is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from shlex import quote
from typing import Any

import numpy as np

from hastcw.data.arrays import as_text, read_arrays
from hastcw.data.columns import HEADINGS, Columns, may_have_role
from hastcw.data.decoding import IMAGE_SUFFIXES
from hastcw.data.image_table import json_lines
from hastcw.data.samples import Samples
from hastcw.data.text_table import row_facts
from hastcw.errors import HastcwError, listing, plural, warn
from hastcw.formats import workbook
from hastcw.formats.numbers import Unclear, decimal_marks, is_blank, numbers_in, unit_of
from hastcw.formats.table import Table, rows_in, table_text
from hastcw.graph.names import fold, words
from hastcw.terminal import say

_ID = re.compile(r"(.* )?(u?u?id|ids|barcode|accession)|(sample|row|cell|case|record|specimen|patient|subject) ?(id)?")
_ID_IF_DISTINCT = re.compile(r"n|name|tag|obs|.*#|(.* )?(no|nr|number|index|code|key)")
_UNNAMED = re.compile(r"|unnamed( \d+)+")
_DATE = re.compile(r"\b(date|datetime|timestamp)\b")
_BATCH = re.compile(r"(.* )?(batch|plate|run|lane|well|replicate|zip|postcode)( (no|nr|number|code))?")
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average", "median", "sd", "std", "stdev", "se", "sem")


@dataclass(frozen=True, eq=False)
class Column:
    heading: str
    values: Any
    """Its cells as they were written, or a pandas column."""
    numbers: np.ndarray | None = None
    unit: str = ""
    fault: str = ""
    """What is wrong with it, if it is numbers for the most part."""

    @cached_property
    def cells(self) -> list[str]:
        return [*map(as_text, self.values)] if hasattr(self.values, "iloc") else [*self.values]

    @property
    def words(self) -> str:
        return words(re.sub(r"(?<=[a-z])(?=I[dD]$|N[or]$)", " ", self.heading))

    @cached_property
    def objection(self) -> str:
        """Why it is not to be learned from, if it is not."""
        if self.numbers is None:
            return "not numbers"
        numbers, heading = self.numbers[~np.isnan(self.numbers)], self.words
        if not len(numbers):
            return "empty"
        is_whole = (numbers == numbers.round()).all()
        if _DATE.search(heading) or (
            is_whole and ("year" in heading.split()[:1] or ("time" in heading and numbers.min() > 1e9))
        ):
            return "dates"
        if not is_whole:
            return ""
        if _UNNAMED.fullmatch(heading) or (len(numbers) > 9 and (np.diff(numbers) > 0).all()):
            return "row numbers"
        if _ID.fullmatch(heading) or _BATCH.fullmatch(heading):
            return "ids"
        if _ID_IF_DISTINCT.fullmatch(heading) and len(np.unique(numbers)) == len(numbers):
            return "ids"
        is_date = numbers.min() > 19e6 and all(
            re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", f"{one:.0f}") for one in numbers
        )
        return "dates" if is_date else ""


def holds_measurements(source: Path, columns: Columns) -> bool:
    """For a table that holds no texts: whether it names no photos either."""
    if "path" in columns.names or columns.features or columns.names.keys() & {"x", "id", "ignore"}:
        return "path" not in columns.names
    try:
        table = table_of_measurements(source, columns)
    except HastcwError:  # which the reader of photos' tables, that may have no header, will judge
        return False
    cells = [*table.header, *(cell for _, cells in table.rows[:3] for cell in cells)]
    return table.column(*HEADINGS["path"]) is None and not any(c.lower().endswith(tuple(IMAGE_SUFFIXES)) for c in cells)


def read_measurements(source: Path, columns: Columns, labelled: bool | None = True) -> Samples:
    """`labelled` is as in `read_arrays`."""
    table = table_of_measurements(source, columns).without_problems()
    for line, remark in (remarks := _remarks(table)).items():
        say(f"{source}, line {line}: {remark}, and is left out.")
    return measurements_in(replace(table, rows=[row for row in table.rows if row[0] not in remarks]), columns, labelled)


def measurements_in(table: Table, columns: Columns, labelled: bool | None) -> Samples:
    source, columns, (written, marks) = table.source, columns.by_heading(table), _by_column(table)
    found, lines = [*map(Column, table.header, written)], [line for line, _ in table.rows]
    found = [_parsed(one, marks, lines, f"{source}, {table.unit}") for one in found]
    return _samples(found, lines, source, columns, labelled)


def row_faults(table: Table, columns: Columns) -> dict[int, str]:
    """By its line, why each row is no sample for a model with these `columns.features`."""
    known, (written, marks) = {*map(fold, columns.features or ())}, _by_column(table)
    places = [at for at, heading in enumerate(table.header) if fold(heading) in known]
    empty = (line for line, cells in table.rows if places and all(is_blank(cells[at]) for at in places))
    faults = dict.fromkeys(empty, "The row has no measurements.")
    for at in (at for at in places if not _are_numbers(written[at], marks)):
        odd = {cell for cell in set(written[at]) if not _are_numbers([cell], marks)}
        heading, rows = table.header[at], ((line, cells[at]) for line, cells in table.rows)
        faults |= {
            line: f"{cell!r} in the column {heading!r} is no clear number." for line, cell in rows if cell in odd
        }
    return faults | {line: f"{remark[0].upper()}{remark[1:]}." for line, remark in _remarks(table).items()}


def _are_numbers(cells: Sequence[str], marks: set[str]) -> bool:
    try:
        return numbers_in(cells, marks) is not None
    except Unclear:
        return False


def _by_column(table: Table) -> tuple[list[Sequence[str]], set[str]]:
    """The cells, and their decimal marks. A workbook's numbers are typed, and written with a point."""
    written: list[Sequence[str]] = [*zip(*(cells for _, cells in table.rows), strict=True)] or [()] * len(table.header)
    return written, {"."} if table.source.suffix.lower() == workbook.SUFFIX else decimal_marks(written)


def _remarks(table: Table) -> dict[int, str]:
    """By line, the rows at either end that speak of the columns."""
    remarks, rows = {}, list(table.rows)
    while rows and words(rows[-1][1][0]).rstrip(":") in _SUMMARIES:
        line, cells = rows.pop()
        remarks[line] = f"{cells[0]!r} sums the table up"
    if len(rows) > 2 and _is_units(rows[0][1], rows[1][1]):
        remarks[rows[0][0]] = "this holds no number, so it is taken for the units"
    return remarks


def read_frame(frame: Any, columns: Columns, labelled: bool | None = True) -> Samples:
    """A data frame that may hold labels and other columns beside its features."""
    source, found, rows = Path("The data frame"), frame_columns(frame), range(len(frame))
    columns = columns.by_heading(Table(source, [one.heading for one in found], []))
    texts = {one for one in found if one.numbers is None and one.values.dtype.name != "category"}
    marks = decimal_marks(one.cells for one in texts)
    found = [_parsed(one, marks, rows, f"{source}, row") if one in texts else one for one in found]
    return replace(_samples(found, rows, source, columns, labelled, frame.index), root=None)


def _parsed(column: Column, marks: set[str], lines: Sequence[int], place: str) -> Column:
    heading, cells = column.heading, column.cells
    try:
        return replace(column, numbers=numbers_in(cells, marks), unit=unit_of(cells))
    except Unclear as fault:
        cause = f"{place} {lines[fault.row]}: {cells[fault.row]!r} in the column {heading!r} {fault}."
        return replace(column, fault=f"{cause} --columns {quote(f'ignore={heading}')} leaves the column out.")


def frame_columns(frame: Any) -> list[Column]:
    def numbers(values: Any) -> np.ndarray | None:
        if values.dtype == object:
            values = values.infer_objects()
        return values.to_numpy(float, na_value=np.nan) if values.dtype.kind in "biuf" else None

    return [Column(as_text(heading), values, numbers(values)) for heading, values in frame.items()]


def warn_of_ids(frame: Any) -> None:
    """For a data frame that was given as the features themselves."""
    whole = frame.select_dtypes("integer")
    if odd := [f"{one.heading} ({one.objection})" for one in frame_columns(whole) if one.objection]:
        warn(f"These columns are learned from, and seem to be no measurements: {listing(odd)}. Drop them, if so.")


def described(
    found: Sequence[Column], lines: Sequence[int], source: Path, columns: Columns, labelled: bool | None
) -> tuple[dict[str, Any], list[Column]]:
    """The rows' labels, splits and groups as `read_arrays` takes them, and the columns that those leave."""
    named = {name for role, names in columns.names.items() if role not in ("x", "keep", "ignore") for name in names}
    passed_over = {*columns.names.get("ignore", ()), *columns.names.get("x", ()), *(columns.features or ())} - named

    def may_describe(one: Column) -> bool:
        if one.heading in named or one.heading in passed_over:
            return one.heading in named
        if one.numbers is None:
            return True
        return may_have_role(one.heading) and not np.nan_to_num(one.numbers % 1).any()

    # With no label among them, the message is to show every column.
    some = [one for one in found if may_describe(one)]
    shown = Table(source, [one.heading for one in found], [(0, row) for row in _rows(found, min(len(lines), 5))])
    table = Table(source, [one.heading for one in some], [*zip(lines, _rows(some, len(lines)), strict=True)])
    roles = columns.places(table, None, labelled, shown)
    taken = {some[at] for places in roles.values() for at in places}
    return row_facts(table, roles, columns) if labelled is not False else {}, [c for c in found if c not in taken]


def _is_units(cells: list[str], below: list[str]) -> bool:
    """Whether a row has no number where the next has them, and no text where that has any."""
    are_numbers = [_has_numbers([cell]) for cell in below]
    others = [cell for cell, is_number in zip(cells, are_numbers, strict=True) if not is_number]
    return any(are_numbers) and not _has_numbers(cells) and all(map(is_blank, others))


def _rows(found: Sequence[Column], count: int) -> list[list[str]]:
    if not found:
        return [[] for _ in range(count)]
    return [*map(list, zip(*(Column("", one.values[:count]).cells for one in found), strict=True))]


def table_of_measurements(source: Path, columns: Columns) -> Table:
    if source.suffix.lower() == ".jsonl":
        return json_lines(source)
    named = [name for names in columns.names.values() for name in names]
    rows = rows_in(table_text(source), source)
    (line, first), *below = rows
    if below and len(first) + 1 == len(below[0][1]) > 2 and not _has_numbers(first) and _has_numbers(below[0][1][1:]):
        rows[0] = line, ["", *first]  # as R writes a table, with no heading over the rows' names
    table = Table.of(source, rows, [*HEADINGS["label"], "id", *named, *(columns.features or ())])
    if columns.features:
        lacks_header = all(map(str.isdecimal, columns.features)) and not {*columns.features[:2]} <= {*table.header}
    else:
        numbered = [int(name) - 1 for name in columns.names.get("label", ()) if name.isdecimal()]
        lacks_header = any(at < len(table.header) and table.header[at] in table.cells(at) for at in numbered)
    return Table.headerless(source, rows) if lacks_header and _has_numbers(first) else table


def _has_numbers(cells: Sequence[str]) -> bool:
    return any(re.match(r"[-−+.]?\d", cell) for cell in cells)


def _samples(
    found: list[Column],
    lines: Sequence[int],
    source: Path,
    columns: Columns,
    labelled: bool | None,
    index: Any = None,
) -> Samples:
    given, free = described(found, lines, source, columns, labelled)
    ids = next((one for one in free if _names_rows(one, columns)), None)
    free = [one for one in free if one.heading not in (*columns.names.get("ignore", ()), *columns.names.get("id", ()))]
    chosen = _features(free, source, columns)
    x = np.empty((len(lines), len(chosen)), np.float32)
    for at, one in enumerate(chosen):
        if one.numbers is None:
            example = next(cell for cell in one.cells if not is_blank(cell)) if any(one.cells) else ""
            fault = f"{source}: the column {one.heading!r} must hold numbers, but holds {example!r}."
            raise HastcwError(one.fault or fault)
        with np.errstate(over="ignore"):
            x[:, at] = one.numbers
    if ids or index is not None:
        given["ids"] = ids.cells if ids else [*map(as_text, index)]
    given |= {"x": x, "feature_names": [one.heading for one in chosen]}
    samples = read_arrays(given, labelled=labelled, columns=Columns({"keep": columns.keep}), source=source)
    return replace(samples, units={fold(one.heading): one.unit for one in chosen if one.unit})


def _names_rows(column: Column, columns: Columns) -> bool:
    if "id" in columns.names:
        return column.heading in columns.names["id"]
    is_called = _ID.fullmatch(column.words) or _UNNAMED.fullmatch(column.words)
    return bool(is_called and column.objection) and len(set(column.cells) - {""}) == len(column.cells)


def _features(free: list[Column], source: Path, columns: Columns) -> list[Column]:
    """Those that are named, or those that a model knows, or else those that seem to be measurements."""
    if named := columns.names.get("x"):
        return [one for one in free if one.heading in named]
    if known := {*map(fold, columns.features or ())}:
        # With none of them, the encoder is to say how the names differ.
        if chosen := [one for one in free if fold(one.heading) in known] or [c for c in free if not c.objection]:
            return chosen
        raise HastcwError(f"{source} has none of the columns that the model was trained on, such as {min(known)}.")
    objections = {one: "" if one.heading in columns.keep or one.fault else one.objection for one in free}
    objections |= {one: "ids" for one in free if one.fault and _ID.fullmatch(one.words)}
    left_out = listing((f"{one.heading or 'unnamed'} ({why})" for one, why in objections.items() if why), 20)
    if not (chosen := [one for one, why in objections.items() if not why]):
        raise HastcwError(
            f"{source} has no column of measurements, and is not a table of images or texts. Its other columns are: "
            f"{left_out or 'none'}.\nName one with --columns path=NAME for photos, text=NAME, or x=NAME for numbers."
        )
    say(f"{source}: {plural(len(chosen), 'feature')}: {listing(one.heading for one in chosen)}")
    if left_out:
        say(f"Left out as no measurements: {left_out}. --columns keep=NAME learns from a column of numbers.")
    return chosen
