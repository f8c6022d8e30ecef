"""Tables as CSV in which text stays text when a spreadsheet opens it."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from hastcw.atomic import replacing

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def csv_text(rows: Iterable[Mapping[str, object]]) -> str:
    """A header of the rows' keys, then the rows. Text is quoted, and gets an apostrophe if it begins like a formula."""
    table = list(rows)
    columns = list(dict.fromkeys(key for row in table for key in row))
    text = io.StringIO()
    lines: list[Sequence[object]] = [columns, *([row.get(key) for key in columns] for row in table)]
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, line) for line in lines)
    return text.getvalue()


def write_csv(path: str | Path, rows: Iterable[Mapping[str, object]]) -> None:
    """Write `csv_text`, whole or not at all, with the byte-order mark by which Excel knows UTF-8."""
    with replacing(Path(path)) as scratch:
        scratch.write_text(csv_text(rows), encoding="utf-8-sig", newline="")


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell
