"""From a whole tree to the small one that a model is trained on."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

import networkx as nx

from hastcw.graph.concept_graph import Ancestry, reachable, reached_from, upwards
from hastcw.graph.parents import rechosen
from hastcw.graph.tree import JOINER, Concept, ConceptTree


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

    covers = reached_from(graph, wanted)
    staying = {id_ for id_ in graph if covers[id_] and all(covers[id_] != covers[child] for child in graph.pred[id_])}
    parents = _bridged(graph, staying)
    depth_first, pending = [], list(reversed(tree.children(None)))
    while pending:  # so that a concept takes its dropped parent's place among the brothers
        depth_first.append(concept := pending.pop())
        pending += reversed(tree.children(concept.id))
    concepts = []
    for concept in (concept for concept in depth_first if concept.id in staying):
        stated = tuple(sorted(parents[concept.id])) if tree.keeps_all_parents else concept.parents
        concepts.append(replace(concept, parent=next(iter(parents[concept.id]), None), parents=stated))
    concepts.sort(key=lambda c: covers[c.id].bit_count() < len(wanted))  # those that need no axis come first

    added = _split_shared(labels, {id_ for concept in concepts for id_ in (concept.id, *concept.parents)})
    return tree.but(
        concepts=[*concepts, *added],
        labels={**labels, **{concept.name: concept.id for concept in added}},
        choices=(choice for choice in tree.choices if covers[choice.concept]),
        kept=kept,
        coarse_labels={},
    )


def pruned_with_coarse_labels(tree: ConceptTree, labels: Mapping[str, str], keep: Collection[str] = ()) -> ConceptTree:
    """`pruned`, where a label on a concept above another label's makes no class."""
    inner = pruned(tree, {id_: id_ for id_ in labels.values()}, keep).inner_classes
    exact = pruned(tree, {label: id_ for label, id_ in labels.items() if id_ not in inner}, inner.union(keep))
    coarse = {label: id_ for label, id_ in labels.items() if id_ in inner}
    return exact.but(kept=tree.kept.union(keep), coarse_labels=coarse)


def with_leaves_as_classes(tree: ConceptTree) -> ConceptTree:
    """Each leaf that has no label gets one: its name if that is its own, or else its id."""
    names, labelled = Counter([*tree.names, *tree.labels]), {*tree.labels.values(), *tree.coarse_labels.values()}
    leaves = (concept for concept in tree if concept.id not in labelled and not tree.children_of(concept.id))
    added = {
        c.name if names[c.name] == 1 and c.name not in tree and JOINER not in c.name else c.id: c.id for c in leaves
    }
    return tree.but(labels=added | tree.labels) if added else tree


def _bridged(graph: "nx.DiGraph[str]", staying: set[str]) -> dict[str, list[str]]:
    """For each concept that stays, its parents that stay, and the lowest that stay above each of the others."""
    ancestry = Ancestry(graph)
    parents: dict[str, list[str]] = {}
    for id_ in nx.topological_sort(graph.reverse(False)):
        found = list(dict.fromkeys(p for near in graph[id_] for p in ([near] if near in staying else parents[near])))
        needed = {*ancestry.lowest(found), *(graph[id_] if id_ in staying else ())}
        parents[id_] = [parent for parent in found if parent in needed]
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
