"""Numbers as people type them and spreadsheets show them: with a decimal comma, thousands, a percent sign or a unit."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from hastcw.formats.table import MISSING

_BLANKS = {word.casefold() for word in MISSING} | {"", "-", "–", "—", ".", "?", "n.a.", "nd", "n.d.", "#div/0!"}
_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_NUMBER = re.compile(
    r"(?P<sign>[-−+(]?)[$€£¥]? ?(?P<minus>-?)(?P<digits>\d+(?:[., '’]\d{3})*(?:[.,]\d*)?|[.,]\d+)"
    r"(?P<power>e[-+]?\d+)?(?P<unit> ?[%$€£¥]| [^\W\d]\S{0,7}| ?°[cf]?|[kcmμn]?[mgls])?\)?"
)
_BOUND = re.compile(r"[<>≤≥]=? ?[\d.]")
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
"""Whose mark may be a decimal one, or stand between thousands."""


class Unclear(ValueError):
    """A column of numbers has a cell that is none, or that has two readings."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


def is_blank(cell: str) -> bool:
    return cell.casefold() in _BLANKS


def decimal_marks(columns: Iterable[Sequence[str]]) -> set[str]:
    """Those of which a table's columns of numbers leave no doubt. Where none has a comma, that is the point."""
    columns = list(columns)
    if not any(_digits(cells) for cells in columns if "," in "".join(cells)):
        return {"."}
    return {_decimal_mark(digits) for cells in columns for digits in _digits(cells)} - {""}


def unit_of(cells: Sequence[str]) -> str:
    """Of a column of numbers, if its cells have one."""
    found = (_NUMBER.fullmatch(_plain(cell)) for cell in cells[:100])
    return max(((number["unit"] or "").strip(" %") for number in found if number), default="")


def numbers_in(cells: Sequence[str], marks: set[str]) -> np.ndarray | None:
    """The column, with NaN for its blanks. None unless most of the other cells are numbers.

    >>> numbers_in(["1.234,5", "−2", "", "1.000"], {","}).tolist()
    [1234.5, -2.0, nan, 1000.0]
    """
    if marks == {"."} and "_" not in "".join(cells):  # which Python takes for a separator of digits
        with suppress(ValueError):
            if not np.isinf(plain := np.array([float(cell or "nan") for cell in cells])).any():
                return plain
    filled = {row: _plain(cell) for row, cell in enumerate(cells) if not is_blank(cell)}
    found = {row: _NUMBER.fullmatch(cell) for row, cell in filled.items() if cell not in _TRUTHS}
    if others := [row for row, number in found.items() if not number]:
        if 2 * sum(not _BOUND.match(filled[row]) for row in others) >= len(filled):
            return None
        raise Unclear(others[0], "is no number. Write one, or leave the cell empty")
    values, units = np.full(len(cells), np.nan), dict[str, int]()
    for row, cell in filled.items():
        if not (number := found.get(row)):
            values[row] = _TRUTHS[cell]
            continue
        values[row] = _value(number, marks, row)
        if values[row]:
            units.setdefault((number["unit"] or "").strip(), row)
    if len(units) > 1:
        raise Unclear([*units.values()][1], "has another unit than the cells above it. Give the column one unit")
    return values


def _digits(cells: Sequence[str]) -> set[str]:
    """Of each number in a column, unless most of its cells are text."""
    found = [_NUMBER.fullmatch(_plain(cell)) for cell in cells if not is_blank(cell)]
    return {number["digits"] for number in found if number} if 2 * found.count(None) < len(found) else set()


def _plain(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split())


def _decimal_mark(digits: str) -> str:
    """Empty if the number has no mark, or if that has two readings."""
    marks = re.findall("[.,]", digits)
    if not marks or _EITHER.fullmatch(digits):
        return ""
    return marks[-1] if marks.count(marks[-1]) == 1 else ",."[marks[-1] == ","]


def _value(number: re.Match[str], marks: set[str], row: int) -> float:
    digits = number["digits"]
    if _EITHER.fullmatch(digits) and len(marks) != 1:
        raise Unclear(row, "may have decimals or thousands. Save the numbers with a decimal point and no other mark")
    mark = _decimal_mark(digits) or min(marks, default=".")
    value = float(re.sub(rf"[^\d{mark}]", "", digits).replace(",", ".") + (number["power"] or ""))
    is_negative = number["minus"] or number["sign"] in ("-", "−", "(")
    return value * (-1 if is_negative else 1) / (100 if "%" in (number["unit"] or "") else 1)
