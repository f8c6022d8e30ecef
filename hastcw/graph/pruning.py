"""From a whole tree to the small one that a model is trained on."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import reduce
from operator import or_

import networkx as nx

from hastcw.graph.concept_graph import reachable, upwards
from hastcw.graph.parents import rechosen
from hastcw.graph.tree import Concept, ConceptTree


def pruned(tree: ConceptTree, labels: Mapping[str, str], keep: Collection[str] = ()) -> ConceptTree:
    """The labelled and kept concepts, and those of their ancestors at which the tree forks.

    `labels` maps class labels to ids, and `keep` holds ids, which join those that the tree keeps already. Any other
    concept is dropped if it would cover the same images as one of its children. Labels that share a concept become
    its children.
    """
    kept = tree.kept.union(keep)
    wanted = kept.union(labels.values())
    above = reachable(upwards({id_: tree.all_parents(id_) for id_ in tree.ids}, wanted), wanted)
    tree = rechosen(tree, above, {}, wanted)
    graph = upwards({id_: tree.parents_of(id_) for id_ in tree.ids})

    covers = dict.fromkeys(graph, 0) | {id_: 1 << place for place, id_ in enumerate(wanted)}  # sets, as bits
    staying = set()
    for id_ in (upwards_order := list(nx.topological_sort(graph))):
        below = [covers[child] for child in graph.predecessors(id_)]
        covers[id_] = reduce(or_, below, covers[id_])
        if covers[id_] and covers[id_] not in below:
            staying.add(id_)

    parents = _bridged(graph, reversed(upwards_order), staying)
    depth_first, pending = [], list(reversed(tree.children(None)))
    while pending:  # so that a concept takes its dropped parent's place among the brothers
        depth_first.append(concept := pending.pop())
        pending += reversed(tree.children(concept.id))
    concepts = [
        replace(c, parent=next(iter(own), None), parents=tuple(sorted(own)) if tree.keeps_all_parents else c.parents)
        for c in depth_first
        if (own := parents.get(c.id)) is not None
    ]
    concepts.sort(key=lambda c: covers[c.id].bit_count() < len(wanted))  # those that need no axis come first

    added = _split_shared(labels, {id_ for concept in concepts for id_ in (concept.id, *concept.parents)})
    return tree.but(
        concepts=[*concepts, *added],
        labels={**labels, **{concept.name: concept.id for concept in added}},
        choices=(choice for choice in tree.choices if covers[choice.concept]),
        kept=kept,
    )


def _bridged(graph: "nx.DiGraph[str]", downwards: Iterable[str], staying: set[str]) -> dict[str, list[str]]:
    """For each concept that stays, its parents that stay, and the lowest that stay above each of the others."""
    parents: dict[str, list[str]] = {}
    for id_ in downwards:
        stated = graph[id_]
        found = list(
            dict.fromkeys(p for parent in stated for p in ([parent] if parent in staying else parents[parent]))
        )
        bridges = len(found) > 1 and not staying.issuperset(stated)
        implied = reachable(graph, {p for parent in found for p in graph[parent]}) if bridges else set()
        parents[id_] = [parent for parent in found if parent in stated or parent not in implied]
    return {id_: parents[id_] for id_ in staying}


def _split_shared(labels: Mapping[str, str], taken: set[str]) -> list[Concept]:
    """A new child for each label that shares its concept, so that two classes are never merged."""
    sharing = defaultdict(list)
    for label, id_ in labels.items():
        sharing[id_].append(label)
    added = []
    for parent, shared in sharing.items():
        for label in sorted(shared) if len(shared) > 1 else ():
            id_ = label
            while id_ in taken:
                id_ = f"{parent}/{id_}"
            taken.add(id_)
            added.append(Concept(id_, label, parent, (parent,)))
    return added
