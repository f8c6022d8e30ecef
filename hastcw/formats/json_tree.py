"""A hierarchy in JSON: a saved tree, records, rows, paths, or plain nesting."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from hastcw.errors import HastcwError, listing
from hastcw.formats.layout import OPTION
from hastcw.formats.nesting import read_nesting
from hastcw.formats.outline import read_paths
from hastcw.formats.records import read_records
from hastcw.formats.table_tree import read_rows
from hastcw.formats.text import clean_name, read_text, unfenced, well_formed
from hastcw.formats.yaml_nodes import Node
from hastcw.graph.concept_graph import Concept, ConceptGraph
from hastcw.graph.tree import ConceptTree


class _Number(str):
    """A number as it was written: 1.10 is not 1.1."""


def read_json_tree(path: Path, columns: Sequence[str] = ()) -> ConceptGraph | ConceptTree:
    text = well_formed(unfenced(read_text(path)))
    try:
        data = _parsed(path, text)
        if _is_saved(data):
            return ConceptTree.from_json(text, str(path))
        if graph := read_records(path, data, columns):
            return graph
        if isinstance(data, list) and data and all(_is_row(row) for row in data):
            return read_rows(path, [(n, [cell or "" for cell in row]) for n, row in enumerate(data, 1)], columns)
        if _is_row(data) and (graph := read_paths(path, list(enumerate(filter(None, data), 1)))):
            return graph
        if _is_flat(data):
            raise HastcwError(
                f"{path} holds no hierarchy, but at most a list of classes. Give a file that groups them."
            )
        return read_nesting(path, _node(path, data, top=True), columns)
    except RecursionError:
        raise HastcwError(f"{path} is nested too deeply. List the concepts, each with its parent.") from None


def _parsed(path: Path, text: str) -> Any:
    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            repeated = (repr(key) for key, count in Counter(key for key, _ in pairs).items() if count > 1)
            raise HastcwError(f"{path} repeats the key {listing(repeated)} within one object. Merge the two.")
        return found

    documents = text.split("\n") if path.suffix.lower() in (".jsonl", ".ndjson") else [text]
    options: Any = {"parse_int": _Number, "parse_float": _Number, "object_pairs_hook": mapping}
    values = []
    for skipped, document in enumerate(documents):
        try:
            values += [json.loads(document, **options)] if document.strip() else []
        except json.JSONDecodeError as fault:
            raise HastcwError(
                f"{path}, line {skipped + fault.lineno}: this is not valid JSON: {fault.msg}. "
                "Mend it there or, if it is truncated, download it again."
            ) from None
    return values[0] if len(values) == len(documents) == 1 else values


def _is_saved(data: Any) -> bool:
    concepts = data.get("concepts") if isinstance(data, dict) else None
    if not isinstance(concepts, list) or not concepts or not all(isinstance(concept, dict) for concept in concepts):
        return False
    keys = set().union(*concepts)
    return {"id", "name", "parent"} <= keys <= {field.name for field in fields(Concept)} and (
        type(concepts[0].get("id")) is str and ("parents" in keys or "labels" in data)
    )


def _is_row(value: Any) -> bool:
    return isinstance(value, list) and all(cell is None or isinstance(cell, str) for cell in value)


def _is_flat(data: Any) -> bool:
    """Whether this at most lists classes, or maps indices or ids to their names."""
    if not isinstance(data, dict):
        return _is_row(data) or not isinstance(data, list)
    texts = [value for value in data.values() if isinstance(value, str)]
    if len(texts) == len(data):
        return all(isinstance(text, _Number) for text in texts) or len({*data, *texts}) == 2 * len(data)
    return set(data) == set(map(str, range(len(data)))) and all(_is_row(v) and len(v) <= 2 for v in data.values())


def _node(path: Path, value: Any, top: bool = False) -> Node:
    """A key's number, such as a class's index, is no child. A key's text is a field, unless all keys have one."""
    if isinstance(value, list):
        return Node("list", 0, items=[_node(path, item) for item in value])
    if not isinstance(value, dict):
        return Node("text", 0, clean_name(value) if isinstance(value, str) else "", quoted=bool(value))
    scalars = [key for key, item in value.items() if isinstance(item, str) and item]
    texts = [key for key in scalars if top or not isinstance(value[key], _Number)]
    if texts and not (top and all(type(item) is str or item is None for item in value.values())):
        raise HastcwError(
            f"{path}: {texts[0]!r} holds {value[texts[0]][:40]!r}, which may be a field or a child. Put children in a "
            f"list, or say which fields to read, such as {OPTION} name=FIELD children=FIELD."
        )
    pairs = ((key, None if isinstance(item, _Number) else item) for key, item in value.items())
    return Node("mapping", 0, items=[_node(path, part) for pair in pairs for part in pair])
