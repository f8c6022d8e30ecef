"""A hierarchy in a table: a path of levels on each row, or a concept with its parents or children."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path

from hastcw.errors import HastcwError, listing, refuse, warn
from hastcw.formats.headings import IS_A, RELATION, headed, is_heading, is_known, plain
from hastcw.formats.layout import OPTION, Layout, given_layout, guessed_layout, link_cells, refuse_layout, split_specs
from hastcw.formats.paths import NamePath, graph_from_paths, path_separator, split_path
from hastcw.formats.table import MISSING, MOST_TITLE_ROWS, Row, Table, bare_number, header_place, is_number
from hastcw.formats.taxa import accepted_taxa
from hastcw.formats.text import clean_name
from hastcw.graph.concept_graph import ConceptGraph, cycle_faults, cycles
from hastcw.graph.names import fold, words
from hastcw.terminal import printable, say

MOST_COLUMNS = 1000
_CODE = re.compile(r"^\D{0,2}\d|[:_/]\d")
NO_PARENT = MISSING | {"-", "-1", "-1.0", "none", "n/a", "[]"}


def read_rows(source: Path, rows: list[Row], columns: Sequence[str] = (), has_header: bool = False) -> ConceptGraph:
    """The hierarchy in rows of cells, with or without a header."""
    rows = [(line, [clean_name(cell) for cell in cells]) for line, cells in rows]
    return read_table_tree(tabulated(source, rows, columns, has_header), columns)


def read_table_tree(table: Table, columns: Sequence[str] = (), layout: Layout | None = None) -> ConceptGraph:
    """The hierarchy that the columns give, or else a layout that is known, or else the one sensible reading."""
    table = accepted_taxa(table)
    if columns:
        return graph_of(table, given_layout(table, columns))
    layout = layout or guessed_layout(table)
    graph = graph_of(table, layout, guessed=True)
    report_reading(table, layout)
    return graph


def graph_of(table: Table, layout: Layout, *, guessed: bool = False) -> ConceptGraph:
    """The hierarchy in one layout. If that was `guessed`, a result that looks like a misreading is refused."""
    details = _details(table, layout, ["id", "name", "synonyms"])
    if layout.levels:
        graph = graph_from_paths(_level_paths(table, layout.levels, guessed), details)
    elif (place := layout.one("path")) is not None:
        mark = path_separator(table.cells(place)) or ">"
        graph = graph_from_paths([split_path(cell, mark) for cell in table.cells(place)], details)
    else:
        graph = _from_links(table, layout)
    if guessed and (doubt := _doubt(graph, layout)):
        refuse_layout(table, doubt, layout)
    return graph


def report_reading(table: Table, layout: Layout) -> None:
    """Say which reading was taken, as the option that would ask for it."""
    say(printable(f"Reading {table.source} as {layout.option(table)}"))
    unread = [title for at, title in enumerate(table.header) if at not in layout.places and any(table.cells(at))]
    if any(unread):
        warn(f"{table.source}: these columns are not read: {listing(map(repr, filter(None, unread)))}.")


def tabulated(source: Path, rows: list[Row], columns: Sequence[str] = (), has_header: bool = False) -> Table:
    """The rows under their header. Where nothing shows whether the first is one, the columns must say.

    They do so by calling a column by its heading, or all of them by their numbers.
    """
    if (widest := max(len(cells) for _, cells in rows)) > MOST_COLUMNS:
        raise HastcwError(f"{source} has {widest:,} columns, and the limit for a hierarchy is {MOST_COLUMNS:,}.")
    named = [column for _, column in split_specs(columns) if not column.isdecimal()]
    expected = [*named, *(cell for _, cells in rows[:MOST_TITLE_ROWS] for cell in cells if is_known(cell))]
    first = header_place(rows, expected)
    top, below = rows[first][1], [cells for _, cells in rows[first + 1 :] if cells != rows[first][1]]
    if not (named or has_header) and sum(map(is_known, top)) < 2 and below:
        values = {cell for cells in below for cell in cells} - {""}
        starts = [(cell, [c[place] for c in below[:100] if c[place:] and c[place]]) for place, cell in enumerate(top)]
        is_data = any(cell in values or _is_like(cell, others) for cell, others in starts)
        if is_data or not _is_header(starts):
            if not is_data and not columns:
                raise HastcwError(
                    f"{source}, line {rows[first][0]}: {listing(map(repr, top))} may be headings or concepts. Say how "
                    f"to read the table with {OPTION}: by heading if they are headings (`{shlex.join(top[:3])}`), and "
                    "by number if they are concepts (`1 2`, or `parent=1 id=2`)."
                )
            if not is_data:
                say(printable(f"{source}: line {rows[first][0]} is read as data, as the columns go by number."))
            shorter = [row for row in rows[:first] if values.intersection(row[1]) and not row[1][0].startswith("#")]
            return Table.headerless(source, shorter + rows[first:])

    table = Table.of(source, rows, expected)
    if table.rows and sum(map(is_known, second := table.rows[0][1])) > 1:
        values = {cell for _, cells in table.rows[1:] for cell in cells} - {""}
        if values and values.isdisjoint(second):
            warn(f"{source}, line {table.rows[0][0]}: this is taken for a second header, and left out.")
            return replace(table, rows=table.rows[1:])
    if not table.rows:
        raise HastcwError(f"{source} has no concepts below its first row. Give a header, then a row for each concept.")
    return table


def _is_like(cell: str, below: list[str]) -> bool:
    """Whether a cell of the first row is a number above numbers, or a path above its kin."""
    if is_number(cell):
        return all(map(is_number, below))
    mark = path_separator([cell])
    return mark is not None and any(other.startswith(cell.partition(mark)[0] + mark) for other in below)


def _is_header(columns: list[tuple[str, list[str]]]) -> bool:
    """Whether a first cell is a usual heading or a word above codes, or all are in another case than those below."""
    for cell, below in columns:
        if is_heading(cell) or (below and not re.search(r"\d", cell) and all(map(_CODE.search, below))):
            return True
    return all(cell[:1].isupper() != other[0].isupper() for cell, below in columns if cell for other in below)


def _level_paths(table: Table, levels: Sequence[int], guessed: bool) -> list[NamePath]:
    """A path for each row. "Mango, Mango" pads a short branch."""
    rows = _filled_down(table, [[cells[level] for level in levels] for _, cells in table.rows])
    paths = [tuple(name for name, _ in groupby(c for c in cells if c and c not in MISSING)) for cells in rows]
    if guessed:
        _refuse_cycles(table, levels, paths)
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


def _details(table: Table, layout: Layout, aliases: Sequence[str]) -> Iterator[tuple[list[str], str]]:
    """Each row's synonyms, which the columns with these roles hold, and its description."""
    places = [place for role in aliases for place in layout.every(role)]
    for line, cells in table.rows:
        synonyms = [word for place in places for word in _several(cells[place]) if word not in MISSING]
        yield [*synonyms, *table.synonyms.get(line, ())], layout.cell("description", cells)


def _from_links(table: Table, layout: Layout) -> ConceptGraph:
    graph, table = ConceptGraph(), _only_is_a(table)
    ids, faults = _declare(graph, table, layout)
    roots = set(ids) if "parent" in layout.roles else set()
    own_parents = {}
    for place in layout.every("parent"):
        for id_, (line, _), parents in zip(ids, table.rows, _resolved(graph, table, layout, place), strict=True):
            for parent in parents:
                roots.discard(id_)
                graph.link(id_, parent)
                if parent == id_:
                    own_parents[id_] = line
    for place in layout.every("children"):
        for id_, children in zip(ids, _resolved(graph, table, layout, place), strict=True):
            for child in children:
                graph.link(child, id_)
    for id_ in ids if "code" in layout.roles else ():
        starts = (id_[:end] for end in range(len(id_) - 1, 0, -1) if _ends_a_code(id_, end))
        graph.link(id_, next((start for start in starts if start in graph.names), id_))
    faults += [
        f"{table.unit} {line}: {graph.names[id_] or id_!r} is its own parent, though other roots have none"
        for id_, line in own_parents.items()
        if roots and id_ not in graph.parents
    ]
    refuse(
        f"{table.source} is not a hierarchy", faults[:20] + cycle_faults(graph.parents), "Mend or remove these rows."
    )

    # Bare edges declare both of their ends. Once roots or names have rows of their own, a stray id is suspect.
    if not roots and "name" not in layout.roles:
        for id_ in [*graph.parents, *(parent for above in graph.parents.values() for parent in above)]:
            graph.add(id_)
    elif strays := [repr(id_) for id_ in graph.parents if id_ not in graph.names]:
        warn(f"{table.source}: these children have no {table.unit} of their own: {listing(strays, 5)}.")
    return graph


def _only_is_a(table: Table) -> Table:
    """A table of edges may hold several relations, such as `part_of`."""
    if (place := headed(table, *RELATION)) is None:
        return table
    relations = set(table.cells(place))
    others = {name for name in relations if fold(plain(name)) not in map(fold, IS_A)}
    if others == relations and len(others) > 1:
        raise HastcwError(
            f"{table.source} mixes the relations {listing(sorted(others), 5)}. Keep the rows of just one."
        )
    if not others or others == relations:
        return table
    warn(f"{table.source}: the rows with these relations are left out: {listing(sorted(others), 5)}.")
    return replace(table, rows=[(line, cells) for line, cells in table.rows if cells[place] not in others])


def _declare(graph: ConceptGraph, table: Table, layout: Layout) -> tuple[list[str], list[str]]:
    """Add each row's concept. Give the rows' ids, and their faults."""
    ids, faults = table.cells(layout.every("id")[0]), []
    if all(re.fullmatch(r"\d+\.0", id_) for id_ in ids):
        ids = list(map(bare_number, ids))
    for id_, (line, cells), details in zip(ids, table.rows, _details(table, layout, ["synonyms"]), strict=True):
        graph.add(id_, name := layout.cell("name", cells), *details)
        if not id_:
            faults.append(f"{table.unit} {line} has no {table.header[layout.every('id')[0]]}")
        elif name and name != graph.names[id_]:
            faults.append(f"{table.unit} {line}: {name!r} has the id {id_!r}, as {graph.names[id_]!r} does")
    return ids, faults


def _resolved(graph: ConceptGraph, table: Table, layout: Layout, place: int) -> list[list[str]]:
    """The ids in each cell of parents or children. A cell holds ids, names, or ids that were saved as numbers."""
    uses = Counter(graph.names.values())
    ids = {name: id_ for id_, name in graph.names.items() if name and uses[name] == 1} | {
        id_: id_ for id_ in graph.names
    }
    numbers = defaultdict(list)
    for text in filter(lambda text: text[:1].isdecimal(), ids):
        numbers[bare_number(text)].append(ids[text])
    nothing = NO_PARENT | {"0", "0.0"} if "name" in layout.roles else NO_PARENT
    cells = link_cells(table, place)
    has_lost_zeros = any(cell not in ids and bare_number(cell) in numbers for cell in set(cells))

    def find(text: str) -> str | None:
        if has_lost_zeros and len(codes := sorted(set(numbers.get(bare_number(text), ())))) > 1:
            raise HastcwError(
                f"{table.source}: {table.header[place]!r} was saved as numbers, which lose their zeros, so {text!r} "
                f"may be {' or '.join(codes)}. Save that column as text."
            )
        return ids.get(text) or next(iter(numbers.get(bare_number(text), ())), None)

    def resolve(cell: str) -> list[str]:
        texts = [cell] if cell in ids else _several(cell)
        if len(texts) == 1 and not find(cell) and re.search(r"[,;[]", cell):
            parts = [part for part in (part.strip(" []'\"") for part in re.split("[,;]", cell)) if part]
            if place in layout.every("children") or all(map(find, parts)):
                texts = parts
        return [
            find(text) or re.sub(r"^(\d+)\.0$", r"\1", text)
            for text in texts
            if text and (find(text) or text not in nothing)
        ]

    resolved = {cell: resolve(cell) for cell in dict.fromkeys(cells)}
    return [resolved[cell] for cell in cells]


def _ends_a_code(code: str, end: int) -> bool:
    """A00.1 is above A00.11, as in the ICD, but section 1.1 is not above 1.11."""
    return code[end] == "." or not re.fullmatch(r"\d+(?:\.\d+)+", code)


def _several(cell: str) -> list[str]:
    return [part.strip() for part in cell.split("|") if part.strip()]


def _doubt(graph: ConceptGraph, layout: Layout) -> str | None:
    """Why the graph is unlikely to be the one that was meant."""
    above = set().union(*graph.parents.values())
    leaves = [id_ for id_ in graph.parents if id_ not in above]
    if len(above - graph.parents.keys()) > max(4, 2 * len(leaves)):
        return "is read with far more roots than leaves, so it may be upside down"
    lists = [id_ for id_ in leaves if re.search(r"[,;] |\|", id_)]
    if layout.levels and len(lists) > len(leaves) / 2:
        return f"has cells such as {lists[0]!r}, which are read as one name each. For lists, give id= and children="
    # A table repeats a name on many rows, and a slip in one of them splits the concept.
    spellings = defaultdict(list)
    for id_ in sorted({*graph.names, *above}) if "name" not in layout.roles else ():
        spellings[words(id_)].append(id_)
    for one, other in (pair for ids in spellings.values() for pair in pairwise(ids)):
        parents, others = graph.parents.get(one, []), graph.parents.get(other, [])
        if one not in others and other not in parents and (parents == others or not parents or not others):
            return f"has both {one!r} and {other!r}, which are two concepts unless they are spelled alike"
    return None
