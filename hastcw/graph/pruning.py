"""From a whole tree to the small one that a model is trained on."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

from hastcw.graph.concept_graph import reachable, upwards
from hastcw.graph.parents import rechosen
from hastcw.graph.tree import Concept, ConceptTree


def pruned(tree: ConceptTree, labels: Mapping[str, str], keep: Collection[str] = ()) -> ConceptTree:
    """The labelled and kept concepts, and those of their ancestors at which the tree forks.

    `labels` maps class labels to ids, and `keep` holds ids. Any other concept with a single child is dropped, as it
    would cover the same images as that child. Labels that share a concept become its children.
    """
    wanted = {*labels.values(), *keep}
    tree = rechosen(
        tree, reachable(upwards({id_: tree.all_parents(id_) for id_ in tree.ids}, wanted), wanted), {}, wanted
    )
    used = reachable(upwards({id_: tree.parents_of(id_) for id_ in tree.ids}), wanted)
    forks = Counter(tree[id_].parent for id_ in used)

    concepts = []
    nearest: dict[str | None, str | None] = {None: None}  # each concept's lowest remaining ancestor, or itself
    pending = list(reversed(tree.children(None)))
    while pending:  # depth first, so that a concept takes its dropped parent's place among the brothers
        concept = pending.pop()
        if concept.id in used:
            stays = concept.id in wanted or forks[concept.id] > 1
            nearest[concept.id] = concept.id if stays else nearest[concept.parent]
            concepts += [replace(concept, parent=nearest[concept.parent])] if stays else []
            pending += reversed(tree.children(concept.id))

    added = _split_shared(labels, {id_ for concept in concepts for id_ in (concept.id, *concept.parents)})
    return ConceptTree(
        [*concepts, *added],
        {**labels, **{concept.name: concept.id for concept in added}},
        choices=(choice for choice in tree.choices if choice.concept in used),
        prefixes=tree.prefixes,
    )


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
