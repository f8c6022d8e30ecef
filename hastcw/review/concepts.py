"""The concepts that a reviewer may choose: the run's, those of its ontology that it lacks, and their own new classes.

The page knows a concept by its label, as `hastcw update` reads it. So a new class needs no record but the decisions
that use it, and goes when they are undone.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any

from hastcw.errors import HastcwError
from hastcw.graph.names import fold
from hastcw.graph.tree import JOINER, NO_CONCEPT, ConceptTree
from hastcw.model.typed_labels import UNDER, LabelReader
from hastcw.runs.run import Run
from hastcw.runs.update import ontology_of

LONGEST_NAME = 200
_MOST_FOUND, _MOST_KINDS = 30, 200
_STEM = 5
"""Letters, by which "bakery" is near "Bakeries"."""


class Concepts:
    def __init__(self, run: Run) -> None:
        self.tree = self._first_tree = run.tree
        self.ontology = cache(ontology_of(run, None, None))
        self.ontology()  # now, and not under the first key that needs it
        self.multi_label = bool(run.tree.combinations)
        self._new_labels: list[str] = []

    def use(self, labels: Iterable[str]) -> None:
        """Give the tree the concepts that these labels bring, and no others."""
        new = sorted(label for label in set(labels) if label not in self._first_tree)
        if new != self._new_labels:
            reader = LabelReader(self._first_tree, self.ontology, keeps_zeros=True)
            for label in new:
                with suppress(HastcwError):  # It was made with another run, or the ontology has moved.
                    reader.concepts(label)
            self.tree, self._new_labels = reader.tree, new

    def read(self, label: str, *, keeps_zeros: bool = True) -> tuple[ConceptTree, tuple[str, ...]]:
        """The ids that a label means, in a tree that has them."""
        reader = LabelReader(self.tree, self.ontology, keeps_zeros)
        ids = reader.concepts(label)
        return reader.tree, ids

    def label(self, tree: ConceptTree, ids: Iterable[str]) -> str:
        return JOINER.join(self._label(tree, id_) for id_ in ids) or NO_CONCEPT

    def _label(self, tree: ConceptTree, id_: str) -> str:
        if id_ in self._first_tree or id_ in (self.ontology() or ()):
            return id_
        parent = tree[id_].parent
        return f"{'' if parent is None else self._label(tree, parent)} {UNDER} {tree[id_].name}".strip()

    def name(self, label: str) -> str:
        try:
            tree, ids = self.read(label)
        except HastcwError:
            return label
        return " + ".join(tree[id_].name for id_ in ids) or NO_CONCEPT

    def can_be_learned(self, label: str) -> bool:
        """A model of several labels cannot learn from a wider concept."""
        try:
            tree, ids = self.read(label)
        except HastcwError:
            return False
        return not self.multi_label or all(id_ in tree.classes or not tree.children_of(id_) for id_ in ids)

    def describe(self, tree: ConceptTree, id_: str, probability: float | None = None) -> dict[str, Any]:
        concept, code = tree[id_], tree.lookup.short_id(id_)
        return {
            "id": self._label(tree, id_),
            "name": concept.name,
            "code": "" if fold(concept.name) in fold(code) else code,
            "path": [above.name for above in tree.lineage(id_)[:-1]],
            "definition": concept.description,
            "kinds": len(tree.children_of(id_)),
            "probability": probability,
        }

    def new_class(self, name: str, parent: str) -> dict[str, Any]:
        """It exists once a decision uses it. If the parent has a class of that name already, it is that one."""
        name = " ".join(name.split())
        if not fold(name) or len(name) > LONGEST_NAME or UNDER in name or JOINER in name:
            raise HastcwError(f"Give it a name of up to {LONGEST_NAME} characters, without {UNDER} or {JOINER}.")
        if name not in self.tree and name in (self.ontology() or ()):
            raise HastcwError(f"The ontology has “{name}” already. Close this, and find it with Search.")
        tree, (id_,) = self.read(f"{parent} {UNDER} {name}".strip())
        return self.describe(tree, id_)

    def kinds_of(self, label: str | None) -> dict[str, Any]:
        """The children of a concept, or the roots."""
        tree, ids = (self.tree, (None,)) if label is None else self.read(label)
        id_ = next(iter(ids), None)
        children, trail = tree.children_of(id_), [] if id_ is None else tree.lineage(id_)
        return {
            "concepts": [self.describe(tree, child) for child in children[:_MOST_KINDS]],
            "total": len(children),
            "trail": [self.describe(tree, above.id) for above in trail],
        }

    def search(self, text: str) -> dict[str, Any]:
        """By name, synonym or id, then by definition, and if nothing matches, by spelling."""
        tree, wanted = self.tree, text.casefold().split()
        found = [(tree, id_) for id_ in tree.lookup.search(text)]
        if ontology := self.ontology():
            names = {tree[id_].name for _, id_ in found}
            found += [
                (ontology, id_)
                for id_ in ontology.lookup.search(text)
                if id_ not in tree and ontology[id_].name not in names
            ]
        named = {id_ for _, id_ in found}
        described = [
            one
            for one in tree
            if one.id not in named and all(word in f"{one.id} {one.description}".casefold() for word in wanted)
        ]
        described.sort(key=lambda one: -sum(word[:_STEM] in one.name.casefold() for word in wanted))
        found += [(tree, one.id) for one in described]
        found = found or [(tree, id_) for id_ in tree.lookup.near(text)]
        return {"concepts": [self.describe(*one) for one in found[:_MOST_FOUND]], "total": len(found)}
