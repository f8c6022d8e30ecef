"""Plain nesting in YAML or JSON: each key or list item is a concept, and a key's value holds its children."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from hastcw.errors import listing, refuse, warn
from hastcw.formats.layout import Layout, refuse_layout
from hastcw.formats.paths import NamePath, graph_from_paths
from hastcw.formats.table import Table
from hastcw.formats.table_tree import read_table_tree
from hastcw.formats.yaml_nodes import Node
from hastcw.graph.concept_graph import ConceptGraph, cycle_faults


def read_nesting(path: Path, top: Node, columns: Sequence[str] = ()) -> ConceptGraph:
    """One flat mapping may instead hold edges, either way up. It is then read as a table of `key` and `value`."""
    nesting = _Nesting(path)
    paths = nesting.paths(top)
    pairs = [names for names in paths if len(names) == 2]
    keys, values = {key for key, _ in pairs}, {value for _, value in pairs}
    if pairs and all(len(names) <= 2 for names in paths):
        childless = [names[0] for names in paths if names[0] not in keys]
        rows = [*pairs, *((key, key if nesting.has_lists else "") for key in childless)]  # either row states no edge
        table = Table(path, ["key", "value"], [(n, list(row)) for n, row in enumerate(rows, 1)], "entry")
        if columns or (not nesting.has_lists and (keys & values or len(values) < len(keys))):
            return read_table_tree(table, columns)
        if keys & values:  # so the lists hold children, whose own lists come further down, if there is a single top
            layout = Layout((), {"id": [1], "parent": [0]})
            if len(keys - values) > 1:
                doubt = f"has {min(keys & values)!r} as a key and in a list"
                refuse_layout(table, f"{doubt}. Lists may hold parents (id=key parent=value), or children", layout)
            return read_table_tree(table, layout=layout)
    if joined := sorted({names[0] for names in paths} & {names[-1] for names in paths if len(names) > 1}):
        warn(
            f"{path}: {listing(map(repr, joined), 5)} is both at the top and below another concept, and is read as "
            "two. If it is one, nest its children there, or name each concept's `parent` in the long form."
        )
    return graph_from_paths(paths)


class _Nesting:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[NamePath, int] = {}
        self._faults: list[str] = []
        self.has_lists = False
        """Whether the value of any key is a list or a mapping."""

    def paths(self, top: Node) -> list[NamePath]:
        self._read(top, ())
        parents: dict[str, list[str]] = defaultdict(list)
        for names in self._lines:
            parents[names[-1]] += names[-2:-1]
        faults = [*self._faults, *cycle_faults(parents), *([] if self._lines else ["it has no concepts"])]
        remedy = "Name each concept once under its parent, and never under itself."
        refuse(f"{self._path} is not a tree", list(dict.fromkeys(faults)), remedy)
        return list(self._lines)

    def _read(self, node: Node, above: NamePath) -> None:
        if node.kind == "text":
            if node.text:
                self._add(node, above)
        elif node.kind == "list":
            for item in node.items:
                self._read(item, above)
        else:
            for key, value in node.pairs():
                merges = key.text == "<<" and not key.quoted
                names = above if merges else self._add(key, above)
                if "," in value.text and not value.quoted:
                    self._faults.append(f"line {value.line}: put {value.text!r} in square brackets, or in quotes")
                self.has_lists |= value.kind != "text"
                if not value.is_empty:
                    self._read(value, names)

    def _add(self, name: Node, above: NamePath) -> NamePath:
        names = (*above, name.text)
        place = f"line {name.line}" if name.line else f"under {' > '.join(above) or 'the top'}"  # JSON has no lines
        if not name.text:
            self._faults.append(f"{place}: a key must be a name")
        elif names in self._lines:
            earlier = f" from line {self._lines[names]}" if name.line else ""
            self._faults.append(f"{place}: {name.text!r} is repeated{earlier}")
        self._lines.setdefault(names, name.line)
        return names
