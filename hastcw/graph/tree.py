"""The concept tree: what a model is trained on and scored against."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from operator import attrgetter
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal

from hastcw.errors import HastcwError, listing, refuse
from hastcw.graph.concept_graph import Concept, cycle_faults
from hastcw.graph.names import Names

if TYPE_CHECKING:
    import numpy as np
    import torch

    from hastcw.graph.membership import Membership
    from hastcw.graph.relations import Relations

MOST_LABELS_SHOWN = 10
JOINER = "|"
"""What stands between the labels of one sample, in a cell and in the id of a combination."""
NO_CONCEPT = "none of these"


@dataclass(frozen=True, slots=True)
class Choice:
    """Which of its parents a concept was put under. Pruning may since have dropped any of them from the tree."""

    concept: str
    """The concept's id. This and the parents' ids are keys of `names`."""
    chosen: str
    others: tuple[str, ...]
    names: Mapping[str, str]
    by: Literal["pin", "labels", "default"]
    """A choice by default is made again once there are labels to go by."""


class ConceptTree:
    """Concepts in breadth-first order along their chosen parents. A concept's *position* is its place in that order.

    `labels` maps each label of a data set to the id of its concept, and is empty until the tree meets one.
    Two trees are equal if all but their `choices`, `prefixes` and `retired` are.

    Args:
        kept: The ids of the concepts that the user asked to keep, which later pruning leaves in place.
        all_parents: Every parent counts, and the chosen one serves only to draw the tree and to name a path.
        combinations: The sets of concept ids, other than single ones, that samples are labelled with. Each is a class
            too, whose position comes after those of the concepts.
        coarse_labels: Like `labels`, but each means one of the classes under its concept, and is no class itself.
        retired: The source's obsolete ids, each with those that replace it.
    """

    # For trees that were pickled without them.
    keeps_all_parents = False
    kept: frozenset[str] = frozenset()
    combinations: tuple[tuple[str, ...], ...] = ()
    coarse_labels: Mapping[str, str] = MappingProxyType({})
    retired: Mapping[str, Sequence[str]] = MappingProxyType({})

    def __init__(
        self,
        concepts: Iterable[Concept],
        labels: Mapping[str, str] | None = None,
        *,
        choices: Iterable[Choice] = (),
        prefixes: Mapping[str, str] | None = None,
        kept: Iterable[str] = (),
        all_parents: bool = False,
        combinations: Iterable[Iterable[str]] = (),
        coarse_labels: Mapping[str, str] | None = None,
        retired: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        given = list(concepts)
        self._children: dict[str | None, list[Concept]] = {}
        for concept in given:
            self._children.setdefault(concept.parent, []).append(concept)
        unvisited = dict(self._children)
        ordered = list(unvisited.pop(None, ()))
        for concept in ordered:
            ordered.extend(unvisited.pop(concept.id, ()))
        self.concepts = tuple(ordered)
        self.ids = tuple(concept.id for concept in ordered)
        self.names = tuple(concept.name for concept in ordered)
        self.labels = dict(labels or {})
        self._labelled = set(self.labels.values())
        self.choices = tuple(choices)
        self.prefixes, self.retired = dict(prefixes or {}), dict(retired or {})
        self.keeps_all_parents, self.combinations = all_parents, tuple(map(tuple, combinations))
        self._position = {id_: position for position, id_ in enumerate(self.ids)}
        self.kept = frozenset(id_ for id_ in kept if id_ in self)
        self.coarse_labels = {label: id_ for label, id_ in (coarse_labels or {}).items() if id_ in self}
        is_whole = 0 < len(self._position) == len(given) and self._labelled <= self._position.keys()
        if not is_whole or (all_parents and (self.combinations or not self._parents_come_first())):
            refuse("These concepts do not form a tree", _faults(given, self.labels, all_parents, self.combinations))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle may hold the index of names in an earlier layout, so that is built again."""
        vars(self).update({key: value for key, value in state.items() if key != "lookup"})

    def __repr__(self) -> str:
        roots = listing((root.name for root in self.children(None)), 4)
        return f"<ConceptTree of {len(self):,} concepts and {len(self.classes):,} classes: {roots}>"

    def __eq__(self, other: object) -> bool:
        parts = attrgetter("concepts", "labels", "kept", "keeps_all_parents", "combinations", "coarse_labels")
        return isinstance(other, ConceptTree) and parts(self) == parts(other)

    def __hash__(self) -> int:
        return hash(self.ids)

    def __len__(self) -> int:
        return len(self.concepts)

    def __iter__(self) -> Iterator[Concept]:
        return iter(self.concepts)

    def __contains__(self, id_: object) -> bool:
        return id_ in self._position

    def __getitem__(self, id_: str) -> Concept:
        return self.concepts[self._position[id_]]

    def children(self, id_: str | None) -> tuple[Concept, ...]:
        """The children of a concept, or the roots if it is None."""
        return tuple(self._children.get(id_, ()))

    def lineage(self, id_: str) -> list[Concept]:
        """The concepts from the root down to this one."""
        line = [self[id_]]
        while (parent := line[-1].parent) is not None:
            line.append(self[parent])
        return line[::-1]

    def all_parents(self, id_: str) -> list[str]:
        """The ids of a concept's parent, then of its other parents in the source that are in the tree too.

        A root has none, though pruning may have made it one by dropping just the chosen parent.
        """
        return self[id_].parents_in(self._position)

    def parents_of(self, id_: str) -> list[str]:
        """The ids of the parents that count, the chosen one first."""
        parents = self.all_parents(id_)
        return parents if self.keeps_all_parents else parents[:1]

    def children_of(self, id_: str | None) -> list[str]:
        """The ids of the concepts for which this one counts as a parent, or of the roots if it is None."""
        return self._below.get(id_, [])

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """The ids of the concepts that carry images, in tree order: the labelled ones, or else the leaves."""
        return tuple(id_ for id_ in self.ids if (id_ in self._labelled if self.labels else id_ not in self._below))

    @cached_property
    def inner_classes(self) -> frozenset[str]:
        """The ids of the classes that have another class below them."""
        lines = (self.membership.concepts_of(self._position[id_])[:-1] for id_ in self.classes)
        return frozenset(self.ids[above] for line in lines for above in line).intersection(self.classes)

    @cached_property
    def axes(self) -> tuple[str, ...]:
        """The ids of the concepts that get a latent axis, breadth-first: all but those that cover every image."""
        skipped = 0
        if self.keeps_all_parents and () not in self.combinations:
            totals = self.membership.totals([self._position[id_] for id_ in self.classes]).tolist()
            skipped = next((at for at, total in enumerate(totals) if total < len(self.classes)), len(self))
        elif () not in self.combinations:
            below = self.children(None)
            while len(below) == 1:
                skipped += 1
                below = () if below[0].id in self.classes else self.children(below[0].id)
        return self.ids[skipped:]

    @cached_property
    def class_ids(self) -> tuple[str, ...]:
        """By position: the id of each concept, and then those of each combination, joined."""
        return (*self.ids, *map(JOINER.join, self.combinations))

    @cached_property
    def class_names(self) -> tuple[str, ...]:
        """By position, what to call each. A name that several concepts share is followed by the id."""
        counts = Counter(self.names)
        names = {c.id: c.name if counts[c.name] == 1 else self.lookup.show(c.id) for c in self}
        return (*names.values(), *(" + ".join(map(names.__getitem__, ids)) or NO_CONCEPT for ids in self.combinations))

    @cached_property
    def membership(self) -> Membership:
        """Which concepts each class falls under, by position."""
        from hastcw.graph.membership import Membership

        return Membership(self._parent_positions(), [[self._position[id_] for id_ in ids] for ids in self.combinations])

    @cached_property
    def relations(self) -> Relations[np.ndarray]:
        """Who is whose child, brother and cousin, by position."""
        from hastcw.graph.relations import Relations

        return Relations.of(self._parent_positions(), len(self.combinations))

    @cached_property
    def lookup(self) -> Names:
        """Finds concepts by id, name or synonym."""
        return Names(self.concepts, self.labels, self.prefixes, self.retired)

    def meanings(self, label: str) -> list[str]:
        """The ids that an id, a class label, a name or a synonym may mean. Several make it ambiguous."""
        # A label outranks the id of a concept without images: class Tomato may have been put below concept Tomato.
        return [self.labels[label]] if label in self.labels and label not in self._labelled else self.lookup.find(label)

    def concepts_in(self, label: str) -> tuple[str, ...] | None:
        """The ids that one sample's labels, joined by `|`, stand for. None if any of them means no single concept.

        They come in tree order, and without those that another of them implies.
        """
        found = [self.meanings(label)] if label else []
        if JOINER in label and not found[0]:
            found = [self.meanings(part.strip()) for part in label.split(JOINER) if part.strip()]
        if any(len(ids) != 1 for ids in found):
            return None
        given = {self._position[ids[0]] for ids in found}
        if len(given) > 1:
            given -= {above for position in given for above in self.membership.concepts_of(position)[:-1]}
        return tuple(self.ids[position] for position in sorted(given))

    def with_combinations(self, labels: Iterable[Any]) -> ConceptTree:
        """This tree, with a class for each new set of several labels, or of none, among these samples' labels."""
        texts = sorted(set(label_texts(labels)))
        self._refuse_lost_zeros(texts)
        met = map(self.concepts_in, texts)
        combinations = dict.fromkeys([*self.combinations, *(ids for ids in met if ids is not None and len(ids) != 1)])
        return self if len(combinations) == len(self.combinations) else self.but(combinations=combinations)

    def but(self, **changes: Any) -> ConceptTree:
        """A copy, for which some of the constructor's arguments are others."""
        names = "concepts", "labels", "choices", "prefixes", "kept", "combinations", "coarse_labels", "retired"
        same = {name: getattr(self, name) for name in names}
        same["all_parents"] = self.keeps_all_parents
        return ConceptTree(**same | changes)

    def positions(self, labels: Iterable[Any]) -> np.ndarray:
        """The position of each sample's class.

        A label is an id, a class label, a name or a synonym, in any case and with any separators. Several are given
        as a list or joined by `|`, to a tree that `with_combinations` has shown them to.
        """
        import numpy as np

        texts = label_texts(given := _listed(labels))
        self._refuse_lost_zeros({text for text, label in zip(texts, given, strict=True) if not isinstance(label, str)})
        found = {text: self.concepts_in(text) for text in set(texts)}
        if None in found.values():
            self._refuse_labels((row, text) for row, text in enumerate(texts) if found[text] is None)
        position = {text: self._class_position.get(ids) for text, ids in found.items()}
        if new := [repr(text) for text in position if position[text] is None]:
            raise HastcwError(
                f"These samples have several labels or none: {listing(sorted(new), 3)}. "
                "Make them classes first: tree = tree.with_combinations(labels)."
            )
        return np.array([position[text] for text in texts], dtype=np.int64)

    def index(self, labels: Iterable[Any]) -> torch.Tensor:
        """`positions` as a LongTensor, which is what the losses and the alignment take."""
        import torch

        return torch.from_numpy(self.positions(labels))

    def to_json(self) -> str:
        """The text of `tree.json`."""
        parts = {
            "concepts": [{"id": c.id, "name": c.name, "parent": c.parent, "parents": c.parents} for c in self],
            "all_parents": self.keeps_all_parents,
            "labels": self.labels,
            "coarse_labels": dict(self.coarse_labels),
            "keep": [id_ for id_ in self.ids if id_ in self.kept],
            "combinations": self.combinations,
            "synonyms": {c.id: c.synonyms for c in self if c.synonyms},
            "descriptions": {c.id: c.description for c in self if c.description},
        }
        return json.dumps({key: part for key, part in parts.items() if part}, ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str | bytes, source: str = "This") -> ConceptTree:
        """The tree that `to_json` wrote. Messages call the text by `source`."""
        from hastcw.graph.tree_json import parse_tree_json  # pydantic, which other formats are spared

        concepts, saved = parse_tree_json(text, source)
        refuse(f"{source} is not a tree", _faults(concepts, saved.labels, saved.all_parents, saved.combinations))
        others = saved.model_dump(include={"all_parents", "combinations", "coarse_labels"})
        return cls(concepts, saved.labels, kept=saved.keep, **others)

    @cached_property
    def _below(self) -> dict[str | None, list[str]]:
        below: dict[str | None, list[str]] = {}
        for id_ in self.ids:
            for parent in tuple(self.parents_of(id_)) or (None,):
                below.setdefault(parent, []).append(id_)
        return below

    @cached_property
    def _class_position(self) -> dict[tuple[str, ...] | None, int]:
        return {ids: position for position, ids in enumerate([*zip(self.ids), *self.combinations])}

    def _parents_come_first(self) -> bool:
        """Then there is no cycle, and a large ontology is spared the search for one."""
        position = self._position
        return all(position.get(parent, -1) < position[c.id] for c in self.concepts for parent in c.parents)

    def _parent_positions(self) -> list[list[int]]:
        return [[self._position[parent] for parent in self.parents_of(id_)] for id_ in self.ids]

    def _refuse_lost_zeros(self, labels: Collection[str]) -> None:
        doubtful = {} if self.labels else self.lookup.lost_zeros(labels)
        faults = [self.lookup.fault(label, ids) for label, ids in doubtful.items()]
        refuse("These labels mean no single concept", faults[:MOST_LABELS_SHOWN], "Give names, or codes as text.")

    def _refuse_labels(self, strays: Iterable[tuple[int, str]]) -> None:
        rows = defaultdict(list)
        for row, label in strays:
            rows[label].append(row)
        faults = [
            f"{'rows' if places[1:] else 'row'} {listing(places, 5)}: {self.lookup.fault(label)}"
            for label, places in list(rows.items())[:MOST_LABELS_SHOWN]
        ]
        if len(rows) > len(faults):
            faults.append(f"and {len(rows) - len(faults):,} more labels")
        numbers = all(label.lstrip("-").replace(".", "", 1).isdigit() for label in rows)
        remedy = "These look like class numbers. Give names instead" if numbers else "Give concept ids or names"
        examples = listing((repr(self[id_].name) for id_ in self.classes[:3]), 3)
        refuse("These labels are not in the tree", faults, f"{remedy}, such as {examples}. Rows count from 0.")


def label_texts(labels: Iterable[Any]) -> list[str]:
    """One text for each sample, from labels of any kind. Several for one sample are joined.

    >>> label_texts([b"rust", 7, ["rust", "miner"], []])
    ['rust', '7', 'rust|miner', '']
    """
    return [_text(label) for label in _listed(labels)]


def _listed(labels: Any) -> list[Any]:
    if isinstance(labels, str):
        raise HastcwError(f"Give a list of labels, such as [{labels!r}], not a single text.")
    return list(labels.tolist() if hasattr(labels, "tolist") else labels)


def _text(label: Any) -> str:
    if hasattr(label, "tolist"):
        label = label.tolist()
    if isinstance(label, set | frozenset):
        label = sorted(label, key=str)
    if isinstance(label, list | tuple):
        return JOINER.join(map(_text, label))
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label)


def check_is_tree(tree: object) -> None:
    """`train` takes a path too, so people give one elsewhere."""
    if not isinstance(tree, ConceptTree):
        raise HastcwError(
            f"The tree must be a ConceptTree, not a {type(tree).__name__}. Read it with hastcw.load_tree."
        )


def _faults(
    concepts: list[Concept], labels: Mapping[str, str], all_parents: bool, combinations: Iterable[Iterable[str]]
) -> list[str]:
    counts = Counter(concept.id for concept in concepts)
    parents: dict[str, list[str]] = defaultdict(list)
    for concept in concepts:
        parents[concept.id] += [] if concept.parent is None else [concept.parent]
        parents[concept.id] += concept.parents_in(counts)[1:] if all_parents else []
    faults = [] if concepts else ["there are none"]
    faults += [f"the id {id_!r} is used {count} times" for id_, count in counts.items() if count > 1]
    faults += [f"{id_!r} has the unknown parent {p!r}" for id_ in parents for p in parents[id_] if p not in counts]
    faults += cycle_faults(parents)
    faults += [f"a combination holds the unknown concept {id_!r}" for id_ in chain(*combinations) if id_ not in counts]
    faults += [
        f"the label {key!r} is on the unknown concept {id_!r}" for key, id_ in labels.items() if id_ not in counts
    ]
    return faults
