"""Inputs as the rows of the user's own table, which a table of answers keeps: every cell, and every faulty row."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby
from pathlib import Path
from typing import Any, Self

from hastcw.data import image_table, measurements, text_table
from hastcw.data.arrays import feature_names
from hastcw.data.cache import image_digests
from hastcw.data.columns import HEADINGS, Columns, names_groups
from hastcw.data.decoding import Picture
from hastcw.data.image_table import TABLE_SUFFIXES
from hastcw.data.reading import as_input, pictures_in, read_inputs
from hastcw.data.samples import Kind, Samples, Texts
from hastcw.data.tones import Tones
from hastcw.errors import HastcwError, listing
from hastcw.formats.table import Table, frame_table, rows_as_written
from hastcw.formats.text import read_text
from hastcw.graph.names import fold
from hastcw.outputs import note_inputs


@dataclass(frozen=True, eq=False)
class Sheet:
    """Each list has an entry for each row."""

    header: list[str]
    cells: list[list[str]]
    inputs: list[str]
    """The text, the photo's absolute path, or else the row's id."""
    problems: list[str]
    """Why the input cannot be read, or ""."""
    labels: list[str]
    groups: list[str]
    samples: Samples
    """Of the rows that have no problem."""
    holds_inputs: bool = True
    """Whether the samples can be read again from the cells. Arrays and pictures in memory cannot."""
    paths: str | None = None
    """The heading of the column that names the photos."""
    frame: Any = None
    """The data frame that was given."""

    @classmethod
    def listing(cls, heading: str, inputs: Sequence[str], samples: Samples, problems: Sequence[str] = ()) -> Self:
        """For inputs that came in no table."""
        blank = [""] * len(inputs)
        return cls([heading], [[one] for one in inputs], [*inputs], [*problems] or blank, blank, blank, samples)

    @property
    def readable(self) -> list[int]:
        return [row for row, problem in enumerate(self.problems) if not problem]

    def followed_by(self, more: Self) -> Self:
        """Under the headings of both."""
        if self.samples.feature_names != more.samples.feature_names:
            raise HastcwError("The tables have different columns of measurements. Give one table at a time.")
        header = self.header + [heading for heading in more.header if heading not in self.header]
        cells = [row + [""] * (len(header) - len(row)) for row in self.cells]
        if more.header == header:
            cells += more.cells
        else:
            rows = (dict(zip(more.header, row, strict=True)) for row in more.cells)
            cells += [[row.get(heading, "") for heading in header] for row in rows]
        lists = {name: getattr(self, name) + getattr(more, name) for name in ("inputs", "problems", "labels", "groups")}
        samples, holds = self.samples.followed_by(more.samples), self.holds_inputs and more.holds_inputs
        return type(self)(header, cells, **lists, samples=samples, holds_inputs=holds, paths=self.paths or more.paths)


def read_sheet(data: Any, kind: Kind, columns: Columns, tones: Tones | None = None) -> Sheet:
    """Anything that `read_inputs` takes. A row that cannot be read is kept, with the reason."""
    if hasattr(data, "iloc") and data.ndim == 2 and feature_names(data):
        return replace(sheet_of(frame_table(data), kind, columns), frame=data)
    if isinstance(data, str | os.PathLike):
        data = [as_input(data) if kind == "texts" and isinstance(data, str) else data]
    if kind == "texts" and getattr(data, "ndim", 0) == 1:
        return replace(
            _loose([*data], kind, columns, tones), frame=data.to_frame("text") if hasattr(data, "iloc") else None
        )
    if not (isinstance(data, list | tuple) and data):
        return _loose(data, kind, columns, tones)

    def is_table(one: Any) -> bool:
        is_path = isinstance(one, os.PathLike) or (isinstance(one, str) and kind != "texts")
        return is_path and Path(one).suffix.lower() in TABLE_SUFFIXES

    parts = []
    for are_tables, given in groupby(data, is_table):
        if are_tables:
            tables = (table_in(Path(path).expanduser().absolute(), kind, columns) for path in given)
            parts += [sheet_of(as_written(table), kind, columns) for table in tables]
        else:
            parts.append(_loose([*given], kind, columns, tones))
    return reduce(Sheet.followed_by, parts)


def table_in(source: Path, kind: Kind, columns: Columns) -> Table:
    if kind == "texts":
        return text_table.table_of_texts(source, columns, may_be_lines=True)
    return (image_table.table_of_images if kind == "photos" else measurements.table_of_measurements)(source, columns)


def sheet_of(written: Table, kind: Kind, columns: Columns) -> Sheet:
    """The cells stay as they are written, and the inputs are read from them without their padding."""
    if any(added.get("featurekey") for added in written.added.values()):
        raise HastcwError(f"{written.source} holds answers, and not their inputs. Give the file that those came from.")
    rows = [(line, [cell.strip() for cell in cells]) for line, cells in written.rows]
    table, paths = replace(written, header=[heading.strip() for heading in written.header], rows=rows), None
    if kind == "texts":
        found = _of_texts(table.cells(columns.places(table, "text", False)["text"][0]))
    elif kind == "photos":
        (at,) = columns.places(table, "path", False)["path"]
        files, faults = image_table.found_images(table, at)
        found, paths = _of_photos(files, [fault and f"The row {fault}." for fault in faults]), written.header[at]
    else:
        found = _of_measurements(table, columns)
    cells, labels, groups = [cells for _, cells in written.rows], labels_in(table, columns), groups_in(table, columns)
    return replace(found, header=written.header, cells=cells, labels=labels, groups=groups, paths=paths)


def label_column(table: Table, columns: Columns) -> int | None:
    """Not `class` or `category`, which in a table of inputs may hold anything."""
    named = columns.named("label", table) + columns.named("labels", table)
    return named[0] if named else table.column("label", "labels")


def labels_in(table: Table, columns: Columns) -> list[str]:
    at = label_column(table, columns)
    return [""] * len(table.rows) if at is None else [cell.strip() for cell in table.cells(at)]


def groups_in(table: Table, columns: Columns) -> list[str]:
    evident = [
        at for at, heading in enumerate(table.header) if names_groups(heading) or fold(heading) in HEADINGS["group"]
    ]
    places = columns.named("group", table) if "group" in columns.names else evident
    return table.cells(places[0]) if places else [""] * len(table.rows)


def as_written(table: Table) -> Table:
    """With the cells' padding. In a table of one column an empty row is an input too, such as a blank answer."""
    if table.source.suffix.lower() in (".jsonl", ".txt") or not table.rows:
        return table
    written, rows = dict(rows_as_written(read_text(table.source))), dict(table.rows)
    for line, cells in rows.items():
        padded = {cell.strip(): cell for cell in written.get(line, ())}
        rows[line] = [padded.get(cell, cell) for cell in cells]
    if len(table.header) == 1:
        first, last = min(rows), max(rows)
        rows |= {line: [""] for line, cells in written.items() if first < line < last and not "".join(cells).strip()}
    return replace(table, rows=sorted(rows.items()))


def _loose(given: Any, kind: Kind, columns: Columns, tones: Tones | None) -> Sheet:
    if kind == "texts" and isinstance(given, list) and given and not any(isinstance(one, os.PathLike) for one in given):
        return _of_texts([one if isinstance(one, str) else "" for one in given])
    if kind == "photos":
        pictures = pictures_in(given, columns, tones)
        return _of_photos(pictures, [""] * len(pictures))
    samples = read_inputs(given, kind, columns=columns)
    if kind == "texts":
        return _of_texts(samples.texts)
    return replace(Sheet.listing("id", samples.ids, samples), holds_inputs=False)


def _of_texts(texts: Sequence[str]) -> Sheet:
    texts = [text.encode(errors="replace").decode() for text in texts]
    readable = Texts(text.strip() for text in texts if text.strip())
    problems = ["" if text.strip() else "There is no text." for text in texts]
    return Sheet.listing("text", texts, Samples.to_predict(readable, readable), problems)


def _of_photos(given: Sequence[Picture], problems: Sequence[str]) -> Sheet:
    pictures = [one.absolute() if isinstance(one, Path) else one for one in given]
    files = {
        one: None for one, problem in zip(pictures, problems, strict=True) if isinstance(one, Path) and not problem
    }
    note_inputs(*files)
    sound, faults = image_digests(files)
    fault_of = dict(zip((file for file in files if file not in sound), faults, strict=True))
    problems = [
        problem or (fault_of.get(one, "") if isinstance(one, Path) else "")
        for one, problem in zip(pictures, problems, strict=True)
    ]
    names = [str(one if isinstance(one, Path) else number) for number, one in enumerate(pictures)]
    names = [name.encode(errors="replace").decode() for name in names]
    rows = [row for row, problem in enumerate(problems) if not problem]
    samples = Samples.to_predict(tuple(pictures[row] for row in rows), [names[row] for row in rows])
    are_files = all(isinstance(one, Path) for one in pictures)
    return replace(Sheet.listing("path" if are_files else "id", names, samples, problems), holds_inputs=are_files)


def _of_measurements(table: Table, columns: Columns) -> Sheet:
    faults = measurements.row_faults(table, columns)
    if not (sound := [(line, cells) for line, cells in table.rows if line not in faults]) and faults:
        raise HastcwError(f"{table.source} has no row that can be read. In the first: {listing(faults.values(), 1)}")
    samples = measurements.measurements_in(replace(table, rows=sound), columns, False)
    ids = iter(samples.ids)
    problems = [faults.get(line, "") for line, _ in table.rows]
    return Sheet.listing("id", ["" if problem else next(ids) for problem in problems], samples, problems)
