"""Find concepts by what people call them."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

import networkx as nx

from hastcw.errors import listing
from hastcw.graph.concept_graph import OBO, Concept, iri_end, reachable, spellings, upwards

if TYPE_CHECKING:
    from hastcw.graph.guessing import Guesser

_MINUS = re.compile(
    r"""[-‐–—] (?: (?<=[^\s_-].) (?=[\s_/,;)+]|$)                     # after a word: CD4- T cell, p53+/-
                 | (?<![^\s_(].) (?=\.?\d|$)                          # before a number: -20
                 | (?<=[^\W_].) (?=[a-z][a-z\d+-]{0,40}[-+](?![^\W_]))  # between markers: CD4-CD8+
               )""",
    re.VERBOSE,
)
_SEPARATORS = re.compile(r"(?:[\s\0\u200b\u2060\ufeff_\-‐–—.,:/\\()]|['’](?!'*$))+")
_SPACES_OUTSIDE_NUMBERS = re.compile(r"(?<!\d) | (?!\d)")
_NUMBER = re.compile(r"0*([1-9]\d*|0)(?:\.0*|(\.\d*[1-9])0*)?")


def words(text: str) -> str:
    """The text in lower case, with one space for each run of separators. A minus sign or a last prime is none.

    >>> words("Granny-Smith"), words("CD4-_T_cell")
    ('granny smith', 'cd4− t cell')
    """
    text = _MINUS.sub("−", unicodedata.normalize("NFKC", text).casefold())
    return _SEPARATORS.sub(" ", text).strip()


def as_number(text: str) -> str:
    """What is left of a code once it has been stored as a number.

    >>> [as_number(text) for text in ("012", "12.0", "1.10", "0", "A01")]
    ['12', '12', '1.1', '0', 'A01']
    """
    number = _NUMBER.fullmatch(text)
    return number[1] + (number[2] or "") if number else text


def fold(text: str) -> str:
    """What is left of a name without its case and separators. Those between digits count: 1.10 is not 110."""
    return _SPACES_OUTSIDE_NUMBERS.sub("", words(text))


class Names:
    """A tree's concepts by id, name and synonym. Each index is built when a label first needs it."""

    def __init__(
        self,
        concepts: Iterable[Concept],
        labels: Mapping[str, str],
        prefixes: Mapping[str, str],
        retired: Mapping[str, Sequence[str]],
    ) -> None:
        self._concepts = {concept.id: concept for concept in concepts}
        self._labels, self._prefixes, self._retired = labels, prefixes, retired

    def find(self, label: str) -> list[str]:
        """The ids that a label may mean, by the first rule that gives any. Several make it ambiguous."""
        found = self._by_id(label) or self._by_name(label) or self._by_path(label) or self._by_local_id(label)
        return found or [id_ for id_ in self._successors(label) or () if id_ in self._concepts]

    def lost_zeros(self, labels: Collection[str]) -> dict[str, list[str]]:
        """The labels that may stand for several codes, as 11 does for 011 and 11, each with those concepts.

        There are none if any label still has a zero that a number would have lost.
        """
        numbers = [label for label in labels if _NUMBER.fullmatch(label)]
        if any(label.removesuffix(".0") != as_number(label) for label in numbers):
            return {}
        return {label: ids for label in numbers if label not in self._labels and (ids := self._same_number(label))}

    def near(self, label: str, most: int = 3) -> dict[str, float]:
        """The ids of the concepts with a name or synonym most like the label, best first, and how well each fits."""
        padded = self._numbers.get(as_number(label), {}).values() if _NUMBER.fullmatch(label) else ()
        certain = dict.fromkeys(padded, math.inf)
        return dict(islice((certain | self._guesser.fits(words(label)) | certain).items(), most))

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
        if self._same_number(id_):
            return f"<{id_}>"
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

    def fault(self, label: str, found: Sequence[str] = ()) -> str:
        """Why a label means no single concept, with what it might have meant. `found` is that, if it is known."""
        if found := found or self.find(label):
            cause = ", as a number loses its zeros" if self._same_number(label) else ""
            return f"{label!r} is ambiguous{cause}: it may be {listing(map(self.show, found), 5)}"
        if self._successors(label) is not None:
            return f"{label!r} is obsolete, and nothing in the tree replaces it"
        near = " or ".join(map(self.show, self.near(label, 2)))
        return f"{label!r} matches no concept" + (f"; did you mean {near}?" if near else "")

    def _successors(self, label: str) -> Sequence[str] | None:
        """What replaces the obsolete concept with this id. None if there is no such concept."""
        ids = [*spellings(label, self._prefixes), OBO + label]
        return next((self._retired[id_] for id_ in ids if id_ in self._retired), None)

    def _same_number(self, code: str) -> list[str]:
        """The concepts whose codes are the same number as this one, if there are several."""
        codes = self._numbers.get(as_number(code), {}) if _NUMBER.fullmatch(code) else {}
        return list(codes.values()) if len(set(codes.values())) > 1 else []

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
    def _numbers(self) -> dict[str, dict[str, str]]:
        """For each number, the ids, names and synonyms that spell it, each with its concept."""
        numbers: dict[str, dict[str, str]] = {}
        for id_, concept in self._concepts.items():
            for code in filter(_NUMBER.fullmatch, (id_, concept.name, *concept.synonyms)):
                numbers.setdefault(as_number(code), {}).setdefault(code, id_)
        return numbers

    @cached_property
    def _guesser(self) -> "Guesser":
        from hastcw.graph.guessing import Guesser

        concepts = self._concepts.values()
        return Guesser((words(text), c.id, text is c.name) for c in concepts for text in (c.name, *c.synonyms))


def _index(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    index: dict[str, list[str]] = {}
    for text, id_ in pairs:
        index.setdefault(fold(text) or text, []).append(id_)
    return {key: ids if len(ids) == 1 else list(dict.fromkeys(ids)) for key, ids in index.items()}
