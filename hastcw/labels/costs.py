"""What mistakes cost: by the user's own rules, or else by their severity in the tree."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hastcw.errors import HastcwError
from hastcw.graph.tree import ConceptTree

Costs = Mapping[str | tuple[str, str], float]
"""`{"disease": 10}`: missing a disease costs ten. `{("disease", "healthy"): 10}`: calling it healthy does."""


class Cost(NamedTuple):
    """Of a wrong answer under the concept `called`, or with None of any outside `truth`, for a sample under `truth`."""

    truth: int
    called: int | None
    amount: float


def read_costs(costs: Costs, tree: ConceptTree) -> list[Cost]:
    """A pair may be written "disease as healthy" too."""
    rules = []
    for key, amount in costs.items():
        if not (isinstance(amount, int | float | np.number) and 0 <= amount < math.inf):
            raise HastcwError(f"The cost of {key!r} is {amount!r}. Give a number from 0 up; other mistakes cost 1.")
        names = key if isinstance(key, tuple) else _parts(str(key), tree)
        truth, *called = (position_of(name, tree) for name in names)
        rules.append(Cost(truth, called[0] if called else None, float(amount)))
    return rules


def position_of(name: object, tree: ConceptTree) -> int:
    """Of the one concept that the user means by a name, an id or a label."""
    if len(ids := tree.meanings(name := str(name))) != 1:
        raise HastcwError(f"{name!r} names no single concept of the run's tree: {tree.lookup.fault(name)}")
    return tree.ids.index(ids[0])


def cost_matrix(costs: Sequence[Cost], tree: ConceptTree) -> np.ndarray:
    """(true class, answered class). A later rule wins over an earlier one, and a mistake with no rule costs 1.

    With no rules at all, a mistake costs its severity: the height of the lowest concept above both classes.
    """
    under, height = tree.membership.matrix[tree.positions(tree.classes)].T.toarray() > 0, tree.membership.height
    matrix = np.full((len(tree.classes),) * 2, 1.0 if costs else float(height[-1]))
    for truth, called, amount in costs:
        matrix[np.ix_(under[truth], ~under[truth] if called is None else under[called])] = amount
    for concept in [] if costs else np.argsort(-height[:-1]):
        matrix[np.ix_(under[concept], under[concept])] = height[concept]
    np.fill_diagonal(matrix, 0)
    return matrix


def miss_costs(costs: Sequence[Cost], tree: ConceptTree) -> np.ndarray:
    """(concepts,) For several labels: what it costs to leave each concept out of an answer."""
    amounts = np.ones(len(tree))
    for truth, called, amount in costs:
        if called is not None:
            raise HastcwError(
                "This run gives a sample several labels and decides on each by itself, so it never takes one for "
                f"another. Say what it costs to miss a concept: --cost '{tree.names[truth]}={amount:g}'."
            )
        amounts[truth] = amount
    return amounts


def _parts(text: str, tree: ConceptTree) -> list[str]:
    """A name may hold "as" itself."""
    words = text.split(" as ")
    cuts = [[" as ".join(words[:cut]), " as ".join(words[cut:])] for cut in range(1, len(words))]
    return next((parts for parts in [[text], *cuts] if all(map(tree.meanings, parts))), cuts[0] if cuts else [text])
