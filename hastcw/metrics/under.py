"""The part of a problem that lies under some concepts: "how good is it on crop, and on disease?"."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from hastcw.errors import HastcwError, listing, refuse
from hastcw.graph.relations import TOP
from hastcw.graph.tree import ConceptTree
from hastcw.metrics.arrays import named
from hastcw.metrics.estimate import Estimate, UnsupportedError

MOST_PARTS = 30
Part = tuple[np.ndarray, np.ndarray, ConceptTree]
"""Labels, predictions and their tree."""


def find_tops(concepts: str | Iterable[str], tree: ConceptTree) -> list[int]:
    """The positions of concepts that are given by id or name."""
    words = [concepts] if isinstance(concepts, str) else list(concepts)
    found = {word: [word] if word in tree else tree.meanings(word) for word in map(str, words)}
    refuse("Nothing can be scored under these", [tree.lookup.fault(word) for word in found if len(found[word]) != 1])
    return [tree.ids.index(ids[0]) for ids in found.values()]


def restricted(arrays: dict[str, Any], tree: ConceptTree, tops: Collection[int]) -> tuple[dict[str, Any], ConceptTree]:
    """The tree under `tops`, and the arrays with each class cut down to its concepts there, which may be none."""
    if not tree.membership.totals(arrays["labels"])[list(tops)].any():
        raise HastcwError(f"No sample is under {listing(tree.class_names[top] for top in tops)}. Give another concept.")
    kept = _concepts_under(tops, tree)
    ids = [tree.ids[concept] for concept in kept]
    above = {id_: tuple(filter(set(ids).__contains__, tree.parents_of(id_))) for id_ in ids}
    concepts = (replace(tree[id_], parent=next(iter(above[id_]), None), parents=above[id_]) for id_ in ids)

    # What was given or guaranteed speaks of the whole tree's levels.
    arrays = {key: values for key, values in arrays.items() if key not in ("predicted_given", "guaranteed")}
    used = np.unique(np.concatenate([arrays[key].ravel() for key in named("classes", arrays)]))
    sets = [[ids[column] for column in row] for row in tree.membership.matrix[used][:, kept].tolil().rows]
    part = ConceptTree(concepts, all_parents=tree.keeps_all_parents).with_combinations(sets)
    classes, same = part.positions(sets), np.full(len(tree) + 1, TOP)
    same[kept] = part.positions(ids)
    arrays |= {key: classes[used.searchsorted(arrays[key])] for key in named("classes", arrays)}
    return arrays | {key: same[arrays[key]] for key in named("concepts", arrays)}, part


def top_parts(labels: np.ndarray, predicted: np.ndarray, tree: ConceptTree) -> dict[str, Part]:
    """By name, the part under each top concept. A root that is over everything gives way to its children."""
    tops = tree.children_of(None)
    while len(tops) == 1:
        tops = tree.children_of(tops[0])
    parts = {}
    for top in find_tops(tops if len(tops) <= MOST_PARTS else [], tree):
        # Under a leaf there is only the leaf, which the table by concept shows.
        if tree.membership.height[top] and tree.membership.is_under(labels, top).any():
            arrays, part = restricted({"labels": labels, "predicted": predicted}, tree, [top])
            parts[tree.class_names[top]] = arrays["labels"], arrays["predicted"], part
    return parts


def in_each_part(parts: dict[str, Part], *, measure: Callable[..., Estimate]) -> dict[str, Estimate]:
    estimates = {}
    for name, part in parts.items():
        with suppress(UnsupportedError):
            estimates[name] = measure(*part)
    return estimates


def _concepts_under(tops: Collection[int], tree: ConceptTree) -> list[int]:
    """The tops, their children, and the concepts further down that have no parent elsewhere.

    Tomato blight lies below both crop and disease. If it counted under crop, so would every mistake of disease.
    """
    over = {TOP, *(above for top in tops for above in tree.membership.concepts_of(top).tolist())}
    kept = set(tops)
    for concept in np.argsort(tree.membership.depth, kind="stable").tolist():
        parents = set(tree.relations.parents[concept].tolist())
        if not parents.isdisjoint(tops) or (parents & kept and parents - kept <= over):
            kept.add(concept)
    return sorted(kept)
