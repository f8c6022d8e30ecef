"""Texts listed in a table, with their labels and perhaps their splits, groups and ids."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hastcw.data.arrays import read_arrays
from hastcw.data.columns import HEADINGS, Columns, splits_in
from hastcw.data.image_table import json_lines
from hastcw.data.samples import Samples, Texts
from hastcw.errors import HastcwError, listing
from hastcw.formats.table import Table, read_table
from hastcw.formats.text import read_text
from hastcw.graph.names import words


def holds_texts(source: Path, columns: Columns) -> bool:
    """Beside a column of photos, one of texts is taken for their captions, unless it is named."""
    if "text" in columns.names or "path" in columns.names:
        return "text" in columns.names
    if columns.features or "x" in columns.names or "ignore" in columns.names:
        return False
    try:
        table = table_of_texts(source, columns)
    except HastcwError:  # which the reader of photos' tables, that may have no header, will judge
        return False
    return table.column(*HEADINGS["text"]) is not None and table.column(*HEADINGS["path"]) is None


def read_text_table(source: Path, columns: Columns, labelled: bool | None = True) -> Samples:
    """`labelled` is as in `read_arrays`."""
    table = table_of_texts(source, columns, may_be_lines=not labelled).without_problems()
    roles = columns.places(table, "text", labelled)
    texts = table.cells(roles["text"][0])
    if empty := [line for (line, _), text in zip(table.rows, texts, strict=True) if not text]:
        raise HastcwError(f"{source}, line {listing(empty)}: there is no text. Fill it in, or delete the row.")
    given: dict[str, Any] = {"x": Texts(texts)}
    if (at := table.column("id")) is not None and at not in set().union(*roles.values()):
        given["ids"] = table.cells(at)
    given |= row_facts(table, roles, columns)
    return read_arrays(given, labelled=labelled, columns=Columns({"keep": columns.keep}), source=source)


def row_facts(table: Table, roles: Mapping[str, list[int]], columns: Columns) -> dict[str, Any]:
    """The labels, splits and groups in the columns of these roles, as `read_arrays` takes them."""
    given: dict[str, Any] = {}
    if by_column := columns.labels(table, roles):
        rows = zip(table.rows, *by_column.values(), strict=True)
        given["labels"] = [
            _labels(parts, bool(roles["labels"]), f"{table.source}, line {line}") for (line, _), *parts in rows
        ]
    if roles["split"]:
        given["split"] = splits_in(table, roles["split"][0])
    if roles["group"]:
        given["groups"] = table.cells(roles["group"][0])
    return given


def _labels(parts: list[list[str] | None], are_lists: bool, place: str) -> list[str] | str:
    """A row's labels from each column. Only zeros, or a blank list, say "none of these", and else a blank is ""."""
    if None in parts:
        raise HastcwError(f"{place}: a 0 or a 1 is left out. Fill in every column of labels.")
    labels = [label for part in parts for label in part or () if label]
    return labels if labels or are_lists or not all(parts) else ""


def table_of_texts(source: Path, columns: Columns, *, may_be_lines: bool = False) -> Table:
    """A file that is only headed `text`, or a .txt file with no header, has a text on each line, commas and all."""
    if source.suffix.lower() == ".jsonl":
        return json_lines(source)
    named = [name for names in columns.names.values() for name in names]
    if may_be_lines and not named:
        lines = [(line, [text.strip()]) for line, text in enumerate(read_text(source).split("\n"), 1) if text.strip()]
        first = lines[0][1][0] if lines else ""
        if words(first) in HEADINGS["text"] and not any(text.startswith('"') for _, (text,) in lines):
            return Table(source, ["text"], lines[1:])
        if source.suffix.lower() == ".txt" and set(map(words, first.split("\t"))).isdisjoint(HEADINGS["text"]):
            return Table(source, ["text"], lines)
    return read_table(source, expected=[*HEADINGS["text"], *HEADINGS["label"], *named])
