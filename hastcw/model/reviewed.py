"""A table of answers as it comes back from its reviewer."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from hastcw.data.columns import NO_LABEL, Columns
from hastcw.data.image_table import TABLE_SUFFIXES
from hastcw.data.samples import Kind, Samples
from hastcw.data.sheet import Sheet, groups_in, label_column, labels_in, sheet_of, table_in
from hastcw.encoders.encoder import Encoder
from hastcw.errors import HastcwError, listing, plural, refuse, warn
from hastcw.formats.added_columns import AS_TEXT
from hastcw.formats.table import Table, frame_table
from hastcw.formats.text import clean_name
from hastcw.graph.names import fold
from hastcw.model.answer_table import AnswerTable
from hastcw.model.kept_features import kept_features
from hastcw.model.training_data import sample_digests

_TRUTHS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False, "": None}


@dataclass(frozen=True, eq=False)
class Reviewed:
    """Each list has an entry for each row."""

    table: Table
    labels: list[str]
    """Blank where the reviewer has written none."""
    predicted: list[str]
    accepted: list[bool | None]
    check: list[bool | None]
    kind: Kind
    columns: Columns
    keeps_zeros: bool
    """Whether it is known that no spreadsheet has taken the codes for numbers."""
    sheet: Sheet | None = None
    """If the table never left Python."""

    @classmethod
    def of(cls, given: Any, kind: Kind, columns: Columns) -> Self:
        """From an `AnswerTable`, a data frame or a file."""
        if isinstance(given, AnswerTable):
            table = Table(Path("The table"), given.sheet.header, [*enumerate(given.sheet.cells)], "row")
            if len(given.labels) != len(given):
                raise HastcwError(
                    f"The table has {len(given):,} rows, and {len(given.labels):,} labels. Give each one."
                )
            labels = ["" if label is None else str(label).strip() for label in given.labels]
            predicted = [one.predicted or "" if one else "" for one in given.answers]
            accepted: list[Any] = given.accepted or [None] * len(given)
            return cls(table, labels, predicted, accepted, given.check, kind, columns, True, given.sheet)
        table = _table(given, kind, columns)
        if label_column(table, columns) is None:
            raise HastcwError(
                f"{table.source} has no column `label`. Name the one with the labels: --columns label=NAME. "
                f"It has:\n{table.preview()}"
            )
        blanks = NO_LABEL.difference(columns.keep)
        labels = ["" if label in blanks else clean_name(label) for label in labels_in(table, columns)]
        answers = [*zip(_added(table, "predicted"), _added(table, "predicted" + AS_TEXT), strict=True)]
        predicted = [spare.removeprefix("'") or cell for cell, spare in answers]
        keeps_zeros = any(spare == f"'{cell}" and cell.startswith("0") for cell, spare in answers)
        return cls(
            table, labels, predicted, _flags(table, "accepted"), _flags(table, "check"), kind, columns, keeps_zeros
        )

    def place(self, row: int) -> str:
        return f"{self.table.unit} {self.table.rows[row][0]}"

    def samples(self, rows: list[int], encoder: Encoder) -> tuple[list[int], Samples, np.ndarray]:
        """Those of these rows whose inputs can be read, their features, and their inputs' digests."""
        table, keys = (
            replace(self.table, rows=[self.table.rows[row] for row in rows]),
            _added(self.table, "feature_key"),
        )
        if any(keys):
            rows, problems = [row for row in rows if keys[row]], ["" if keys[row] else "It has no key." for row in rows]
            features, digests = kept_features([keys[row] for row in rows], encoder)
            files = []
        else:
            sheet = self.sheet or sheet_of(table, self.kind, self.columns)
            places = dict(zip(sheet.readable, range(len(sheet.samples)), strict=True))
            own = dict(zip(rows, rows if self.sheet else range(len(rows)), strict=True))
            problems, rows = [sheet.problems[own[row]] for row in rows], [row for row in rows if own[row] in places]
            samples = sheet.samples.take(places[own[row]] for row in rows)
            samples = samples if self.sheet else encoder.conformed(samples)
            features = encoder.encode(samples, cached=sheet.holds_inputs)[:] if rows else np.empty(0)
            digests, files = sample_digests(samples, encoder), [*samples.ids] if samples.files else []
        pairs = zip(table.rows, problems, strict=True)
        if faults := [f"{table.unit} {line}: {problem}" for (line, _), problem in pairs if problem]:
            if not rows:
                refuse(f"{table.source}: no labelled row can be read", faults[:10], "Mend them, or label others.")
            warn(f"{table.source}: {plural(len(faults), 'labelled row')} cannot be learned from: {listing(faults, 3)}")
        # A run may hold a photo's name, but never a text.
        at, groups = self.table.column("id"), self.sheet.groups if self.sheet else groups_in(self.table, self.columns)
        ids = files or [
            f"{table.source.name}, {self.place(row) if at is None else self.table.rows[row][1][at]}" for row in rows
        ]
        return rows, replace(Samples.to_predict(features, ids), groups=tuple(groups[row] for row in rows)), digests


def _table(given: Any, kind: Kind, columns: Columns) -> Table:
    if hasattr(given, "iloc") and given.ndim == 2:
        return frame_table(given)
    if not (isinstance(given, str | os.PathLike) and Path(given).suffix.lower() in TABLE_SUFFIXES):
        shown = given if isinstance(given, str | os.PathLike) else f"A {type(given).__name__}"
        raise HastcwError(f"{shown} is no table. Give the one that `predict --csv` wrote, as CSV or .xlsx.")
    return table_in(Path(given).expanduser().absolute(), kind, columns)


def _added(table: Table, name: str) -> list[str]:
    return [table.added.get(line, {}).get(fold(name), "").strip() for line, _ in table.rows]


def _flags(table: Table, name: str) -> list[bool | None]:
    cells = _added(table, name)
    words = {cell: cell.casefold().replace(",", ".").partition(".")[0] for cell in set(cells)}
    words = {cell: "" if cell in NO_LABEL else word for cell, word in words.items()}
    if odd := [repr(cell) for cell, word in words.items() if word not in _TRUTHS]:
        raise HastcwError(
            f"{table.source}: the column `{name}` holds {listing(odd, 3)}, where 0 or 1 was written. "
            "Put it back as it was. A reviewer writes only in `label`."
        )
    return [_TRUTHS[words[cell]] for cell in cells]
