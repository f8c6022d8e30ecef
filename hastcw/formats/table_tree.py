"""A hierarchy in a table: a path of levels on each row, or a concept with its parents or children."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path

from hastcw.errors import HastcwError, listing, refuse, warn
from hastcw.formats.headings import IS_A, KNOWN, RELATION, headed, plain
from hastcw.formats.layout import (
    OPTION,
    Layout,
    bare_number,
    given_layout,
    guessed_layout,
    is_number,
    split_specs,
)
from hastcw.formats.paths import NamePath, graph_from_paths, path_ids, path_separator, split_path
from hastcw.formats.table import MISSING, MOST_TITLE_ROWS, Row, Table, header_place
from hastcw.graph.concept_graph import ConceptGraph, cycle_faults, cycles
from hastcw.graph.names import fold, words
from hastcw.terminal import printable, say

MOST_COLUMNS = 1000
NO_PARENT = MISSING | {"-", "-1", "-1.0", "none", "n/a", "[]"}


def read_rows(source: Path, rows: list[Row], columns: Sequence[str] = ()) -> ConceptGraph:
    """The hierarchy in rows of cells, with or without a header."""
    return read_table_tree(tabulated(source, rows, columns), columns)


def read_table_tree(table: Table, columns: Sequence[str] = ()) -> ConceptGraph:
    layout = given_layout(table, columns) if columns else guessed_layout(table)
    graph = graph_of(table, layout, guessed=not columns)
    if not columns:
        report_reading(table, layout)
    return graph


def graph_of(table: Table, layout: Layout, *, guessed: bool = False) -> ConceptGraph:
    if layout.levels:
        graph = _from_paths(table, layout, _level_paths(table, layout.levels, guessed))
    elif (place := layout.one("path")) is not None:
        mark = path_separator(table.cells(place)) or ">"
        graph = _from_paths(table, layout, [split_path(cell, mark) for cell in table.cells(place)])
    else:
        graph = _from_links(table, layout)
    _warn_of_respellings(table.source, graph)
    return graph


def report_reading(table: Table, layout: Layout) -> None:
    """Say which reading was taken, as the option that would ask for it."""
    say(printable(f"Reading {table.source} as {layout.option(table)}"))
    unread = [
        title for place, title in enumerate(table.header) if place not in layout.places and any(table.cells(place))
    ]
    if any(unread):
        warn(f"{table.source}: these columns are not read: {listing(map(repr, filter(None, unread)))}.")


def tabulated(source: Path, rows: list[Row], columns: Sequence[str] = ()) -> Table:
    """The rows under their header. The first is no header if its cells are like those below it."""
    if (widest := max(len(cells) for _, cells in rows)) > MOST_COLUMNS:
        raise HastcwError(f"{source} has {widest:,} columns, and the limit for a hierarchy is {MOST_COLUMNS:,}.")
    named = [column for _, column in split_specs(columns) if not column.isdecimal()]
    expected = [*named, *(cell for _, cells in rows[:MOST_TITLE_ROWS] for cell in cells if _is_heading(cell))]
    first = header_place(rows, expected)
    top, below = rows[first][1], [cells for _, cells in rows[first + 1 :] if cells != rows[first][1]]
    if not named and sum(map(_is_heading, top)) < 2 and below:
        values = {cell for cells in below for cell in cells} - {""}
        if any(_is_like(cell, [c[place] for c in below[:20] if c[place:]], values) for place, cell in enumerate(top)):
            shorter = [row for row in rows[:first] if values.intersection(row[1]) and not row[1][0].startswith("#")]
            return Table.headerless(source, shorter + rows[first:])

    table = Table.of(source, rows, expected)
    if table.rows and sum(map(_is_heading, second := table.rows[0][1])) > 1:
        values = {cell for _, cells in table.rows[1:] for cell in cells} - {""}
        if values and values.isdisjoint(second):
            warn(f"{source}, line {table.rows[0][0]}: this is taken for a second header, and left out.")
            return replace(table, rows=table.rows[1:])
    if not table.rows:
        raise HastcwError(f"{source} has no concepts below its first row. Give a header, then a row for each concept.")
    if columns and not named and not any(map(_is_heading, top)):
        say(printable(f"{source}: line {rows[first][0]} is taken for the header. If it is none, put one above it."))
    return table


def _is_like(cell: str, below: list[str], values: set[str]) -> bool:
    """Whether a cell of the first row is a value: a number above numbers, a path above its kin, or met again."""
    if is_number(cell):
        return all(map(is_number, filter(None, below)))
    if (mark := path_separator([cell])) and any(other.startswith(cell.partition(mark)[0] + mark) for other in below):
        return True
    return cell in values


def _is_heading(cell: str) -> bool:
    return fold(plain(cell)) in KNOWN


def _level_paths(table: Table, levels: Sequence[int], guessed: bool) -> list[NamePath]:
    """A path for each row. "Mango, Mango" pads a short branch."""
    rows = _filled_down(table, [[cells[level] for level in levels] for _, cells in table.rows])
    paths = [tuple(name for name, _ in groupby(c for c in cells if c and c not in MISSING)) for cells in rows]
    if guessed:
        _refuse_cycles(table, levels, paths)
    leaves = dict.fromkeys(path[-1] for path in paths if path)
    lists = [name for name in leaves if re.search(r"[,;] |\|", name)]
    if guessed and len(lists) > len(leaves) / 2:
        warn(
            f"{table.source}: cells such as {lists[0]!r} are read as one name each. If they are lists, give "
            f"{OPTION} id=COLUMN children=COLUMN."
        )
    return paths


def _filled_down(table: Table, rows: list[list[str]]) -> list[list[str]]:
    """Empty first cells repeat those above, as merged cells are saved. But not in a column that writes repeats out."""
    merged = len(rows[0])
    while True:
        above: list[str] = []
        filled, stated = [], Counter[tuple[str, ...]]()
        for cells in rows:
            indent = next((place for place, cell in enumerate(cells) if cell), 0)
            filled.append(row := above[: min(indent, merged)] + cells[min(indent, merged, len(above)) :])
            above = row if any(cells) else above
            stated.update(tuple(row[: place + 1]) for place in range(indent, merged - 1) if cells[place])
        written_out = min((len(path) - 1 for path, count in stated.items() if count > 1), default=merged)
        if written_out >= merged or not any(any(cells) and not cells[0] for cells in rows):
            break
        merged = written_out
    if lines := [line for (line, _), row in zip(table.rows, filled, strict=True) if any(row) and not row[0]]:
        warn(
            f"{table.source}, {table.unit} {listing(lines, 5)}: the top level is empty, so the next is put at the top."
        )
    return filled


def _refuse_cycles(table: Table, levels: Sequence[int], paths: Sequence[NamePath]) -> None:
    """A name under itself is a slip, or a sign that the columns are no levels, more often than it is a homonym."""
    lines: dict[tuple[str, str], int] = {}
    parents = defaultdict(list)
    for (line, _), names in zip(table.rows, paths, strict=True):
        for parent, child in pairwise(names):
            if (parent, child) not in lines:
                lines[parent, child] = line
                parents[child].append(parent)
    faults = [
        f"{table.unit} {max(line for edge, line in lines.items() if group.issuperset(edge))} closes {fault}"
        for group, fault in zip(cycles(parents)[:20], cycle_faults(parents), strict=False)
    ]
    remedy = f"Mend these rows or, if they are different concepts of one name, give {Layout(levels).option(table)}."
    refuse(f"{table.source} is not a hierarchy", faults, remedy)


def _from_paths(table: Table, layout: Layout, paths: Sequence[NamePath]) -> ConceptGraph:
    """The other roles describe the end of each path, and its id or name becomes a synonym."""
    graph, ids = graph_from_paths(paths), path_ids(paths) if layout.roles else {}
    aliases, description = (
        [p for role in ("id", "name", "synonyms") for p in layout.every(role)],
        layout.one("description"),
    )
    for path, (_, cells) in zip(paths, table.rows, strict=True):
        if path in ids:
            synonyms = [
                word for place in aliases for word in _several(cells[place]) if word not in (path[-1], *MISSING)
            ]
            graph.add(ids[path], None, synonyms, "" if description is None else cells[description])
    return graph


def _from_links(table: Table, layout: Layout) -> ConceptGraph:
    graph, table = ConceptGraph(), _only_is_a(table)
    rows, accepted = _declare(graph, table, layout)
    resolve = _resolver(graph, accepted, has_names="name" in layout.roles)
    has_roots = False
    for id_, cells in rows:
        parents = [p for place in layout.every("parent") for p in resolve(_parent_text(table, place, cells), False)]
        has_roots |= not parents and "parent" in layout.roles
        for parent in parents:
            graph.link(id_, parent)
        for place in layout.every("children"):
            for child in resolve(cells[place], True):
                graph.link(child, id_)
        if "code" in layout.roles:
            starts = (id_[:end] for end in range(len(id_) - 1, 0, -1) if _ends_a_code(id_, end))
            graph.link(id_, next((start for start in starts if start in graph.names), id_))
    id_place = layout.every("id")[0]
    faults = [f"{table.unit} {n} has no {table.header[id_place]}" for n, cells in table.rows if not cells[id_place]]
    refuse(
        f"{table.source} is not a hierarchy", faults[:20] + cycle_faults(graph.parents), "Mend or remove these rows."
    )

    # Bare edges declare both of their ends. Once roots or names have rows of their own, a stray id is suspect.
    if not has_roots and "name" not in layout.roles:
        for id_ in [*graph.parents, *(parent for above in graph.parents.values() for parent in above)]:
            graph.add(id_)
    elif strays := [repr(id_) for id_ in graph.parents if id_ not in graph.names]:
        warn(f"{table.source}: these children have no {table.unit} of their own: {listing(strays, 5)}.")
    above = set().union(*graph.parents.values())
    if len(above - graph.parents.keys()) > max(4, 2 * len(graph.parents.keys() - above)):
        warn(f"{table.source} is read with far more roots than leaves. If it is upside down, give {OPTION}.")
    return graph


def _only_is_a(table: Table) -> Table:
    """A table of edges may hold several relations, such as `part_of`."""
    if (place := headed(table, *RELATION)) is None:
        return table
    relations = set(table.cells(place))
    others = {name for name in relations if fold(plain(name)) not in map(fold, IS_A)}
    if not others or others == relations:
        return table
    warn(f"{table.source}: the rows with these relations are left out: {listing(sorted(others), 5)}.")
    return replace(table, rows=[(line, cells) for line, cells in table.rows if cells[place] not in others])


def _declare(graph: ConceptGraph, table: Table, layout: Layout) -> tuple[list[tuple[str, list[str]]], dict[str, str]]:
    """Add each row's concept. Give those rows with their ids, and for each taxon's synonym the accepted id."""
    ids = table.cells(layout.every("id")[0])
    if all(re.fullmatch(r"\d+\.0", id_) for id_ in ids):
        ids = list(map(bare_number, ids))
    pointer = headed(table, "accepted name usage id", "accepted id", "accepted key")
    status, author = headed(table, "taxonomic status", "status"), headed(table, "scientific name authorship")
    details = layout.one("name"), layout.one("description"), pointer, status, author, layout.one("parent")

    rows, accepted, other_names, clashes = [], {}, [], []
    for id_, (line, cells) in zip(ids, table.rows, strict=True):
        name, description, target, state, authorship, parent = ("" if p is None else cells[p] for p in details)
        name = name.removesuffix(f" {authorship}")
        if target in (id_, *MISSING) or bare_number(target) == id_:
            target = ""
        if target := target or (parent if re.search("synonym|misapplied", state.lower()) else ""):
            accepted[id_] = target
            other_names.append((target, name))
            continue
        if name and graph.names.get(id_, name) not in (name, ""):
            clashes.append(f"{id_!r} in {table.unit} {line}")
        graph.add(id_, name, [word for p in layout.every("synonyms") for word in _several(cells[p])], description)
        rows.append((id_, cells))
    for target, name in other_names:
        if name and (id_ := target if target in graph.names else bare_number(target)) in graph.names:
            graph.add(id_, synonyms=[name])
    if clashes:
        warn(f"{table.source}: these ids are used again under another name, and read as one: {listing(clashes, 5)}.")
    return rows, accepted


def _resolver(graph: ConceptGraph, accepted: dict[str, str], has_names: bool) -> Callable[[str, bool], list[str]]:
    """A function from a cell of parents or children to their ids. It takes ids, names, and ids saved as numbers."""
    uses = Counter(graph.names.values())
    ids = {name: id_ for id_, name in graph.names.items() if uses[name] == 1} | accepted
    ids |= {id_: id_ for id_ in graph.names}
    numbers = {bare_number(id_): ids[id_] for id_ in ids if id_[:1].isdecimal()}
    nothing = NO_PARENT | {"0", "0.0"} if has_names else NO_PARENT

    def find(text: str) -> str | None:
        return ids.get(text) or numbers.get(bare_number(text))

    def resolve(cell: str, is_list: bool) -> list[str]:
        texts = [cell] if cell in ids else _several(cell)
        if len(texts) == 1 and not find(cell) and re.search(r"[,;[]", cell):
            parts = [part for part in (part.strip(" []'\"") for part in re.split("[,;]", cell)) if part]
            texts = parts if is_list or all(map(find, parts)) else texts
        stray = (bare_number(text) if text.endswith(".0") and text[:-2].isdecimal() else text for text in texts)
        return [find(text) or own for text, own in zip(texts, stray, strict=True) if find(text) or text not in nothing]

    return resolve


def _parent_text(table: Table, place: int, cells: list[str]) -> str:
    """iNaturalist and Rails give the ids of all ancestors, the parent last."""
    return cells[place].rpartition("/")[2] if table.header[place] == "ancestry" else cells[place]


def _ends_a_code(code: str, end: int) -> bool:
    """A00.1 is above A00.11, as in the ICD, but section 1.1 is not above 1.11."""
    return code[end] == "." or not re.fullmatch(r"\d+(?:\.\d+)+", code)


def _several(cell: str) -> list[str]:
    return [part.strip() for part in cell.split("|") if part.strip()]


def _warn_of_respellings(source: Path, graph: ConceptGraph) -> None:
    """A table repeats a name on many rows, and a slip in one of them splits the concept."""
    spellings = defaultdict(set)
    for id_ in {*graph.names}.union(*graph.parents.values()):
        spellings[words(id_)].add(id_)
    if doubtful := sorted(" and ".join(map(repr, sorted(ids))) for ids in spellings.values() if len(ids) > 1):
        warn(f"{source}: these are read as different concepts: {listing(doubtful, 5)}. Spell them alike to merge them.")
