"""Records in JSON or YAML: listed, keyed by id, or nested in one another. They are read as the rows of a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hastcw.errors import HastcwError, listing
from hastcw.formats import headings
from hastcw.formats.headings import headed
from hastcw.formats.layout import OPTION, Layout, completed, guessed_layout, refuse_layout, split_specs
from hastcw.formats.paths import NamePath, graph_from_paths, path_ids
from hastcw.formats.table import Table
from hastcw.formats.table_tree import graph_of, read_table_tree, report_reading
from hastcw.formats.text import clean_name
from hastcw.graph.concept_graph import ConceptGraph
from hastcw.graph.names import fold

Record = dict[str, Any]

NAMING = frozenset(map(fold, ["id", "code", "label name", "title", *headings.NAME]))
LINKING = frozenset(map(fold, ["parent", "parents", "parent id", *headings.CHILDREN]))
NESTS = (*headings.CHILDREN, "subcategory", "subcategories", "child", "narrower", "items", "nodes")
"""Where a record holds those below it."""
WRAPPERS = ("categories", "concepts", "classes", "taxonomy", "taxa", "terms", "tree")
"""Of several lists in one file, the one that is the hierarchy."""


def read_records(source: Path, data: Any, columns: Sequence[str] = ()) -> ConceptGraph | None:
    """From dictionaries, lists and texts. None if they hold no records."""
    specs = split_specs(columns)
    naming = NAMING | {fold(column) for role, column in specs if role in ("id", "name")}
    if not (records := _found(source, data, naming)):
        return None
    wanted = [fold(column) for role, column in specs if role == "children"] or list(map(fold, NESTS))
    keys = {key: None for record in records for key, value in record.items() if _records(value, naming, nested=True)}
    nests = [key for key in keys if fold(key) in wanted]
    if not (nests or columns) and len(keys) == 1 and not any(fold(key) in LINKING for r in records for key in r):
        nests = [key for key in keys if any(key in inner for r in records for inner in _records(r.get(key), naming))]
    if nests:
        return _nested(source, records, nests, columns, naming)
    table = _table(source, records)
    lists = [key for key in table.header if any(isinstance(record.get(key), list) for record in records)]
    children = [table.header.index(key) for key in lists if fold(key) in wanted]
    if columns or not lists or headed(table, *headings.PARENT) is not None:
        return read_table_tree(table, columns)
    layout = completed(table, {"children": children}) if children else guessed_layout(table)
    if doubtful := [key for key in lists if table.header.index(key) in layout.levels]:
        refuse_layout(table, f"has lists in {doubtful[0]!r}. If those hold children, give children={doubtful[0]}")
    return read_table_tree(table, layout=layout)


def _is_record(value: Any, naming: frozenset[str]) -> bool:
    return isinstance(value, dict) and any(fold(k) in naming and isinstance(v, str) for k, v in value.items())


def _records(value: Any, naming: frozenset[str], nested: bool = False) -> list[Record]:
    """The records that a value is made of: a list of them, one alone, or a mapping from their ids to them."""
    if isinstance(value, list):
        found = [item for item in value if isinstance(item, dict)]
        shared = len(found) > 1 and all(isinstance(item.get(next(iter(found[0]), "")), str) for item in found)
        return found if found and (shared or 2 * sum(_is_record(item, naming) for item in found) >= len(found)) else []
    if not isinstance(value, dict) or not value:
        return []
    if _is_record(value, naming):
        return [value] if nested or any(isinstance(inner, list | dict) for inner in value.values()) else []
    inner = [item for item in value.values() if item]
    if not all(isinstance(item, dict) for item in inner) or not (inner or nested):
        return []
    linked = any(fold(key) in LINKING and not isinstance(v, dict) for item in inner for key, v in item.items())
    alike = (inner and all(_is_record(item, naming) for item in inner)) or (linked and all(map(_has_link, inner)))
    if alike and (len(value) > 1 or nested):
        return [{"id": key, **(item or {})} for key, item in value.items()]
    return []


def _has_link(record: Record) -> bool:
    return any(fold(key) in LINKING for key in record)


def _found(source: Path, data: Any, naming: frozenset[str]) -> list[Record]:
    """The records, which may be wrapped in one or two mappings beside other matter."""
    holds_nest = isinstance(data, dict) and any(fold(key) in map(fold, NESTS) for key in data)
    if (records := _records(data, naming)) and (records != [data] or holds_nest):
        return records
    level = list(data.items()) if isinstance(data, dict) else []
    for _ in range(2):
        lists = {key: found for key, value in level if (found := _records(value, naming))}
        usual = [key for key in lists if fold(key) in WRAPPERS]
        if len(usual or lists) == 1:
            (key,) = usual or lists
            return records if records and any(key in inner for inner in lists[key]) else lists[key]
        if lists:
            raise HastcwError(
                f"{source} holds records under several keys: {listing(map(repr, lists))}. Save just the hierarchy's "
                "in a file, as one list in which each record names its parent."
            )
        level = [pair for _, value in level if isinstance(value, dict) for pair in value.items()]
    return records


def _table(source: Path, records: Sequence[Record]) -> Table:
    def cell(value: Any) -> str:
        if isinstance(value, dict):  # a link to a record, or a text in several languages
            value = next((value[key] for key in ("id", "en", "name") if key in value), "")
        if isinstance(value, list):
            value = "|".join(item for item in value if isinstance(item, str))
        return clean_name(value) if isinstance(value, str) else ""

    header = list({key: None for record in records for key in record})
    rows = [(number, [cell(record.get(key)) for key in header]) for number, record in enumerate(records, 1)]
    return Table(source, header, rows, "record")


def _nested(
    source: Path, top: Sequence[Record], nests: Sequence[str], columns: Sequence[str], naming: frozenset[str]
) -> ConceptGraph:
    """Each record is under the one that holds it. Records are one concept if they have the same id."""
    records: list[Record] = []
    holders: list[int | None] = []
    pending: list[tuple[Any, int | None]] = [(record, None) for record in reversed(top)]
    while pending:
        record, holder = pending.pop()
        if not isinstance(record, dict):  # given by its id or name alone
            keys = [key for key in records[holder or 0] if fold(key) in naming]
            record = dict.fromkeys([key for key in keys if fold(key) in ("id", "code")] or keys, record)
        records.append(record)
        holders.append(holder)
        for value in (record.get(key) for key in reversed(nests)):
            below = value if isinstance(value, list) else _records(value, naming, nested=True)
            pending += [(child, len(records) - 1) for child in reversed(below) if child]

    table = _table(source, records)
    roles = {role: [table.place(column, OPTION)] for role, column in split_specs(columns) if role}
    usual = {"name": headings.NAME, "synonyms": headings.SYNONYMS, "description": headings.DESCRIPTION}
    if roles.keys() <= {"children"}:
        usual |= {"id": (*headings.ID, "code"), "name": (*headings.NAME, *headings.TITLE)}
    roles = {role: [at] for role, names in usual.items() if (at := headed(table, *names)) is not None} | roles
    roles["children"] = [table.header.index(key) for key in nests]
    if not (naming_places := [*roles.get("id", ()), *roles.get("name", ())]):
        refuse_layout(table, "has nested records, but no field that is called id or name")
    if not columns:
        report_reading(table, Layout((), roles))

    ids = [next(filter(None, (cells[place] for place in naming_places)), "") for _, cells in table.rows]
    if "" in ids:
        raise HastcwError(f"{source}: record {ids.index('') + 1} has no {table.header[naming_places[0]]}. Fill it in.")
    if "id" not in roles and not all(" " not in id_ and any(map(str.isdigit, id_)) for id_ in ids):
        paths: list[NamePath] = []
        for id_, holder in zip(ids, holders, strict=True):
            paths.append((*(() if holder is None else paths[holder]), id_))
        graph_from_paths(paths)  # warns of names in several branches
        ids = list(map(path_ids(paths).__getitem__, paths))
    rows = [
        (number, [*cells, id_, "" if holder is None else ids[holder]])
        for (number, cells), id_, holder in zip(table.rows, ids, holders, strict=True)
    ]
    roles |= {"id": [len(table.header)], "parent": [len(table.header) + 1], "children": []}
    return graph_of(Table(source, [*table.header, "id", "holder"], rows, table.unit), Layout((), roles))
