"""YAML as plain nodes, within limits. No scalar is interpreted, and no tag is acted on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import yaml

from hastcw.errors import HastcwError
from hastcw.formats.text import read_text, unfenced

MOST_NESTING = 200
MOST_ALIAS_CHARACTERS = 200_000
"""What aliases may add to a file, beyond its own length."""


@dataclass(slots=True)
class Node:
    kind: Literal["text", "list", "mapping"]
    line: int
    text: str = ""
    quoted: bool = False
    items: list[Node] = field(default_factory=list)
    """A mapping's keys and values alternate."""
    size: int = 1
    """This and `height` count aliases as if they were written out."""
    height: int = 0

    @property
    def is_empty(self) -> bool:
        """Whether, as a mapping's value, it says that there is none."""
        return self.kind == "text" and not self.quoted and self.text in ("", "~", "null")

    def pairs(self) -> Iterator[tuple[Node, Node]]:
        return zip(self.items[::2], self.items[1::2], strict=True)

    def plain(self) -> Any:
        """As dictionaries, lists, texts and None."""
        if self.kind == "mapping":
            return {key.text: value.plain() for key, value in self.pairs()}
        return [item.plain() for item in self.items] if self.kind == "list" else None if self.is_empty else self.text


def read_nodes(path: Path) -> list[Node]:
    """The file's documents, but for the empty ones."""
    text = unfenced(read_text(path))
    try:
        documents = _compose(path, yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)), len(text))
    except yaml.MarkedYAMLError as fault:
        line = fault.problem_mark.line if fault.problem_mark else 0
        if "nesting depth" in str(fault.problem):  # libyaml scans ahead, and so meets its own limit first
            _check_nesting(path, line + 1, MOST_NESTING + 1)
        tabbed = any("\t" in shown for shown in text.split("\n")[line : line + 1])
        remedy = "Indent with spaces, not tabs" if tabbed else "Check the indentation, colons, brackets and quotes"
        raise HastcwError(f"{path}, line {line + 1}: this is not valid YAML: {fault.problem}. {remedy}.") from None
    except yaml.YAMLError as fault:
        raise HastcwError(f"{path} is not YAML text: {str(fault).splitlines()[0]}. Save it as UTF-8.") from None
    return [document for document in documents if not document.is_empty]


def _compose(path: Path, events: Iterator[Any], length: int) -> list[Node]:
    """PyYAML's own composer recurses without limit, and its C twin crashes on deep nesting."""
    file = Node("list", 0)
    unfinished: list[tuple[Node, str | None]] = [(file, None)]
    anchored: dict[str | None, Node] = {}
    repeated = 0
    for event in events:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.CollectionStartEvent):
            kind: Literal["list", "mapping"] = "mapping" if isinstance(event, yaml.MappingStartEvent) else "list"
            _check_nesting(path, line, len(unfinished))
            unfinished.append((Node(kind, line, height=1), event.anchor))
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            node, anchor = unfinished.pop()
        elif isinstance(event, yaml.ScalarEvent):
            node = Node(
                "text", line, event.value.rstrip("\0").strip(), quoted=bool(event.style), size=len(event.value) + 1
            )
            anchor = event.anchor
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchored:
                raise HastcwError(
                    f"{path}, line {line}: the alias *{event.anchor} refers to itself or to nothing. "
                    "If it is a name, put it in quotes."
                )
            node, anchor = anchored[event.anchor], None
            repeated += node.size
            if repeated > length + MOST_ALIAS_CHARACTERS:
                raise HastcwError(
                    f"{path}, line {line}: its aliases repeat more than the limit of {MOST_ALIAS_CHARACTERS:,} "
                    "characters beyond the file's own length. Write it out without them."
                )
            _check_nesting(path, line, len(unfinished) - 1 + node.height)
        else:
            continue
        anchored[anchor] = node
        holder = unfinished[-1][0]
        holder.items.append(node)
        holder.size += node.size
        holder.height = max(holder.height, node.height + 1)
    return file.items


def _check_nesting(path: Path, line: int, depth: int) -> None:
    if depth > MOST_NESTING:
        raise HastcwError(
            f"{path}, line {line}: this is nested deeper than the limit of {MOST_NESTING} levels. "
            "List the concepts with `parent:` in the long form, or as a CSV edge list."
        )
