"""Find concepts by what people call them."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

import networkx as nx

from hastcw.errors import listing
from hastcw.graph.concept_graph import OBO, Concept, iri_end, reachable, spellings, upwards

NEAR = 0.4
"""The least share of letter triples (Dice's coefficient) at which a name is worth suggesting."""
SYNONYM_WEIGHT = 0.8
"""A concept has many synonyms and one name, so a synonym is the more often alike by chance."""

_SEPARATORS = re.compile(r"[\s_\-‐–—.,:/\\'’()]+")
_SPACES_OUTSIDE_NUMBERS = re.compile(r"(?<!\d) | (?!\d)")


def words(text: str) -> str:
    """The text in lower case, with one space for each run of separators."""
    return _SEPARATORS.sub(" ", unicodedata.normalize("NFKC", text).casefold()).strip()


def fold(text: str) -> str:
    """What is left of a name without its case and separators. Those between digits count: 1.10 is not 110."""
    return _SPACES_OUTSIDE_NUMBERS.sub("", words(text))


class Names:
    """A tree's concepts by id, name and synonym. Each index is built when a label first needs it."""

    def __init__(self, concepts: Iterable[Concept], labels: Mapping[str, str], prefixes: Mapping[str, str]) -> None:
        self._concepts, self._labels, self._prefixes = {c.id: c for c in concepts}, labels, prefixes

    def find(self, label: str) -> list[str]:
        """The ids that a label may mean, by the first rule that gives any. Several make it ambiguous."""
        return self._by_id(label) or self._by_name(label) or self._by_path(label) or self._by_local_id(label)

    def near(self, label: str, most: int = 3) -> list[str]:
        """The ids of the concepts with a name or synonym most like the label, best first."""
        entries, holders = self._triples
        wanted = _triples(label)
        shared = Counter(entry for triple in wanted for entry in holders.get(triple, ()))
        ranked = sorted(
            (-likeness * weight, entry, id_)
            for entry, count in shared.items()
            for id_, size, weight in [entries[entry]]
            if (likeness := 2 * count / (len(wanted) + size)) >= NEAR
        )
        return list(dict.fromkeys(id_ for *_, id_ in ranked))[:most]

    def search(self, text: str) -> list[str]:
        """The ids that the text means, then those with all of its words in a name or synonym, the closest first."""
        wanted = words(text).split()
        hits = [
            concept
            for concept in self._concepts.values()
            if any(all(word in name for word in wanted) for name in map(words, (concept.name, *concept.synonyms)))
        ]
        hits.sort(key=lambda hit: (not set(wanted) <= set(words(hit.name).split()), len(hit.name)))
        return list(dict.fromkeys([*self.find(text), *(hit.id for hit in hits)]))

    def short_id(self, id_: str) -> str:
        """The id as a person would write it, such as `PO:0009001`. `find` takes it back."""
        if id_.startswith(OBO):
            short = id_.removeprefix(OBO).replace("_", ":", 1)
        else:
            prefixed = (f"{p}:{id_.removeprefix(iri)}" for p, iri in self._prefixes.items() if p and iri in id_)
            short = min(prefixed, key=len, default=id_)
        return short if self._by_id(short) == [id_] else id_

    def show(self, id_: str) -> str:
        """The name, and the id too if that says more."""
        name = self._concepts[id_].name
        return name if name == id_ else f"{name} ({self.short_id(id_)})"

    def fault(self, label: str) -> str:
        """Why a label means no single concept, with what it might have meant."""
        if found := self.find(label):
            return f"{label!r} is ambiguous: it may be {listing(map(self.show, found), 5)}"
        near = " or ".join(map(self.show, self.near(label, 2)))
        return f"{label!r} matches no concept" + (f"; did you mean {near}?" if near else "")

    def _by_id(self, label: str) -> list[str]:
        return [id_ for id_ in spellings(label, self._prefixes) if id_ in self._concepts][:1]

    def _by_name(self, label: str) -> list[str]:
        key = fold(label) or label
        named = self._names.get(key, [])
        return [id_ for id_ in named if self._concepts[id_].name == label] or named or self._synonyms.get(key, [])

    def _by_path(self, label: str) -> list[str]:
        """`Plum/healthy` is the concept called healthy that lies under one called Plum, however far."""
        *folders, last = label.split("/")
        if not folders or "://" in label:
            return []
        key = fold(last)
        found = list(dict.fromkeys([*self._names.get(key, []), *self._synonyms.get(key, [])]))
        above = {id_: reachable(self._upwards, self._upwards[id_]) for id_ in found}
        placed = False
        for folder in reversed(folders):
            if not (called := set(self._names.get(fold(folder)) or self._synonyms.get(fold(folder), []))):
                continue  # a level of the folders that the tree does without
            inside = [id_ for id_ in found if called & above[id_]]
            if not inside:
                break
            found = [id_ for id_ in inside if called.intersection(self._upwards[id_])] or inside
            placed = True
        return found if placed else []

    def _by_local_id(self, label: str) -> list[str]:
        """The end of an IRI, alone or after a prefix that the source does not state."""
        prefix, _, local = label.partition(":")
        unknown = local and prefix not in self._prefixes and " " not in label
        return self._ends.get(fold(label)) or (self._ends.get(fold(local), []) if unknown else [])

    @cached_property
    def _upwards(self) -> "nx.DiGraph[str]":
        return upwards({id_: concept.parents_in(self._concepts) for id_, concept in self._concepts.items()})

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        return _index((concept.name, concept.id) for concept in self._concepts.values())

    @cached_property
    def _synonyms(self) -> dict[str, list[str]]:
        return _index(
            [*((word, id_) for id_, c in self._concepts.items() for word in c.synonyms), *self._labels.items()]
        )

    @cached_property
    def _ends(self) -> dict[str, list[str]]:
        return _index((iri_end(id_), id_) for id_ in self._concepts)

    @cached_property
    def _triples(self) -> tuple[list[tuple[str, int, float]], dict[str, list[int]]]:
        """Each name's concept, number of letter triples and weight, and for each triple the names that hold it."""
        entries: list[tuple[str, int, float]] = []
        holders = defaultdict(list)
        for concept in self._concepts.values():
            for is_synonym, triples in enumerate(map(_triples, (concept.name, *concept.synonyms))):
                for triple in triples:
                    holders[triple].append(len(entries))
                entries.append((concept.id, len(triples), SYNONYM_WEIGHT if is_synonym else 1))
        return entries, holders


def _index(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    index: dict[str, list[str]] = {}
    for text, id_ in pairs:
        index.setdefault(fold(text) or text, []).append(id_)
    return {key: ids if len(ids) == 1 else list(dict.fromkeys(ids)) for key, ids in index.items()}


def _triples(text: str) -> set[str]:
    return {f"  {word} "[start : start + 3] for word in words(text).split() for start in range(len(word) + 1)}
