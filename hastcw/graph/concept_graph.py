"""The concept graph: what every reader gives, before one parent is chosen for each concept."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from hastcw.errors import listing, warn


class ConceptGraph:
    """Concepts and their is-a edges as a source states them: with several parents, cycles and obsolete terms.

    It holds plain dictionaries of ids and no object for a concept, as an ontology may have a million of them.
    """

    def __init__(self) -> None:
        self.names: dict[str, str] = {}
        """Every declared concept, in order, with its name. That is empty until a source gives one."""
        self.parents: dict[str, list[str]] = {}
        self.synonyms: dict[str, tuple[str, ...]] = {}
        self.descriptions: dict[str, str] = {}
        self.retired: set[str] = set()
        self.prefixes: dict[str, str] = {}
        """The start of the IRI that each prefix, without its colon, stands for."""
        self.pins: dict[str, str] = {}
        """The parent that a concept has in the tree, where that is already decided."""
        self.labels: dict[str, str] = {}
        """The concept of each class label, where a saved tree states it."""

    def __len__(self) -> int:
        """The number of concepts, declared or not, without the retired ones."""
        return len(set(self.names).union(*self._live_edges().values(), self._live_edges()) - self.retired)

    def add(self, id: str, name: str | None = None, synonyms: Iterable[str] = (), description: str = "") -> None:
        """Declare a concept. A later call adds synonyms, and a name or description if there is none yet."""
        if not self.names.get(id):
            self.names[id] = name or ""
        if synonyms:
            self.synonyms[id] = tuple(dict.fromkeys([*self.synonyms.get(id, ()), *synonyms]))
        if description:
            self.descriptions.setdefault(id, description)

    def link(self, child: str, parent: str) -> None:
        """Say that `child` is a kind of `parent`. Neither need be declared."""
        if child != parent:
            self.parents.setdefault(child, []).append(parent)

    def retire(self, id: str) -> None:
        """Leave out a deprecated concept and its edges, whichever source states them."""
        self.retired.add(id)

    def update(self, other: ConceptGraph) -> None:
        """Merge another graph into this one, by concept id. Where they disagree, this one wins."""
        self._absorb(other, {})

    def renamed(self, new_ids: Mapping[str, str]) -> ConceptGraph:
        """A copy in which some concepts have other ids. Those that come to share an id are merged."""
        graph = ConceptGraph()
        graph._absorb(self, new_ids)
        return graph

    def tidied(self) -> ConceptGraph:
        """A copy with every concept declared and named, no retired concept, no repeated edge and no cycle."""
        graph = ConceptGraph()
        graph.parents = self._live_edges()
        graph.names = {id_: name or iri_end(id_) for id_, name in self.names.items() if id_ not in self.retired}
        graph.names |= {id_: iri_end(id_) for id_ in graph.parents if id_ not in graph.names}
        undeclared = sorted({p for parents in graph.parents.values() for p in parents if p not in graph.names})
        graph.names |= {id_: iri_end(id_) for id_ in undeclared}
        graph.synonyms = {id_: words for id_, words in self.synonyms.items() if id_ in graph.names}
        graph.descriptions, graph.prefixes, graph.pins = dict(self.descriptions), dict(self.prefixes), dict(self.pins)
        graph.labels = {label: id_ for label, id_ in self.labels.items() if id_ in graph.names}
        if undeclared:
            warn(
                f"These parents are used but never declared, so they are named by their ids: "
                f"{listing(map(iri_end, undeclared), 5)}. To name them, add the source that declares them."
            )
        return graph._without_cycles()

    def _live_edges(self) -> dict[str, list[str]]:
        retired = self.retired
        return {
            child: live
            for child, parents in self.parents.items()
            if child not in retired and (live := [p for p in dict.fromkeys(parents) if p not in retired])
        }

    def _absorb(self, other: ConceptGraph, new_ids: Mapping[str, str]) -> None:
        def new(id_: str) -> str:
            return new_ids.get(id_, id_)

        for id_, name in other.names.items():
            self.add(new(id_), name, other.synonyms.get(id_, ()), other.descriptions.get(id_, ""))
        for child, parents in other.parents.items():
            for parent in parents:
                self.link(new(child), new(parent))
        self.retired.update(map(new, other.retired))
        self.prefixes = other.prefixes | self.prefixes
        self.pins = {new(child): new(parent) for child, parent in other.pins.items()} | self.pins
        self.labels = {label: new(id_) for label, id_ in other.labels.items()} | self.labels

    def _without_cycles(self) -> ConceptGraph:
        """Classes that are each other's subclasses are equivalent, so each cycle becomes its smallest id."""
        groups = cycles(self.parents)
        if not groups:
            return self
        shown = (" = ".join(self.names[id_] for id_ in sorted(group)[:8]) for group in groups)
        warn(f"These concepts form a cycle, so each group is merged into its first: {listing(shown, 5)}")
        new_ids = {id_: smallest for group in groups for smallest in [min(group)] for id_ in group}
        graph = self.renamed(new_ids)
        for group in groups:
            smallest, *others = sorted(group)
            graph.names[smallest] = self.names[smallest]
            graph.add(smallest, synonyms=[word for id_ in others for word in (self.names[id_], id_, iri_end(id_))])
        graph.parents = graph._live_edges()
        return graph


def iri_end(iri: str) -> str:
    """What follows the last `#` or `/`. A name that is no IRI, such as AC/DC, stays whole."""
    if not re.fullmatch(r"[A-Za-z][\w+.-]*:(?:/.*|\S*)", iri):
        return iri
    return iri.rstrip("#/").rpartition("#")[2].rpartition("/")[2] or iri


def reachable(starts: Iterable[str], step: Callable[[str], Iterable[str]]) -> Iterator[str]:
    """The starts and all that steps lead to from them, each once, nearest first."""
    queue = list(dict.fromkeys(starts))
    seen = set(queue)
    for id_ in queue:
        yield id_
        for further in step(id_):
            if further not in seen:
                seen.add(further)
                queue.append(further)


def downwards(parents: Mapping[str, Sequence[str]]) -> list[str]:
    """The ends of the edges, each after all of its parents. Those in or below a cycle are left out."""
    children = defaultdict(list)
    for child, above in parents.items():
        for parent in above:
            children[parent].append(child)
    waiting = {child: len(above) for child, above in parents.items()}
    order = [id_ for id_ in children if not waiting.get(id_)]
    for id_ in order:
        for child in children.get(id_, ()):
            waiting[child] -= 1
            if not waiting[child]:
                order.append(child)
    return order


def cycles(parents: Mapping[str, Sequence[str]]) -> list[set[str]]:
    """Each group of concepts that are one another's ancestors."""
    tangled = {child for child, above in parents.items() if above}.difference(downwards(parents))
    if not tangled:
        return []
    import networkx as nx  # a quarter of a second, which a file without cycles is spared

    graph = nx.DiGraph((child, parent) for child in tangled for parent in parents[child])
    groups = nx.strongly_connected_components(graph)
    return sorted((g for g in groups if len(g) > 1 or graph.has_edge(min(g), min(g))), key=min)


def cycle_faults(parents: Mapping[str, Sequence[str]]) -> list[str]:
    """One line for each cycle, which follows it round from parent to child."""
    faults = []
    for group in cycles(parents):
        seen, id_ = dict[str, None](), min(group)
        while id_ not in seen:
            seen[id_] = None
            id_ = next(parent for parent in parents[id_] if parent in group)
        steps = [id_, *reversed(list(seen)[list(seen).index(id_) :])]
        faults.append("a cycle: " + " > ".join(steps if len(steps) <= 12 else [*steps[:10], "...", id_]))
    return faults
