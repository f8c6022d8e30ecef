"""The columns that a table of answers adds to the user's own: what they are called, and how to take them out again.

A spreadsheet turns `007` into 7 and `11-2011` into a date, quoted or not. A column with such codes stays as it is, and
gets a spare copy in which an apostrophe guards each. A column of photos' paths gets one with the paths in full.
"""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath

from hastcw.graph.names import as_number, fold, words
from hastcw.outputs import unguarded

PREFIX = "hastcw_"
"""Of an added column whose name one of the user's has."""
AS_TEXT, IN_FULL = " (as text)", " (in full)"
"""How the headings of the spare copies end."""

_TELLING = "predicted|probability|unfamiliar|familiarity|novelty|newunder|newgroup|runnerup|review|level1"
_ADDED = re.compile(rf"{_TELLING}|name|level\d+|accepted|check|problem|featurekey")
_LEAST_TELLING = 5
_CODE = re.compile(
    r"""0\d+(\.\d+)? | \d{12,} | \d+e[-+]?\d+ | \d{1,4}[-/]\d{1,4}
      | (jan|feb|mar|march|apr|may|jun|jul|aug|sep|sept|oct|nov|dec)-?\d{1,4}""",
    re.VERBOSE | re.IGNORECASE,
)
_CODES_HEADING = re.compile(r"(.* )?(predicted|label|id|code)")


def with_added(
    header: Sequence[str], rows: Sequence[Sequence[str]], added: Mapping[str, Sequence[object]]
) -> tuple[list[str], list[Sequence[object]]]:
    """The headings and the columns that follow the user's own.

    Where one of those is called like an added column, that gets the prefix, and is written even if it is empty.
    """
    taken = {fold(heading): heading for heading in header if _ADDED.fullmatch(fold(heading))}
    empty = {heading: [None] * len(rows) for name, heading in taken.items() if name not in map(fold, added)}
    columns = {**added, **empty}
    return [PREFIX + name if fold(name) in taken else name for name in columns], list(columns.values())


def spare_codes(heading: str, cells: Sequence[object]) -> list[str] | None:
    """The cells that a spreadsheet would change, each behind an apostrophe. None if there are none.

    >>> spare_codes("plot", ["007", "7", "3-4"]), spare_codes("price", ["1.10"]), spare_codes("code", ["1.10"])
    (["'007", '', "'3-4"], None, ["'1.10"])
    """
    are_codes = _CODES_HEADING.fullmatch(words(heading))
    texts = (cell.strip() if isinstance(cell, str) else "" for cell in cells)
    spare = [f"'{text}" if _CODE.fullmatch(text) or (are_codes and as_number(text) != text) else "" for text in texts]
    return spare if any(spare) else None


def has_added(header: Sequence[str]) -> bool:
    names = {fold(heading).removeprefix(fold(PREFIX)) for heading in header}
    return len(names.intersection(_TELLING.split("|"))) >= _LEAST_TELLING


def parted(header: Sequence[str], rows: Sequence[list[str]]) -> tuple[list[str], list[list[str]], list[dict[str, str]]]:
    """The user's own header and rows as they were written, and each row's added cells by their folded names."""
    header, rows = [*map(unguarded, header)], [[*map(unguarded, cells)] for cells in rows]
    names, added, spares = [*map(fold, header)], {}, set()
    for at, name in enumerate(names):
        column = name.removesuffix(fold(AS_TEXT))
        if _ADDED.fullmatch(column.removeprefix(fold(PREFIX))) and fold(PREFIX) + column not in names:
            added[at] = name.removeprefix(fold(PREFIX))
            continue
        for ending, restored in (AS_TEXT, _code), (IN_FULL, _path):
            if name.endswith(fold(ending)) and (column := name.removesuffix(fold(ending))) in names:
                spares.add(at)
                place = names.index(column)
                for cells in (cells for cells in rows if cells[at]):
                    cells[place] = restored(cells[place], cells[at], column)
    own = [at for at in range(len(header)) if at not in added and at not in spares]
    return (
        [header[at] for at in own],
        [[cells[at] for at in own] for cells in rows],
        [{name: cells[at] for at, name in added.items()} for cells in rows],
    )


def _code(cell: str, spare: str, heading: str) -> str:
    """A label is there to be changed, so it is put back only while it is the same number."""
    code, number = spare.removeprefix("'"), as_number(cell.replace(",", "."))
    if heading == "label" or (cell.isdecimal() and code.isdecimal() and len(code) < 12):
        return code if number == as_number(code) else cell
    return code if re.fullmatch(r"[\d\s.,:/+-]*([^\W\d_]{1,4}[\d\s.,:/+-]+)?\d|\d+[-. ]+\w{3,4}", cell) else cell


def _path(cell: str, spare: str, _: str) -> str:
    is_same_photo = PureWindowsPath(cell).stem.casefold() in spare.casefold()
    return spare if is_same_photo and os.path.isfile(spare) else cell  # noqa: PTH113
