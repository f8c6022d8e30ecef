"""A hierarchy in text with no syntax of its own: an outline, paths, or rows of cells."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

from hastcw.errors import HastcwError
from hastcw.formats.layout import OPTION, guessed_layout, split_specs
from hastcw.formats.outline import Line, numbered_lines, read_outline, read_paths
from hastcw.formats.paths import path_separator, split_path
from hastcw.formats.table import MARKDOWN_RULE, Row, rows_in
from hastcw.formats.table_tree import read_rows, tabulated
from hastcw.formats.text import read_text, unfenced
from hastcw.graph.concept_graph import ConceptGraph

TABLES = (".csv", ".tsv", ".tab", ".psv", ".dmp", ".xlsx")
"""Extensions under which cells are looked for first."""


def read_text_tree(path: Path, columns: Sequence[str] = ()) -> ConceptGraph:
    text = unicodedata.normalize("NFC", unfenced(read_text(path)))
    is_table = path.suffix.lower() in TABLES
    rows = rows_in(text, path) if is_table or columns else []
    lines = [] if _have_cells(rows) else numbered_lines(text)
    if lines and not columns and (graph := read_outline(path, lines) or read_paths(path, lines)):
        return graph

    rows = rows or rows_in(text, path)
    if _have_cells(rows) or (is_table and rows[0][1][1:]) or "path" in dict(split_specs(columns)):
        return read_rows(path, rows, columns, has_header="|" in text and bool(MARKDOWN_RULE.search(text)))
    rows = _words(lines, columns)
    # Names hold spaces too, so spaces separate cells only where the words turn out to be edges.
    if rows and (columns or ({len(cells) for _, cells in rows} == {2} and _are_edges(path, rows))):
        return read_rows(path, rows, columns)
    raise HastcwError(
        f"{path} shows no hierarchy: its lines are not indented, are no paths such as `A > B`, and are not separated "
        f"into cells by commas, semicolons or tabs. If spaces separate its cells, say which they are, such as {OPTION} "
        "parent=1 id=2."
    )


def _have_cells(rows: Sequence[Row]) -> bool:
    return sum(len(cells) > 1 for _, cells in rows) > len(rows) / 4


def _words(lines: Sequence[Line], columns: Sequence[str]) -> list[Row]:
    """Cells between arrows, or else between spaces. A name in the last column that is asked for may hold spaces."""
    lines = [(number, line) for number, line in lines if not line.lstrip().startswith("#")]
    if (mark := path_separator([line for _, line in lines])) in (">", "→"):
        return [(number, list(split_path(line, mark))) for number, line in lines]
    last, role = max(
        ((int(column), role) for role, column in split_specs(columns) if column.isdecimal()), default=(0, "")
    )
    return [(number, line.split(maxsplit=last - 1 if role == "name" else -1)) for number, line in lines]


def _are_edges(path: Path, rows: list[Row]) -> bool:
    try:
        return not guessed_layout(tabulated(path, rows)).levels
    except HastcwError:
        return False
