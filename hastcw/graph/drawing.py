"""A tree as text for a terminal, of a readable length however large the tree is."""

from collections import Counter
from collections.abc import Sequence

import networkx as nx

from hastcw.errors import listing
from hastcw.graph.concept_graph import upwards
from hastcw.graph.names import fold
from hastcw.graph.tree import Concept, ConceptTree
from hastcw.terminal import printable

WHOLE = 200
"""A tree of up to this many concepts is drawn whole."""
DEEPEST = 1000
"""No more levels are drawn, whatever is asked for."""
MOST_LINES = 60
MOST_BROTHERS = 12
MOST_LEVELS = 25
MOST_LISTED = 20


def draw(tree: ConceptTree, depth: int | None = None) -> str:
    """Every concept down to `depth`. With no depth, a large tree gets the tops of its largest branches.

    Where all parents count, a concept is drawn under the chosen one, and an arrow under each other points there.

    >>> print(draw(ConceptTree([Concept("a", "Apple"), Concept("f", "Fuji", "a"), Concept("g", "Gala", "a")])))
    Apple
    ├── Fuji
    └── Gala
    """
    below = Counter[str | None]()
    for concept in reversed(tree.concepts):
        below[concept.parent] += 1 + below[concept.id]
        below.update(tree.parents_of(concept.id)[1:])
    shown = _outline(tree, below) if depth is None and len(tree) > WHOLE else _levels(tree, depth or len(tree))
    labels = {id_: label for label, id_ in tree.labels.items()}
    namesakes = Counter(tree.names)

    def caption(concept: Concept) -> str:
        text = tree.lookup.show(concept.id) if namesakes[concept.name] > 1 else concept.name
        label = labels.get(concept.id)
        if label is not None and (fold(label) != fold(concept.name) or below[concept.id]):
            text += f"  [{label}]"
        return text + (f"  (+{below[concept.id]:,})" if below[concept.id] and concept.id not in shown else "")

    def pointer(concept: Concept) -> str:
        return " → ".join([concept.name, *(tree[parent].name for parent in tree.parents_of(concept.id)[:1])])

    def rows(parent: str | None, indent: str) -> list[tuple[str, str, str | None]]:
        """Each child's line, the indent below it and its id, last first."""
        texts: list[tuple[str, str | None]] = [
            (caption(child), child.id) if child.parent == parent else (pointer(child), None)
            for child in shown.get(parent, ())
        ]
        if texts and (left_out := len(tree.children_of(parent)) - len(texts)):
            texts.append((f"... and {left_out:,} more", None))
        if parent is None:
            return [(text, "", id_) for text, id_ in reversed(texts)]
        last = [(f"{indent}└── {text}", f"{indent}    ", id_) for text, id_ in texts[-1:]]
        return last + [(f"{indent}├── {text}", f"{indent}│   ", id_) for text, id_ in reversed(texts[:-1])]

    lines, pending = [], rows(None, "")
    while pending:
        line, indent, id_ = pending.pop()
        lines.append(line)
        pending += [] if id_ is None else rows(id_, indent)
    return _printable(lines)


def summary(tree: ConceptTree) -> str:
    """The tree's size in one line."""
    inner = upwards({id_: tree.parents_of(id_) for id_ in tree.ids}, leaves=())
    levels, roots = 1 + len(list(nx.topological_generations(inner))), len(tree.children(None))
    classes = "classes" if tree.labels else "leaves"
    return f"concepts: {len(tree):,}, {classes}: {len(tree.classes):,}, roots: {roots:,}, levels: {levels:,}"


def draw_choices(tree: ConceptTree) -> str:
    """The parent that each concept with several was put under: all such for a small tree, or else a few."""
    if tree.keeps_all_parents:
        count = sum(len(tree.parents_of(id_)) > 1 for id_ in tree.ids)
        advice = "All of them count. Keep just one with --pin CONCEPT=PARENT, or with --parents one."
        return f"Concepts with several parents: {count:,}. {advice}" if count else ""
    most = len(tree.choices) if len(tree) <= WHOLE else 5
    lines = [f"Concepts with several parents: {len(tree.choices):,}. Choose another with --pin CONCEPT=PARENT."]
    for choice in sorted(tree.choices, key=lambda choice: choice.by != "pin")[:most]:
        names, pinned = choice.names, " (pinned)" if choice.by == "pin" else ""
        others = listing((names[other] for other in choice.others), 4)
        lines.append(f"  {names[choice.concept]}: under {names[choice.chosen]}{pinned}; also a kind of {others}")
    if len(tree.choices) > most:
        lines.append(f"  ... and {len(tree.choices) - most:,} more")
    return _printable(lines) if tree.choices else ""


def draw_places(tree: ConceptTree, ids: Sequence[str]) -> str:
    """Each concept with its id, its nearest ancestors and its other parents."""
    lines = []
    for id_ in ids[:MOST_LISTED]:
        above = [concept.name for concept in tree.lineage(id_)[:-1]]
        others = [tree[parent].name for parent in tree.all_parents(id_)[1:]]
        lines.append(tree.lookup.show(id_))
        lines += [f"    under {' > '.join(above if len(above) <= 4 else ['...', *above[-3:]])}"] if above else []
        lines += [f"    also a kind of {listing(others, 4)}"] if others else []
    rest = [f"... and {len(ids) - MOST_LISTED:,} more: search for more words, or give --root"]
    return _printable(lines + rest if len(ids) > MOST_LISTED else lines)


def _levels(tree: ConceptTree, depth: int) -> dict[str | None, Sequence[Concept]]:
    """The children to draw under each concept: all of them, down to a depth."""
    shown: dict[str | None, Sequence[Concept]] = {}
    level: list[str | None] = [None]
    for _ in range(min(depth, len(tree), DEEPEST)):
        shown |= {id_: [tree[child] for child in tree.children_of(id_)] for id_ in level}
        level = [child.id for id_ in level for child in tree.children(id_)]
    return shown


def _outline(tree: ConceptTree, below: Counter[str | None]) -> dict[str | None, Sequence[Concept]]:
    """Open the largest closed branch, again and again, until the lines are used up."""
    shown: dict[str | None, Sequence[Concept]] = {}
    closed: dict[str | None, int] = {None: 0}
    while closed and sum(map(len, shown.values())) < MOST_LINES:
        id_ = max(closed, key=below.__getitem__)
        level = closed.pop(id_) + 1
        children = map(tree.__getitem__, tree.children_of(id_))
        shown[id_] = sorted(children, key=lambda child: (child.parent != id_, -below[child.id]))[:MOST_BROTHERS]
        closed |= {c.id: level for c in shown[id_] if c.parent == id_ and below[c.id] and level < MOST_LEVELS}
    return shown


def _printable(lines: Sequence[str]) -> str:
    return "\n".join(map(printable, lines))
