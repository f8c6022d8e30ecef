"""A tree in YAML: plain nesting, records, or the long form with ids, synonyms and descriptions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from hastcw.errors import HastcwError, listing, refuse
from hastcw.formats.nesting import read_nesting
from hastcw.formats.records import read_records
from hastcw.formats.yaml_nodes import Node, read_nodes
from hastcw.graph.concept_graph import ConceptGraph, cycle_faults

SINGLE_FIELDS = ("id", "name", "description", "parent", "keep")
LIST_FIELDS = ("synonyms", "parents", "labels", "source_parents")
DEEPEST_PLAIN = 30


def read_yaml_tree(path: Path, columns: Sequence[str] = ()) -> ConceptGraph:
    documents = read_nodes(path)
    if not documents or any(document.kind == "text" for document in documents):
        raise HastcwError(f"{path} holds no tree. Write one as nested names, such as `Fruit: [Apple, Pear]`.")
    top = Node("list", 1, items=documents)
    parts = {key.text.lower(): value for key, value in documents[0].pairs()} if documents[0].kind == "mapping" else {}
    if len(documents) > 1 or not _is_long_form(parts):
        data = (documents[0] if len(documents) == 1 else top).plain()
        return read_records(path, data, columns) or read_nesting(path, top, columns)
    graph = _LongForm(path).graph(parts["concepts"])
    if "all_parents" in parts:
        graph.all_parents = _is_true(parts["all_parents"].text)
    return graph


def yaml_text(graph: ConceptGraph) -> str:
    """Plain nesting if that says everything, or else the long form as a flat list. Parents must precede children."""
    children: dict[str | None, list[str]] = defaultdict(list)
    depth: dict[str | None, int] = {None: 0}
    for id_ in graph.names:
        children[parent := graph.parents.get(id_, [None])[0]].append(id_)
        depth[id_] = depth[parent] + 1

    def nesting(id_: str | None) -> Any:
        below = children[id_]
        return {child: nesting(child) for child in below} if any(map(children.get, below)) else tuple(below) or None

    bare = all(a == b for a, b in [*graph.names.items(), *graph.labels.items()])
    bare &= not graph.labels or graph.labels.keys() == graph.names.keys() - children.keys()
    several = any(above[1:] for above in [*graph.parents.values(), *graph.source_parents.values()])
    more = graph.synonyms or graph.descriptions or graph.kept or graph.all_parents or several
    if bare and not more and max(depth.values()) <= DEEPEST_PLAIN:
        content = nesting(None)
    else:
        content = {} if graph.all_parents is None else {"all_parents": graph.all_parents}
        content["concepts"] = list(_entries(graph))
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=False, width=120)


def _is_long_form(parts: dict[str, Node]) -> bool:
    """Whether `concepts:` holds a list of entries with ids or names. Otherwise that is a concept like any."""
    if parts.keys() - {"all_parents"} != {"concepts"} or parts["concepts"].kind != "list":
        return False
    mappings = [entry for entry in parts["concepts"].items if entry.kind == "mapping"]
    return any(field.text.lower() in ("id", "name") for entry in mappings for field, _ in entry.pairs())


def _is_true(text: str) -> bool:
    return text.lower() in ("true", "yes")


class _LongForm:
    """Each entry is a name or a mapping of fields. It is nested in its parent's `children`, or names its parents.

    A bare name among `children` is another entry's id, or the name of one with no parent, or else a new leaf.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._graph = ConceptGraph()
        self._lines: dict[str, int] = {}
        self._bare_children: list[tuple[Node, str]] = []
        self._faults: list[str] = []

    def graph(self, entries: Node) -> ConceptGraph:
        for entry in entries.items:
            self._read(entry, None)
        declared = {self._graph.names[id_]: id_ for id_ in self._lines if not self._graph.parents[id_]}
        declared |= {id_: id_ for id_ in self._lines}
        for child, holder in self._bare_children:
            if child.text in declared:
                self._graph.parents[declared[child.text]].append(holder)
                if child.text not in self._lines:
                    self._graph.names.pop(child.text, None)
            else:
                self._read(child, holder)
        faults = [*self._faults, *cycle_faults(self._graph.parents)]
        fields = listing([*SINGLE_FIELDS, *LIST_FIELDS, "children"])
        refuse(
            f"{self._path} is not a tree", faults, f"A concept has a name or an id of its own, and any of: {fields}."
        )
        return self._graph

    def _read(self, entry: Node, holder: str | None) -> None:
        fields = {"name": entry} if entry.kind == "text" else dict(self._fields(entry))
        single = {key: fields[key].text if key in fields else "" for key in SINGLE_FIELDS}
        several = {key: [item.text for item in _items(fields.get(key)) if item.text] for key in LIST_FIELDS}
        id_ = single["id"] or single["name"]
        if not id_:
            self._faults.append(f"line {entry.line}: this concept has no name or id")
        elif id_ in self._lines:
            self._faults.append(f"line {entry.line}: the id {id_!r} is repeated from line {self._lines[id_]}")
        self._lines.setdefault(id_, entry.line)

        graph = self._graph
        graph.add(id_, single["name"], several["synonyms"], single["description"])
        graph.parents[id_] = [parent for parent in (single["parent"], holder, *several["parents"]) if parent]
        graph.labels |= dict.fromkeys(several["labels"], id_)
        if several["source_parents"]:
            graph.source_parents[id_] = several["source_parents"]
        if _is_true(single["keep"]):
            graph.kept.add(id_)
        if single["parent"] and several["parents"]:
            graph.pins[id_] = single["parent"]
        for child in _items(fields.get("children")):
            if child.kind == "text":
                graph.add(child.text)  # so that it keeps its place among its siblings
                self._bare_children.append((child, id_))
            else:
                self._read(child, id_)

    def _fields(self, entry: Node) -> Iterator[tuple[str, Node]]:
        seen = set()
        for key, value in entry.pairs() if entry.kind == "mapping" else ():
            field = key.text.lower()
            if field in seen:
                self._faults.append(f"line {key.line}: {key.text!r} is repeated")
            elif field not in (*SINGLE_FIELDS, *LIST_FIELDS, "children"):
                self._faults.append(f"line {key.line}: {key.text!r} is not a field")
            elif field in SINGLE_FIELDS and value.kind != "text":
                self._faults.append(f"line {key.line}: {key.text!r} takes one text")
            elif field in LIST_FIELDS and any(item.kind != "text" for item in _items(value)):
                self._faults.append(f"line {key.line}: {key.text!r} takes a list of texts")
            elif field in ("id", "name") or not value.is_empty:
                yield field, value
            seen.add(field)


def _items(node: Node | None) -> list[Node]:
    """A single item may stand for a list of it."""
    return [] if node is None else node.items if node.kind == "list" else [node]


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    """Writes as a person would: `Mango:` for a leaf, and tuples on one line."""


_Dumper.add_representer(type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", ""))
_Dumper.add_representer(tuple, lambda dumper, items: dumper.represent_sequence("tag:yaml.org,2002:seq", items, True))


def _entries(graph: ConceptGraph) -> Iterator[dict[str, Any]]:
    labels = graph.labels_by_concept()
    for id_, name in graph.names.items():
        parents = graph.parents.get(id_, [])
        entry = {
            "id": id_ != name and id_,
            "name": name,
            "parent": parents[0] if len(parents) == 1 else graph.pins.get(id_),
            "parents": len(parents) > 1 and tuple(sorted(parents)),
            "source_parents": tuple(graph.source_parents.get(id_, ())),
            "keep": id_ in graph.kept,
            "synonyms": graph.synonyms.get(id_),
            "labels": tuple(labels[id_]),
            "description": graph.descriptions.get(id_),
        }
        yield {field: value for field, value in entry.items() if value}
