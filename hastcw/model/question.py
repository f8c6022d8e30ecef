"""What a user asks of a model: what is known of the inputs already, and how the answer is to be chosen."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from operator import methodcaller
from typing import Self

from scipy.sparse import csr_array

from hastcw.data.samples import Samples
from hastcw.errors import HastcwError, listing, warn
from hastcw.graph.tree import ConceptTree
from hastcw.labels.costs import Costs, position_of, read_costs
from hastcw.labels.predictions import Answer, Predictions
from hastcw.labels.space import LabelSpace
from hastcw.model.fitted import Fitted

_OVERLAP_TO_GUARANTEE = 0.98


@dataclass(frozen=True)
class Question:
    present: csr_array
    """(1, concepts) What every input falls under."""
    absent: list[int]
    choose: Callable[[Predictions], list[Answer]]
    bar: float
    """The probability that an answer must exceed. Below it an empty one means "unsure", and not "none of these"."""
    evidence: bool
    nearest: int
    is_guaranteed: bool

    @classmethod
    def of(
        cls,
        model: Fitted,
        confidence: float | None = None,
        least_cost: bool | Costs = False,
        guarantee: float | None = None,
        given: str | Iterable[str] = (),
        given_not: str | Iterable[str] = (),
        evidence: bool = False,
        nearest: int = 0,
    ) -> Self:
        """From the arguments of `ConceptClassifier.answer`."""
        _check_available(model, guarantee, evidence, nearest)
        space, tree, calibration = model.head.space, model.tree, model.calibration
        present, absent = _positions(given, tree), _positions(given_not, tree)
        _check_possible(present, absent, space)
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
            assert calibration is not None
            choose = methodcaller("backed_off", bar := calibration.threshold(guarantee))
            if present or absent:
                raise HastcwError(
                    "The guarantee was calibrated with nothing given, so it would not hold for these answers. "
                    "Use --confidence with --given and --given-not."
                )
        return cls(space.rows([present]), absent, choose, bar, evidence, nearest, guarantee is not None)


def check_overlap(model: Fitted, samples: Samples) -> None:
    """What was calibrated on whole rows does not hold for rows with gaps."""
    if (overlap := model.encoder.overlap(samples)) < _OVERLAP_TO_GUARANTEE:
        raise HastcwError(
            f"The guarantee was calibrated on fuller rows: the data has only {overlap:.0%} of their values. "
            "Train on the features that both have, or use --confidence."
        )


def _check_available(model: Fitted, guarantee: float | None, evidence: bool, nearest: int) -> None:
    if evidence and model.summary.method.classifier != "evidence":
        raise HastcwError(
            "This model decides with a free classifier, so its answers are no sum of evidence.\n"
            "See an estimate with --explain, or train with the method prior, or with tree and no --layers."
        )
    if nearest < 0:
        raise HastcwError(f"--nearest is {nearest}. Give the number of training samples to name, such as 3.")
    if nearest and not (model.training_data and model.training_data.learned.any()):
        raise HastcwError(
            "--nearest needs the training samples. They are no part of a run or a pickle, and stay in the cache of "
            "whoever trained it. Train it again here to have them."
        )
    if model.calibration is None:
        remedy = "Train it again, with two samples or more of some classes."
        if guarantee is not None:
            raise HastcwError(f"A guarantee needs held-out samples, and this model was calibrated on none. {remedy}")
        warn(f"This model is not calibrated, and cannot tell when an input is unlike its training data. {remedy}")


def _positions(names: object, tree: ConceptTree) -> list[int]:
    """Of one name or several. A label may be a number."""
    if names is None:
        return []
    listed = [names] if isinstance(names, str) or not isinstance(names, Iterable) else names
    return [position_of(name, tree) for name in listed]


def _check_possible(present: list[int], absent: list[int], space: LabelSpace) -> None:
    """Refuse what leaves no answer."""
    under = space.lines[space.classes][:, present + absent].toarray() > 0
    if space.can_hold(under[~under[:, len(present) :].any(1), : len(present)]):
        return
    within, without = (listing(space.tree.names[at] for at in some) for some in (present, absent))
    parts = []
    if present:
        parts.append(f"lies under all of {within}" if len(present) > 1 else f"lies under {within}")
    if absent:
        parts.append(f"lies outside {without}")
    raise HastcwError(f"What is given is a contradiction: no class of this run {' and '.join(parts)}.")
