"""A hierarchy in a table: an edge list, or one column for each level."""

from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import groupby, pairwise
from pathlib import Path

from hastcw.errors import HastcwError, listing, refuse, warn
from hastcw.formats.paths import NamePath, graph_from_paths
from hastcw.formats.table import Table, read_table
from hastcw.graph.concept_graph import ConceptGraph, cycle_faults
from hastcw.graph.names import fold, words

PARENT = ("parent id", "parent", "parents", "parent name", "superclass", "subclass of", "is a", "broader")
CHILD = ("child id", "child", "child name", "subclass", "narrower", "id", "class id", "concept id", "concept", "class")
NAME = ("name", "label", "preferred label")
NOT_LEVELS = ("id", "count", "synonyms", "description", "definition", "note", "notes", "comment")
MISSING = {"NA", "N/A", "#N/A", "NULL", "null", "None", "NaN", "nan"}
"""How R, pandas and databases write an empty cell."""
LAYOUTS = (
    "Start the table with a header row: `child,parent` for an edge list, or one name for each level from the most "
    "general, such as `family,genus,species`."
)


def read_csv_tree(path: Path) -> ConceptGraph:
    table = read_table(path, expected=[*PARENT, *CHILD, *NAME])
    if not table.rows:
        raise HastcwError(f"{path} has no concepts below its first row. {LAYOUTS}")
    titles = set(map(fold, table.header))
    if {"label", "concept"} <= titles and table.column(*PARENT) is None:
        raise HastcwError(f"{path} is a label map. Give it as --labels, and the hierarchy as the source.")
    three_generations = "grandparent" in titles or {"class", "subclass"} <= titles
    parent = None if three_generations else table.column(*PARENT)
    graph = _levels(path, table) if parent is None else _edge_list(path, table, parent)
    _warn_of_respellings(path, graph)
    return graph


def _edge_list(path: Path, table: Table, parent: int) -> ConceptGraph:
    child = table.column(*CHILD, *NAME)
    if child is None and len(table.header) == 2:
        child = 1 - parent
    if child is None:
        raise HastcwError(f"{path} has a parent column, but none of {listing(table.header)} is called child or id.")
    details = table.column(*NAME), table.column("synonyms", "synonym"), table.column("description", "definition")
    _warn_of_unread(path, table, [parent, child, *details])

    graph, faults = ConceptGraph(), []
    for line, cells in table.rows:
        name, synonyms, description = ("" if column is None else cells[column] for column in details)
        if not cells[child]:
            faults.append(f"line {line} has no {table.header[child]}")
        graph.add(cells[child], name, _several(synonyms), description)
        graph.parents.setdefault(cells[child], []).extend(_several(cells[parent]))

    uses = Counter(graph.names.values())
    ids = {name: id_ for id_, name in graph.names.items() if uses[name] == 1} | {id_: id_ for id_ in graph.names}
    for above in graph.parents.values():
        above[:] = [ids.get(text, text) for text in above if text in ids or text not in MISSING]
    refuse(f"{path} is not a hierarchy", [*faults, *cycle_faults(graph.parents)], "Mend or remove these rows.")

    # Bare edges declare both of their ends. Once roots or names have rows of their own, a stray parent is suspect.
    if all(graph.parents.values()) and details[0] in (None, child):
        for above in graph.parents.values():
            for id_ in above:
                graph.add(id_)
    return graph


def _several(cell: str) -> list[str]:
    return [part.strip() for part in cell.split("|") if part.strip()]


def _levels(path: Path, table: Table) -> ConceptGraph:
    levels = [place for place, title in enumerate(table.header) if title and fold(title) not in NOT_LEVELS]
    rows = [["" if cells[level] in MISSING else cells[level] for level in levels] for _, cells in table.rows]
    if doubt := _doubt_about_levels([table.header[level] for level in levels], rows):
        raise HastcwError(f"{path} {doubt}. {LAYOUTS}")
    _warn_of_unread(path, table, levels)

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


def _doubt_about_levels(titles: list[str], rows: list[list[str]]) -> str | None:
    """Why reading the columns as levels would give another tree than was meant."""
    names = {cell for cells in rows for cell in cells} - {""}
    if len(titles) < 2 or not names:
        return "has fewer than two levels, or cells that are not separated by commas, semicolons or tabs"
    if repeated := [title for title in titles if title in names]:
        return f"seems to have no header, as {repeated[0]!r} of its first row is a concept further down"
    for level, title in enumerate(titles[:-1]):
        pairs = {(a, b) for cells in rows for a, b in [cells[level : level + 2]] if a and b and a != b}
        left, right = {a for a, _ in pairs}, {b for _, b in pairs}
        if len(titles) == 2 and left & right:
            return f"has {min(left & right)!r} in both columns, like an edge list, but does not say which is the parent"
        if len(left) == len(pairs) > len(right):
            return f"has the column {title!r} to the left of a more general one, or a column that is no level"
    return None


def _warn_of_unread(path: Path, table: Table, read: Collection[int | None]) -> None:
    if unread := [title for place, title in enumerate(table.header) if title and place not in read]:
        warn(f"{path}: these columns are not read: {listing(map(repr, unread))}.")


def _warn_of_respellings(path: Path, graph: ConceptGraph) -> None:
    """A table repeats a name on many rows, and a slip in one of them splits the concept."""
    spellings = defaultdict(set)
    for id_ in [*graph.names, *(parent for above in graph.parents.values() for parent in above)]:
        spellings[words(id_)].add(id_)
    if doubtful := [" and ".join(map(repr, sorted(ids))) for ids in spellings.values() if len(ids) > 1]:
        warn(f"{path}: these are read as different concepts: {listing(doubtful, 5)}. Spell them alike to merge them.")
