"""An Excel workbook's first sheet, as the text of a CSV file, so that it serves wherever a table does."""

import re
import warnings
from datetime import datetime
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from hastcw.errors import HastcwError, listing, warn

SUFFIX = ".xlsx"
MOST_UNPACKED_BYTES, MOST_CELLS = 10**9, 20_000_000


def sheet_text(path: Path) -> str:
    """A formula gives the value that was saved with it, and is never worked out."""
    with path.open("rb") as file:
        try:
            with ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
                    raise HastcwError(f"{path} is too large: it unpacks to over 1 GB. Save the sheet as CSV.")
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", module="openpyxl")  # of styles and the like, which it would not save
                return _first_sheet(file, path)
        except HastcwError:
            raise
        except Exception as fault:  # What zipfile and the XML parser raise depends on which part was hit.
            raise HastcwError(
                f"{path} is damaged, locked or no .xlsx workbook ({fault}). Save it again, or save the sheet as CSV."
            ) from None


def _first_sheet(file: Any, path: Path) -> str:
    from openpyxl import load_workbook

    book: Any = load_workbook(file, read_only=True, data_only=True, keep_links=False)
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    for sheet in sheets:
        sheet.reset_dimensions()  # which some programs write wrongly
    if not (sheets := [sheet for sheet in sheets if any(map(any, sheet.iter_rows(values_only=True)))]):
        raise HastcwError(f"{path} is empty. Give a table with a header row.")
    if others := [repr(sheet.title) for sheet in sheets[1:]]:
        warn(f"{path}: only the first sheet, {sheets[0].title!r}, is read, and not {listing(others)}.")
    lines, cells = [], 0
    for row in sheets[0].iter_rows():
        if (cells := cells + max(len(row), 1)) > MOST_CELLS:
            raise HastcwError(f"{path} is too large: the limit is {MOST_CELLS:,} cells. Save the sheet as CSV.")
        lines.append(",".join(map(_written, row)).rstrip(","))
    return "\n".join(lines)


def _written(cell: Any) -> str:
    """With the leading zeros and the indent that its format shows."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, str):
        quoted = '"{}"'.format(value.replace('"', '""')) if re.search(r'[\n\t,;|"]', value) else value
        return "  " * int(cell.alignment.indent) + quoted
    text = str(value).removesuffix(".0")
    return text.zfill(len(cell.number_format)) if not cell.number_format.strip("0") else text
