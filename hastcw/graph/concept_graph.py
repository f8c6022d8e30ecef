"""The concept graph: what every reader gives, before one parent is chosen for each concept."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import chain
from operator import or_

import networkx as nx

from hastcw.errors import listing, warn

OBO = "http://purl.obolibrary.org/obo/"


@dataclass(frozen=True, slots=True)
class Concept:
    """One concept. `parents` are all its direct parents in the source; `parent` is the one that it has in the tree."""

    id: str
    name: str
    parent: str | None = None
    parents: tuple[str, ...] = ()
    synonyms: tuple[str, ...] = ()
    description: str = ""

    def parents_in(self, ids: Container[str]) -> list[str]:
        """Those of its parents that are among the ids, the chosen one first. A root of the tree has none."""
        parents = () if self.parent is None else dict.fromkeys((self.parent, *self.parents))
        return [parent for parent in parents if parent in ids]


@dataclass(eq=False, repr=False)
class ConceptGraph:
    """Concepts and their is-a edges as a source states them: with several parents, cycles and obsolete terms.

    It holds plain dictionaries of ids and no object for a concept, as an ontology may have a million of them.
    """

    names: dict[str, str] = field(default_factory=dict)
    """Every declared concept, in order, with its name. That is empty until a source gives one."""
    parents: dict[str, list[str]] = field(default_factory=dict)
    synonyms: dict[str, tuple[str, ...]] = field(default_factory=dict)
    descriptions: dict[str, str] = field(default_factory=dict)
    retired: dict[str, list[str]] = field(default_factory=dict)
    """The obsolete concepts, which are left out whichever source states them, each with those that replace it."""
    prefixes: dict[str, str] = field(default_factory=dict)
    """The start of the IRI that each prefix, without its colon, stands for."""
    pins: dict[str, str] = field(default_factory=dict)
    """Which of its several parents a concept is put under, where that is already decided."""
    labels: dict[str, str] = field(default_factory=dict)
    """The concept of each class label, where a saved tree states it."""
    kept: set[str] = field(default_factory=set)
    """The concepts that a saved tree says to keep."""
    source_parents: dict[str, list[str]] = field(default_factory=dict)
    """The parents that a concept of a saved tree had before pruning, where they were others."""
    all_parents: bool | None = None
    """Whether every parent counts, where a saved tree says so."""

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

    def labels_by_concept(self) -> defaultdict[str, list[str]]:
        labels = defaultdict(list)
        for label, id_ in self.labels.items():
            labels[id_].append(label)
        return labels

    def renamed(self, new_ids: Mapping[str, str]) -> ConceptGraph:
        """A copy in which some concepts have other ids. Those that come to share an id are merged."""
        graph = ConceptGraph(all_parents=self.all_parents)
        graph._absorb(self, new_ids)
        return graph

    def tidied(self) -> ConceptGraph:
        """A copy with every concept declared and named, no retired concept, no repeated edge and no cycle."""
        parents = self._live_edges()
        names = {id_: name or iri_end(id_) for id_, name in self.names.items() if id_ not in self.retired}
        names |= {id_: iri_end(id_) for id_ in parents if id_ not in names}
        undeclared = sorted(set().union(*parents.values()) - names.keys())
        names |= {id_: iri_end(id_) for id_ in undeclared}
        if undeclared:
            warn(
                f"These parents are used but never declared, so they are named by their ids: "
                f"{listing(map(iri_end, undeclared), 5)}. To name them, add the source that declares them."
            )
        labels = {label: id_ for label, id_ in self.labels.items() if id_ in names}
        retired = {id_: self.successors(id_) for id_ in self.retired}
        return replace(self, names=names, parents=parents, labels=labels, retired=retired)._without_cycles()

    def successors(self, id_: str) -> list[str]:
        """The concepts that replace an obsolete one, through any others that are obsolete too."""
        line = [id_]
        for old in line:
            line += [new for new in self.retired.get(old, ()) if new not in line]
        return [new for new in line if new not in self.retired]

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
        self.retired |= {new(id_): list(map(new, ids)) for id_, ids in other.retired.items()}
        self.prefixes = other.prefixes | self.prefixes
        self.pins = {new(child): new(parent) for child, parent in other.pins.items()} | self.pins
        self.labels = {label: new(id_) for label, id_ in other.labels.items()} | self.labels
        self.kept.update(map(new, other.kept))
        self.source_parents |= {new(id_): list(map(new, ids)) for id_, ids in other.source_parents.items()}
        self.all_parents = other.all_parents or self.all_parents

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


def merged(graphs: Sequence[ConceptGraph]) -> ConceptGraph:
    """Merge by concept id; the first source to name a concept wins. A prefixed id and its IRI are one."""
    whole = graphs[0]
    if len(graphs) > 1:
        whole = ConceptGraph()
        for graph in graphs:
            whole._absorb(graph, {})
    ids = set(whole.names).union(whole.retired, *whole.parents.values(), *whole.retired.values())
    short = (id_ for id_ in ids if ":" in id_ and not id_.startswith(("http://", "https://")))
    full = {id_: iri for id_ in short for iri in spellings(id_, whole.prefixes) if iri != id_ and iri in ids}
    if full:
        whole = whole.renamed(full)
    for graph in graphs if whole.retired else ():
        _follow_replacements(whole, graph, full)
    return whole


def _follow_replacements(whole: ConceptGraph, source: ConceptGraph, full: Mapping[str, str]) -> None:
    """Where one source puts a concept under one that another source has made obsolete, put it under the successor."""
    orphans = []
    for child, parents in source.parents.items():
        for parent in parents:
            if full.get(parent, parent) in whole.retired and source.retired.keys().isdisjoint((child, parent)):
                if len(successors := whole.successors(full.get(parent, parent))) == 1:
                    whole.link(full.get(child, child), successors[0])
                else:
                    orphans.append(f"{iri_end(child)} under {iri_end(parent)}")
    if orphans:
        warn(f"These edges are left out, as the parent is obsolete and has no one successor: {listing(orphans, 5)}.")


def iri_end(iri: str) -> str:
    """What follows the last `#` or `/`. A name that is no IRI, such as AC/DC, stays whole."""
    if not re.fullmatch(r"[A-Za-z][\w+.-]*:(?:/.*|\S*)", iri):
        return iri
    return iri.rstrip("#/").rpartition("#")[2].rpartition("/")[2] or iri


def spellings(id_: str, prefixes: Mapping[str, str]) -> list[str]:
    """The full ids that an id may be short for, itself first."""
    prefix, colon, local = id_.partition(":")
    expanded = [prefixes.get(prefix, f"{prefix}:") + local, f"{OBO}{prefix}_{local}", f"{OBO}{prefix.upper()}_{local}"]
    return [id_, id_.strip("<> "), *(expanded if colon else [])]


def upwards(parents: Mapping[str, Sequence[str]], leaves: Iterable[str] | None = None) -> nx.DiGraph[str]:
    """The concepts for networkx, with an edge from each to each of its parents.

    Most of an ontology's concepts are leaves, and networkx is slow to take them. So name those that matter.
    """
    ids = parents if leaves is None else dict.fromkeys(chain(leaves, *parents.values()))
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(ids)
    graph.add_edges_from((id_, parent) for id_ in ids for parent in parents.get(id_, ()))
    return graph


def reachable(graph: nx.DiGraph[str], starts: Iterable[str]) -> set[str]:
    """The starts, and all that edges lead to from them."""
    return set(chain.from_iterable(nx.bfs_layers(graph, list(starts))))


def reached_from(graph: nx.DiGraph[str], starts: Iterable[str]) -> dict[str, int]:
    """For each concept, the starts from which edges lead to it or that it is: a set, in which bit i is start i."""
    reached = dict.fromkeys(graph, 0) | {id_: 1 << place for place, id_ in enumerate(starts)}
    for id_ in nx.topological_sort(graph):
        for other in graph[id_]:
            reached[other] |= reached[id_]
    return reached


class Ancestry:
    """Tells which of some concepts lie above others of them, in a graph whose edges run upwards."""

    def __init__(self, graph: nx.DiGraph[str]) -> None:
        self._place = {id_: place for place, id_ in enumerate(graph)}
        self._lines = reached_from(graph.reverse(copy=False), graph)

    def lowest(self, ids: Sequence[str]) -> list[str]:
        """Those that are no ancestor of another."""
        above = reduce(or_, (self._lines[id_] ^ 1 << self._place[id_] for id_ in ids), 0)
        return [id_ for id_ in ids if not above >> self._place[id_] & 1]


def cycles(parents: Mapping[str, Sequence[str]]) -> list[set[str]]:
    """Each group of concepts that are one another's ancestors."""
    graph = upwards(parents, leaves=())
    groups = () if nx.is_directed_acyclic_graph(graph) else nx.strongly_connected_components(graph)
    return sorted((g for g in groups if len(g) > 1 or graph.has_edge(min(g), min(g))), key=min)


def cycle_faults(parents: Mapping[str, Sequence[str]]) -> list[str]:
    """One line for each cycle, which follows it round from parent to child."""
    faults = []
    for group in cycles(parents):
        edges = nx.find_cycle(upwards({id_: [p for p in parents[id_] if p in group] for id_ in group}), min(group))
        steps = [edges[0][0], *(child for child, *_ in reversed(edges))]
        faults.append("a cycle: " + " > ".join(steps if len(steps) <= 12 else [*steps[:10], "...", steps[0]]))
    return faults
