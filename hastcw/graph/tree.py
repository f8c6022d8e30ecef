"""The concept tree: what a model is trained on and scored against."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from pydantic.dataclasses import dataclass

from hastcw.errors import refuse
from hastcw.graph.relations import TOP, Relations

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True, slots=True)
class Concept:
    """One concept. `parents` are all its direct parents in the source; `parent` is the one that it has in the tree."""

    id: str
    name: str
    parent: str | None = None
    parents: tuple[str, ...] = ()
    synonyms: tuple[str, ...] = ()
    description: str = ""


class ConceptTree:
    """Concepts with one parent each, in breadth-first order. A concept's *position* is its place in that order.

    `labels` maps each class of an image set to the id of its concept, and is empty until the tree meets one.
    """

    def __init__(self, concepts: Iterable[Concept], labels: Mapping[str, str] | None = None) -> None:
        self._children: dict[str | None, list[Concept]] = defaultdict(list)
        for concept in concepts:
            self._children[concept.parent].append(concept)
        ordered = list(self._children[None])
        for concept in ordered:
            ordered.extend(self._children.get(concept.id, ()))
        self.concepts = tuple(ordered)
        self.ids = tuple(concept.id for concept in ordered)
        self.names = tuple(concept.name for concept in ordered)
        self.labels = dict(labels or {})
        self._position = {id_: position for position, id_ in enumerate(self.ids)}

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

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """The ids of the concepts that carry images, in tree order: the labelled ones, or else the leaves."""
        labelled = set(self.labels.values())
        return tuple(id_ for id_ in self.ids if (id_ in labelled if labelled else id_ not in self._children))

    @cached_property
    def axes(self) -> tuple[str, ...]:
        """The ids of the concepts that get a latent axis, breadth-first: all but those that cover every image."""
        skipped, below = 0, self.children(None)
        while len(below) == 1:
            skipped += 1
            below = () if below[0].id in self.classes else self.children(below[0].id)
        return self.ids[skipped:]

    @cached_property
    def relations(self) -> Relations[np.ndarray]:
        return Relations.from_parents([TOP if c.parent is None else self._position[c.parent] for c in self])

    def positions(self, labels: Iterable[str]) -> np.ndarray:
        """The position of each label's concept. A label is an id, a class label or a name."""
        known = {name: position for position, name in enumerate(self.names)}
        known |= {label: self._position[id_] for label, id_ in self.labels.items()} | self._position
        labels = [str(label) for label in labels]
        refuse("These labels are not in the tree", sorted(set(labels) - known.keys()))
        return np.array([known[label] for label in labels], dtype=np.int64)

    def index(self, labels: Iterable[str]) -> torch.Tensor:
        """`positions` as a LongTensor, which is what the losses and the alignment take."""
        import torch

        return torch.from_numpy(self.positions(labels))

    def to_json(self) -> str:
        """The text of `tree.json`."""
        rows = [{"id": c.id, "name": c.name, "parent": c.parent, "parents": c.parents} for c in self]
        return json.dumps({"concepts": rows} | ({"labels": self.labels} if self.labels else {}), ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str) -> ConceptTree:
        saved = json.loads(text)
        return cls([Concept(**row) for row in saved["concepts"]], saved.get("labels"))
