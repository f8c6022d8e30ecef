"""Paths from the top, such as ("Fruit", "Apple", "Fuji"): what nested folders, YAML and level tables all state."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from hastcw.errors import HastcwError, listing, warn
from hastcw.graph.concept_graph import ConceptGraph

NamePath = tuple[str, ...]

LONGEST = 1000
SEPARATORS = (">", "→", "»", "::", "/", "\\", ";")


def path_separator(texts: Sequence[str]) -> str | None:
    """What separates the names, if at least half of these texts are paths."""
    texts = [text for text in texts if text and "://" not in text and "</" not in text]
    return next((mark for mark in SEPARATORS if texts and 2 * sum(mark in text for text in texts) >= len(texts)), None)


def split_path(text: str, separator: str) -> NamePath:
    """The names on a path.

    >>> split_path("Fruit -> Apple -> Fuji", ">"), split_path("./Fruit/Apple/", "/")
    (('Fruit', 'Apple', 'Fuji'), ('Fruit', 'Apple'))
    """
    if separator == ">":
        text = re.sub(r"[-=]+>", ">", text)
    names = text.split(f" {separator} " if separator == "/" and " / " in text else separator)
    return tuple(name for name in map(str.strip, names) if name not in ("", "."))


def check_length(path: Sequence[str]) -> None:
    if len(path) > LONGEST:
        raise HastcwError(
            f"The path {' > '.join(path[:3])} > ... has more levels than the limit of {LONGEST:,}. "
            "Give the tree as a table of `child,parent`, which has no such limit."
        )


def path_ids(paths: Iterable[Sequence[str]]) -> dict[NamePath, str]:
    """The id of each path and of each above it: its last name, or the whole path if that name is in several branches.

    >>> list(path_ids([("Plum", "healthy"), ("Pear", "healthy")]).values())
    ['Plum', 'Plum/healthy', 'Pear', 'Pear/healthy']
    """
    every: dict[NamePath, None] = {}
    for path in map(tuple, paths):
        check_length(path)
        known = next((depth for depth in range(len(path), 0, -1) if path[:depth] in every), 0)
        every |= {path[: depth + 1]: None for depth in range(known, len(path))}
    uses = Counter(path[-1] for path in every)
    ids, taken = {}, {name for name, count in uses.items() if count == 1}
    for path in every:
        id_ = path[-1]
        if uses[id_] > 1:
            id_ = "/".join(path)
            while id_ in taken:  # by a name with a slash of its own
                id_ = f"/{id_}"
            taken.add(id_)
        ids[path] = id_
    return ids


def graph_from_paths(paths: Iterable[Sequence[str]], details: Iterable[tuple[list[str], str]] = ()) -> ConceptGraph:
    """One concept for each path and for each above it. `details` has each path's synonyms and description."""
    graph, ends = ConceptGraph(), list(map(tuple, paths))
    ids = path_ids(ends)
    for path, id_ in ids.items():
        graph.add(id_, path[-1])
        if len(path) > 1:
            graph.link(id_, ids[path[:-1]])
    for path, (synonyms, description) in zip(ends, details, strict=False):
        if path:
            graph.add(ids[path], None, [word for word in synonyms if word != path[-1]], description)
    if repeated := {path[-1]: id_ for path, id_ in ids.items() if id_ != path[-1]}:
        warn(
            f"These names occur in several branches: {listing(map(repr, repeated), 5)}. Each place is a concept of "
            f"its own, whose id is its path, such as {next(iter(repeated.values()))!r}."
        )
    return graph
