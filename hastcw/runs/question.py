"""What a user asks of a model: what is known of the inputs already, and how the answer is to be chosen."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from operator import methodcaller
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from hastcw.errors import HastcwError, listing, warn
from hastcw.graph.tree import ConceptTree
from hastcw.labels.costs import Costs, position_of, read_costs
from hastcw.labels.predictions import Answer, Predictions, concepts_under
from hastcw.runs.limits import Limits


@dataclass(frozen=True)
class Question:
    tree: ConceptTree
    present: csr_array
    """(1, concepts) What every input falls under."""
    absent: list[int]
    choose: Callable[[Predictions], list[Answer]]
    bar: float
    """The probability that an answer must exceed. Below it an empty one means "unsure", and not "none of these"."""

    @classmethod
    def of(
        cls,
        tree: ConceptTree,
        limits: Limits | None,
        confidence: float | None,
        least_cost: bool | Costs,
        guarantee: float | None,
        given: str | Iterable[str],
        given_not: str | Iterable[str],
    ) -> Self:
        """From the arguments of `Run.predict`."""
        present, absent = _positions(given, tree), _positions(given_not, tree)
        _check_possible(present, absent, tree)
        rules = {"--confidence": confidence, "--least-cost": least_cost or None, "--guarantee": guarantee}
        if len(asked := [flag for flag, value in rules.items() if value is not None]) > 1:
            raise HastcwError(f"Give either {asked[0]} or {asked[1]}, not both.")

        choose, bar = methodcaller("likeliest"), -1.0
        if confidence is not None:
            if not 0 < confidence <= 1:
                raise HastcwError(
                    f"The confidence is {confidence}. Give a probability above 0 and at most 1, such as 0.9."
                )
            choose, bar = methodcaller("confident", confidence), confidence
        elif least_cost:
            choose = methodcaller("cheapest", read_costs(least_cost, tree) if isinstance(least_cost, Mapping) else [])
        elif guarantee is not None:
            assert limits is not None
            choose = methodcaller("backed_off", bar := limits.threshold(guarantee))
            if present or absent:
                warn("The guarantee was calibrated with nothing given, so it need not hold for these answers.")
        rows = concepts_under([[tree.ids[at] for at in present]], tree)
        return cls(tree, rows, absent, choose, bar)


def _positions(names: object, tree: ConceptTree) -> list[int]:
    """Of one name or several. A label may be a number."""
    if names is None:
        return []
    listed = [names] if isinstance(names, str) or not isinstance(names, Iterable) else names
    return [position_of(name, tree) for name in listed]


def _check_possible(present: list[int], absent: list[int], tree: ConceptTree) -> None:
    """Refuse what leaves no answer. With several labels a sample, each given concept may have a label of its own."""
    under = tree.membership.matrix[tree.positions(tree.classes)][:, present + absent].toarray() > 0
    fits = under[~under[:, len(present) :].any(1), : len(present)]
    if tree.combinations:
        possible = np.all(fits.any(0)) and (len(fits) > 0 or () in tree.combinations)
    else:
        possible = np.any(fits.all(1))
    if not possible:
        within, without = (listing(tree.names[at] for at in some) for some in (present, absent))
        parts = [f"lies under {'all of ' * (len(present) > 1)}{within}"] * bool(present)
        parts += [f"lies outside {without}"] * bool(absent)
        raise HastcwError(f"What is given is a contradiction: no class of this run {' and '.join(parts)}.")
