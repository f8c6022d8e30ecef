"""A hierarchy in a table: an edge list, or one column for each level."""

from collections import defaultdict
from itertools import groupby, pairwise
from pathlib import Path

from hastcw.errors import HastcwError, listing, refuse
from hastcw.graph.concept_graph import ConceptGraph, cycle_faults
from hastcw.readers.paths import NamePath, graph_from_paths
from hastcw.readers.table import Table, read_table

PARENT = ("parent id", "parent", "parents", "parent name", "superclass", "subclass of", "is a", "broader")
CHILD = ("child id", "child", "child name", "subclass", "narrower", "id", "class id", "concept id", "concept", "class")
NAME = ("name", "label", "preferred label")
LAYOUTS = (
    "Start the table with a header row: `child,parent` for an edge list, or one name for each level from the most "
    "general, such as `family,genus,species`."
)


def read_csv_tree(path: Path) -> ConceptGraph:
    table = read_table(path, expected=PARENT)
    if not table.rows:
        raise HastcwError(f"{path} has no concepts below its first row. {LAYOUTS}")
    parent = table.column(*PARENT)
    return _levels(path, table) if parent is None else _edge_list(path, table, parent)


def _edge_list(path: Path, table: Table, parent: int) -> ConceptGraph:
    child = table.column(*CHILD, *NAME)
    if child is None and len(table.header) == 2:
        child = 1 - parent
    if child is None:
        raise HastcwError(f"{path} has a parent column, but none of {listing(table.header)} is called child or id.")
    details = table.column(*NAME), table.column("synonyms", "synonym"), table.column("description", "definition")

    graph, faults = ConceptGraph(), []
    for line, cells in table.rows:
        name, synonyms, description = ("" if column is None else cells[column] for column in details)
        if not cells[child]:
            faults.append(f"line {line} has no {table.header[child]}")
        graph.add(cells[child], name, _several(synonyms), description)
        graph.parents.setdefault(cells[child], []).extend(_several(cells[parent]))
    refuse(f"{path} is not a hierarchy", [*faults, *cycle_faults(graph.parents)], "Mend or remove these rows.")

    # Bare edges declare both of their ends. Once roots or names have rows of their own, a stray parent is suspect.
    if all(graph.parents.values()) and details[0] in (None, child):
        for above in list(graph.parents.values()):
            for id_ in above:
                graph.add(id_)
    return graph


def _several(cell: str) -> list[str]:
    return [part.strip() for part in cell.split("|") if part.strip()]


def _levels(path: Path, table: Table) -> ConceptGraph:
    # An unnamed column holds row numbers.
    rows = [[cell for title, cell in zip(table.header, cells, strict=True) if title] for _, cells in table.rows]
    if doubt := _doubt_about_levels(table, rows):
        raise HastcwError(f"{path} {doubt}. {LAYOUTS}")

    paths: list[NamePath] = []
    above: list[str] = []
    for cells in filter(any, rows):
        indent = next(place for place, cell in enumerate(cells) if cell)
        above = above[:indent] + cells[indent:]  # empty first cells repeat those above, as merged cells are saved
        paths.append(tuple(name for name, _ in groupby(filter(None, above))))  # "Mango, Mango" pads a short branch
    parents = defaultdict(list)
    for parent, child in dict.fromkeys(edge for names in paths for edge in pairwise(names)):
        parents[child].append(parent)
    refuse(f"{path} is not a hierarchy", cycle_faults(parents), "Mend or remove the rows that put a name under itself.")
    return graph_from_paths(paths)


def _doubt_about_levels(table: Table, rows: list[list[str]]) -> str | None:
    """Why reading the columns as levels would give another tree than was meant."""
    columns = [set(column) - {""} for column in zip(*rows, strict=True)]
    if table.column("label") is not None and table.column("concept") is not None:
        return "is a label map: give it with --labels, and the hierarchy as the source"
    if len(columns) < 2:
        return "has a single column, or cells that are not separated by commas, semicolons or tabs"
    if repeated := [title for title in table.header if any(title in column for column in columns)]:
        return f"seems to have no header, as {repeated[0]!r} of its first row is a concept further down"
    if len(columns) == 2 and (both := {a for a, b in rows if a != b and b} & {b for a, b in rows if a != b and a}):
        return f"has {min(both)!r} in both columns, like an edge list, but does not say which is the parent"
    # A level that is rarely filled in has few names too, so the count is of the rows that fill both.
    for level, (title, _) in enumerate(pairwise(filter(None, table.header))):
        pairs = {(cells[level], cells[level + 1]) for cells in rows if cells[level] and cells[level + 1]}
        if pairs and len({a for a, _ in pairs}) == len(pairs) > len({b for _, b in pairs}):
            return f"has the column {title!r} to the left of a more general one, or a column that is no level"
    return None
