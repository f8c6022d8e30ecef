"""From a graph to a tree: which parents of a concept count, and the one that it is drawn under."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, get_args

import networkx as nx

from hastcw.errors import HastcwError, refuse
from hastcw.graph.concept_graph import Ancestry, ConceptGraph, reachable, reached_from, upwards
from hastcw.graph.tree import Choice, Concept, ConceptTree

Parents = Literal["one", "all"]
MEETINGS = 4
"""How far up two parents are compared, in places at which a concept meets more labelled ones."""


def choose_parents(
    parents: Mapping[str, Sequence[str]], pins: Mapping[str, str], labelled: Collection[str] = ()
) -> dict[str, str]:
    """The parent that each concept with any is put under. The order of concepts and edges plays no part.

    A parent that is an ancestor of another parent is passed over, as the concept stays below it anyway. Of the rest,
    the one wins on whose line the concept meets other labelled concepts deepest down, and then the most of them;
    then the deepest; then the smallest id.
    """
    edges = {**parents, **{child: [parent] for child, parent in pins.items()}} if pins else parents
    chosen = {child: above[0] for child, above in edges.items() if above}
    if not (undecided := [child for child, above in edges.items() if len(above) > 1]):
        return chosen

    graph = upwards(edges, [*labelled, *undecided] if labelled else ())
    depth = {id_: level for level, ids in enumerate(nx.topological_generations(graph.reverse(False))) for id_ in ids}
    if not labelled:  # the deepest parent is no ancestor of another
        return chosen | {child: min(edges[child], key=lambda parent: (-depth[parent], parent)) for child in undecided}

    ancestry = Ancestry(graph)
    company = {id_: below.bit_count() for id_, below in reached_from(graph, labelled).items()}
    lines: dict[str, list[tuple[int, int]]] = {}  # upwards from each, the depth and company where more labels join

    def meetings(child: str, parent: str) -> list[tuple[int, int]]:
        return [meeting for meeting in lines[parent] if -meeting[1] > company[child]][:MEETINGS]

    for child in nx.topological_sort(graph.reverse(False)):
        lines[child] = [(-depth[child], -company[child])]
        if rivals := ancestry.lowest(edges.get(child, ())):
            chosen[child] = min(rivals, key=lambda parent: ([*meetings(child, parent), (1, 0)], -depth[parent], parent))
            lines[child] += meetings(child, chosen[child])
    return chosen


def whole_tree(source: ConceptGraph) -> ConceptTree:
    """Every concept of a graph. Unless the graph says otherwise, all parents count, but a pinned one counts alone."""
    graph = source.tidied()
    parents, all_parents = graph.parents, graph.all_parents
    pins = {child: parent for child, parent in graph.pins.items() if parent in parents.get(child, ())}
    if all_parents is None:
        all_parents = any(len(above) > 1 and child not in pins for child, above in parents.items())
        if all_parents:
            parents = parents | {child: [parent] for child, parent in pins.items()}

    def stated(id_: str) -> tuple[str, ...]:
        above = parents.get(id_, [])
        if id_ in graph.source_parents and not all_parents:  # the chosen one may stand in for a pruned parent
            chosen = above[0] if len(above) == 1 else pins.get(id_)
            above = list({*graph.source_parents[id_], *(parent for parent in above if parent != chosen)})
        return tuple(sorted(above))

    concepts = [
        Concept(id_, name, None, stated(id_), graph.synonyms.get(id_, ()), graph.descriptions.get(id_, ""))
        for id_, name in graph.names.items()
    ]
    extras: dict[str, Any] = {name: getattr(graph, name) for name in ("labels", "prefixes", "kept", "retired")}
    return ConceptTree(**_placed(concepts, parents, pins, ()), **extras, all_parents=all_parents)


def with_parents(tree: ConceptTree, parents: Parents | None) -> ConceptTree:
    """The tree in which one parent of each concept counts, or all. None leaves it as it was saved."""
    if parents not in (None, *get_args(Parents)):
        raise HastcwError(f"`parents` is 'one' or 'all', not {parents!r}.")
    if parents is None or (parents == "all") == tree.keeps_all_parents:
        return tree
    concepts = [replace(concept, parents=tuple(sorted(tree.all_parents(concept.id)))) for concept in tree]
    return tree.but(concepts=concepts, all_parents=parents == "all", combinations=())


def rechosen(
    tree: ConceptTree, ids: Collection[str], pins: Mapping[str, str], labelled: Collection[str] = ()
) -> ConceptTree:
    """Part of a tree, with the new pins, and with each choice that was made by default made again."""
    undecided = _undecided(tree)
    concepts = [concept for concept in tree if concept.id in ids]
    pins = {child: parent for child, parent in pins.items() if child in ids and parent in ids}
    parents = {c.id: c.parents_in(ids) for c in concepts}
    if tree.keeps_all_parents:
        parents |= {child: [parent] for child, parent in pins.items()}
        concepts = [replace(c, parents=tuple(sorted(parents[c.id]))) for c in concepts]
    settled = {c.id: c.parent for c in concepts if c.parent and c.parent in ids and c.id not in undecided} | dict(pins)
    labels = {label: id_ for label, id_ in tree.labels.items() if id_ in ids}
    return tree.but(**_placed(concepts, parents, settled, labelled), labels=labels, combinations=())


def narrowed(tree: ConceptTree, root: str | None, pin: Mapping[str, str] | Iterable[str] | None) -> ConceptTree:
    """The concepts at and below `root`, with each pinned one under its pin alone. These are given by id or name.

    Pins are a mapping from concept to parent, or texts such as `pear=pome fruit`.
    """
    faults, pins = [], {}
    texts = [pin] if isinstance(pin, str) else pin or ()
    for child, parent in pin.items() if isinstance(pin, Mapping) else (text.partition("=")[::2] for text in texts):
        if not parent:
            faults.append(f"pin: {child!r} has no parent; write CONCEPT=PARENT")
        elif len(found := tree.lookup.find(child)) != 1:
            faults.append(f"pin: {tree.lookup.fault(child)}")
        elif len(meant := set(tree.lookup.find(parent)).intersection(tree.all_parents(found[0]))) != 1:
            parents = " or ".join(map(tree.lookup.show, tree.all_parents(found[0]))) or "nothing, as it is at the top"
            faults.append(f"pin: {child!r} cannot go under {parent!r}; it can go under {parents}")
        else:
            pins[found[0]] = meant.pop()
    if root is not None and len(tree.lookup.find(root)) != 1:
        faults.append(f"root: {tree.lookup.fault(root)}")
    refuse("These options do not fit the tree", faults, "Find a concept with `hastcw tree SOURCE --search TEXT`.")
    if root is None:
        return rechosen(tree, set(tree.ids), pins) if pins else tree
    graph = upwards({id_: [pins[id_]] if id_ in pins else tree.all_parents(id_) for id_ in tree.ids})
    return rechosen(tree, reachable(graph.reverse(False), tree.lookup.find(root)), pins)


def as_graph(tree: ConceptTree) -> ConceptGraph:
    """The graph from which `whole_tree` makes this tree again."""
    graph = ConceptGraph(prefixes=dict(tree.prefixes), labels=dict(tree.labels), kept=set(tree.kept))
    graph.retired = {id_: list(successors) for id_, successors in tree.retired.items()}
    undecided = _undecided(tree)
    for concept in tree:
        graph.add(concept.id, concept.name, concept.synonyms, concept.description)
        if parents := tree.all_parents(concept.id):
            graph.parents[concept.id] = parents
        if concept.parents and set(concept.parents) != set(parents):
            graph.source_parents[concept.id] = list(concept.parents)
        if len(parents) > 1 and concept.id not in undecided:
            graph.pins[concept.id] = parents[0]
    if tree.keeps_all_parents or any(len(parents) > 1 for parents in graph.parents.values()):
        graph.all_parents = tree.keeps_all_parents
    return graph


def _undecided(tree: ConceptTree) -> set[str]:
    return {choice.concept for choice in tree.choices if choice.by == "default"}


def _placed(
    concepts: Sequence[Concept],
    parents: Mapping[str, Sequence[str]],
    pins: Mapping[str, str],
    labelled: Collection[str],
) -> dict[str, Any]:
    """The concepts under their chosen parents, and the choices made: two of a tree's arguments."""
    chosen, names = choose_parents(parents, pins, labelled), {c.id: c.name for c in concepts}
    choices = [
        Choice(
            child,
            chosen[child],
            tuple(sorted(parent for parent in above if parent != chosen[child])),
            {id_: names[id_] for id_ in (child, *above)},
            "pin" if child in pins else "labels" if labelled else "default",
        )
        for child, above in parents.items()
        if len(above) > 1
    ]
    placed = (Concept(c.id, c.name, chosen.get(c.id), c.parents, c.synonyms, c.description) for c in concepts)
    return {"concepts": placed, "choices": choices}
