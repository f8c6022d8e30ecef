"""A hierarchy in plain lines: an indented or numbered outline, or a path such as `A > B > C` on each."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from hastcw.errors import HastcwError, warn
from hastcw.formats.paths import NamePath, check_length, graph_from_paths, path_separator, split_path
from hastcw.formats.table import Table
from hastcw.formats.table_tree import read_table_tree
from hastcw.graph.concept_graph import ConceptGraph
from hastcw.terminal import printable, say

Line = tuple[int, str]

_INDENT = re.compile(r"(?:[\s•◦▪·–—│├└─┬]|\*+(?=\s)|-(?!\d)|[+|`](?=[-\s]))*")
_HEADING = re.compile(r"(#+)\s+(.*)")
_NUMBERING = re.compile(r"(\d+(?:\.\d+)*)[.)]?\s+(.*)")
_ITEM_NUMBER = re.compile(r"(?:\d+(?:\.\d+)*[.)]|\d+(?:\.\d+)+)\s+")
_ID_AND_PATH = re.compile(r"(\S*\d\S*|\S+://\S+)\s+[-–—:]\s+(.*)")


def numbered_lines(text: str) -> list[Line]:
    """The lines that hold a letter or a digit."""
    return [(number, line.rstrip()) for number, line in enumerate(text.split("\n"), 1) if re.search(r"[^\W_]", line)]


def read_paths(source: Path, lines: Sequence[Line]) -> ConceptGraph | None:
    """None if the lines are no paths. An id before a path, as in `7 - A > B`, becomes a synonym."""
    lines = [(number, line.strip()) for number, line in lines if not line.lstrip().startswith("#")]
    prefixed = [match for _, line in lines if (match := _ID_AND_PATH.fullmatch(line))]
    ids, texts = [""] * len(lines), [line for _, line in lines]
    if len(prefixed) == len(lines):
        ids, texts = [match[1] for match in prefixed], [match[2] for match in prefixed]
    if not (mark := path_separator(texts)) or any("\t" in text for text in texts):
        return None
    if mark == ";" or (mark == "/" and sum("," in text for text in texts) > len(texts) / 2):
        return None  # a table
    paths = [split_path(text, mark) for text in texts]
    if max(map(len, paths)) == 2 and {path[0] for path in paths if path[1:]} & {end for p in paths for end in p[1:]}:
        edges = [(number, list(path)) for (number, _), path in zip(lines, paths, strict=True)]
        return read_table_tree(Table.headerless(source, edges))
    say(printable(f"Reading {source} as paths from the top, such as {texts[-1]!r}"))
    return graph_from_paths(paths, [([id_] if id_ else [], "") for id_ in ids])


def read_outline(source: Path, lines: Sequence[Line]) -> ConceptGraph | None:
    """None if the lines are no outline. Depth is shown by spaces, dashes, bullets, headings or numbers such as 1.2."""
    items = _items(source, lines)
    depths = [depth for _, depth, _ in items]
    steps_down = sum(a < b for a, b in pairwise(depths))
    if not steps_down or depths[0] > min(depths) or depths.count(depths[0]) > 0.9 * len(depths):
        return None
    if any("\t" in name for *_, name in items):
        return None  # a table with empty first cells
    if prose := [number for number, _, name in items if name.endswith(".") and name.count(" ") > 6]:
        warn(f"{source}, line {prose[0]}: this looks like a sentence, but is read as a concept.")

    gaps = [after[0] - before[0] > 1 for before, after in pairwise(items)]
    if depths[0] >= max(0, depths[1]) and gaps[0] and not any(gaps[1:]):
        warn(f"{source}, line {items[0][0]}: {items.pop(0)[2]!r} is taken for a title, and left out.")

    paths: list[NamePath] = []
    above: list[tuple[int, str]] = []
    for number, depth, name in items:
        closed = None
        while above and above[-1][0] >= depth:
            closed, _ = above.pop()
        if closed not in (None, depth) and above and above[-1][0] >= 0:
            raise HastcwError(
                f"{source}, line {number}: {name!r} is indented like no line above it. Line it up with its siblings."
            )
        above.append((depth, name))
        paths.append(tuple(name for _, name in above))
        check_length(paths[-1])
    say(printable(f"Reading {source} as an outline"))
    return graph_from_paths(paths)


def _items(source: Path, lines: Sequence[Line]) -> list[tuple[int, int, str]]:
    """Each line's number, depth and name. Markdown's headings have depths below zero."""
    hashes = [line.startswith("#") for _, line in lines]
    opening = hashes.index(False) if False in hashes else len(hashes)
    bulleted = any(line.startswith(("- ", "* ")) for _, line in lines[opening : opening + 1])
    has_headings = source.suffix.lower() == ".md" or bulleted or any(line.startswith("## ") for _, line in lines)
    items = []
    for number, line in lines:
        if heading := has_headings and _HEADING.fullmatch(line):
            items.append((number, len(heading[1]) - 100, heading[2].strip("#* ")))
        elif not line.lstrip().startswith("#"):
            name = line[_INDENT.match(line).end() :]  # type: ignore[union-attr]
            items.append((number, len(line.removesuffix(name).expandtabs(4)), name.rstrip(":/").strip("*")))

    numbered = [match for *_, name in items if (match := _NUMBERING.fullmatch(name))]
    if len(numbered) == len(items) and len({depth for _, depth, _ in items}) == 1:
        sections = {match[1] for match in numbered}
        if all(section.rpartition(".")[0] in sections for section in sections if "." in section):
            return [(item[0], match[1].count("."), match[2]) for item, match in zip(items, numbered, strict=True)]
    dotted = len(numbered) == len(items) and any("." in match[1] for match in numbered)
    for place, (number, depth, name) in enumerate(items):
        if (dotted or _ITEM_NUMBER.match(name)) and (match := _NUMBERING.fullmatch(name)):
            items[place] = number, depth, match[2]
    return items
