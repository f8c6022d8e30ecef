"""What a reviewer's labels mean: concepts of a run, concepts of its ontology that the run lacks, or new classes."""

import re
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np

from hastcw.errors import HastcwError, listing, refuse
from hastcw.graph.concept_graph import Concept
from hastcw.graph.names import as_number, fold
from hastcw.graph.tree import JOINER, MOST_LABELS_SHOWN, NO_CONCEPT, ConceptTree
from hastcw.model.reviewed import Reviewed

UNDER = ">"
"""`pear > Taylor's Gold` is a class under pear, which is new unless pear has it."""

Ontology = Callable[[], ConceptTree | None]
"""Reads the tree from which a run's was pruned, if that is at hand."""

_NUMBER = re.compile(r"\d+(?:[.,](?P<decimals>\d*))?(?:e(?P<power>[-+]?\d{1,2}))?", re.IGNORECASE)
_THOUSANDS = re.compile(r"\d{1,3}([,. '’\u202f])\d{3}(\1\d{3})*([.,]00?)?")
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}( .*)?|\d+[-. ]+[^\W\d]{3,4}|[^\W\d]{3,4}[-. ]+\d+")


def labelled_concepts(
    reviewed: Reviewed, tree: ConceptTree, ontology: Ontology
) -> tuple[ConceptTree, dict[int, tuple[str, ...]]]:
    """The tree with the concepts that the labels bring, and each labelled row's ids. Faults are reported together."""
    reader, found, faults = LabelReader(tree, cache(ontology), reviewed.keeps_zeros), {}, {}
    # Once a label has named a new class's parent, the others may give its name alone.
    for label in sorted(dict.fromkeys(filter(None, reviewed.labels)), key=lambda label: UNDER not in label):
        try:
            found[label] = reader.concepts(label)
        except HastcwError as fault:
            places = (reviewed.place(row) for row, one in enumerate(reviewed.labels) if one == label)
            faults[label] = f"{listing(places, 3)}: {fault}"
        if len(faults) == MOST_LABELS_SHOWN:
            break
    refuse(
        f"{reviewed.table.source} has labels that mean no single concept",
        [*faults.values()],
        f"Write a concept's name or id, or leave the cell blank. For a new class, write PARENT {UNDER} NAME. "
        "For one of an ontology that the run lacks, give --tree.",
    )
    return reader.tree, {row: found[label] for row, label in enumerate(reviewed.labels) if label}


class LabelReader:
    """`tree` gains the concepts that the labels bring. `keeps_zeros` is as in `Reviewed`."""

    def __init__(self, tree: ConceptTree, ontology: Ontology, keeps_zeros: bool) -> None:
        self.tree, self._ontology, self._keeps_zeros = tree, ontology, keeps_zeros

    def concepts(self, label: str) -> tuple[str, ...]:
        """Without those that another of them implies."""
        is_multi_label, is_known = bool(self.tree.combinations), bool(self.tree.meanings(label))
        if is_multi_label and not is_known and fold(label) == fold(NO_CONCEPT):
            return ()
        parts = [label] if is_known else [part.strip() for part in label.split(JOINER) if part.strip()] or [label]
        if len(parts) > 1 and not is_multi_label:
            raise HastcwError(f"{label!r} is several labels, and this run gives one. A concept above them may serve")
        ids = {self._concept(part) for part in parts}
        return tuple(sorted(ids - {above.id for id_ in ids for above in self.tree.lineage(id_)[:-1]}))

    def _concept(self, label: str) -> str:
        tree, ids = self.tree, self._meanings(label, self.tree)
        if not ids and UNDER in label:
            parent, _, name = (part.strip() for part in label.rpartition(UNDER))
            return self._child(self._concept(parent) if parent else None, name)
        if not ids and (ontology := self._ontology()) and (ids := self._meanings(label, ontology)):
            tree = ontology
        if len(ids) == 1:
            return ids[0] if ids[0] in self.tree else self._grafted(tree, ids[0])
        if not ids and _DATE.fullmatch(label):
            raise HastcwError(f"{label!r} may be a code that a spreadsheet took for a date. Type ' before the code")
        raise HastcwError(tree.lookup.fault(label, ids))

    def _meanings(self, label: str, tree: ConceptTree) -> list[str]:
        """A number stands for every code that a spreadsheet would have turned into it."""
        if label.startswith("'") and (ids := tree.meanings(label[1:])):
            return ids
        ids = tree.meanings(label)
        if not ids and (grouped := _THOUSANDS.fullmatch(label)):
            ids = tree.meanings(re.sub(r"\D", "", label.removesuffix(grouped[3] or "")))
        is_plain = as_number(label) == label and "e" not in label.lower() and len(label) < 12
        if not (number := _NUMBER.fullmatch(label)) or (ids and (self._keeps_zeros or not is_plain)):
            return ids
        values, codes = _numeric_codes(tree)
        lost_digits = int(number["power"] or 0) - len(number["decimals"] or "")
        gaps = np.abs(values - float(label.replace(",", ".")))
        near = (codes[at] for at in np.flatnonzero(gaps <= (10**lost_digits / 2 if lost_digits > 0 else 0)))
        return list(dict.fromkeys([*ids, *(id_ for code, id_ in near if code != label)]))

    def _child(self, parent: str | None, name: str) -> str:
        if not fold(name) or JOINER in name:
            raise HastcwError(f"a new class needs a name after the {UNDER}, with no {JOINER} in it")
        namesakes = self._meanings(name, self.tree)
        below = [id_ for id_ in namesakes if parent is None or parent in self._above(self.tree, id_) - {id_}]
        if len(below) == 1:
            return below[0]
        id_ = name
        while id_ in self.tree or id_ in self.tree.labels or (id_ == name and namesakes):
            id_ = f"{parent or 'new'}/{id_}"
        return self._added(Concept(id_, name, parent, () if parent is None else (parent,)))

    def _grafted(self, ontology: ConceptTree, id_: str) -> str:
        """Pruning has dropped it. If that was for covering the same classes as a concept below it, it means that."""
        lines = {one: self._above(ontology, one) for one in self.tree.ids if one in ontology}
        below = [one for one, line in lines.items() if id_ in line]
        if tops := [top for top in below if all(top in lines[one] for one in below)]:
            return tops[0]
        above = [one for one in self.tree.ids if one in self._above(ontology, id_)]
        parents = tuple(one for one in above if not any(one in lines[other] for other in above if other != one))
        concept = ontology[id_]
        return self._added(
            Concept(id_, concept.name, next(iter(parents), None), parents, concept.synonyms, concept.description)
        )

    def _added(self, concept: Concept) -> str:
        self.tree = self.tree.but(concepts=[*self.tree, concept])
        return concept.id

    @staticmethod
    def _above(tree: ConceptTree, id_: str) -> set[str]:
        """The concept and its ancestors."""
        found, pending = set(), [id_]
        while pending:
            if (one := pending.pop()) not in found:
                found.add(one)
                pending += tree.parents_of(one)
        return found


@lru_cache(2)
def _numeric_codes(tree: ConceptTree) -> tuple[np.ndarray, list[tuple[str, str]]]:
    """The ids, names and labels that read as numbers: their values, and each with its concept."""
    named = [*tree.labels.items(), *((code, one.id) for one in tree for code in (one.id, one.name, *one.synonyms))]
    codes = [(code, id_) for code, id_ in named if _NUMBER.fullmatch(code)]
    return np.array([float(code.replace(",", ".")) for code, _ in codes]), codes
