"""What is measured on a model's features or by fitting it again, and so cannot be read from its latents."""

from dataclasses import dataclass, field

from hastcw.graph.tree import ConceptTree
from hastcw.metrics.estimate import Estimate, UnsupportedError

LEVEL = 0.05
"""The p-value up to which a test says yes."""
UNTESTED = "it needs features that were not trained on the tree. Score those, or run `hastcw audit` with this tree"


@dataclass(frozen=True)
class Measurement:
    value: float
    interval: tuple[float, float] | None = None
    """95%."""


@dataclass(frozen=True)
class Misplaced:
    """A class that looks more like the classes under another parent than like its own siblings."""

    id: str
    name: str
    parent: str | None
    """The id of the parent that it has, or None for a root."""
    suggested: str
    """The id of the one that it fits better."""
    parent_name: str | None
    suggested_name: str
    strength: float
    """Of the case, where 1 is that of the median class that is hung under a wrong parent on purpose."""
    examples: tuple[str, ...] = ()
    """The paths, ids or row numbers of its samples that lean most towards the suggested parent."""

    def __str__(self) -> str:
        return f"Does {self.name} belong under {self.suggested_name}, and not {self.parent_name or 'at the top'}?"


@dataclass(frozen=True)
class Support:
    """The share of the variance between class means that the ontology explains, with each class left out in turn."""

    value: float
    interval: tuple[float, float]
    chance: float
    """The mean over trees whose classes have changed places."""
    p_value: float
    by_concept: dict[str, float]
    """By id: how much nearer its children are to each other than to its siblings' children, as a share."""
    p_values: dict[str, float]
    """By id, for the concepts whose children could be told from a random choice."""
    misplaced: list[Misplaced]
    """The most suspect first."""
    note: str = ""


@dataclass(frozen=True)
class Experiments:
    support: Support | str = UNTESTED
    """Or the reason that there is none."""
    measurements: dict[str, Measurement] = field(default_factory=dict)
    """By the key of a metric."""


def support(experiments: Experiments, tree: ConceptTree) -> Estimate:
    if isinstance(found := experiments.support, str):
        raise UnsupportedError(found)
    return Estimate(
        found.value,
        by_concept={at: found.by_concept[id_] for at, id_ in enumerate(tree.ids) if id_ in found.by_concept},
        chance=found.chance,
        note=found.note,
        interval=found.interval,
        p_value=found.p_value,
    )


def measurement(experiments: Experiments, *, key: str) -> Estimate:
    if (found := experiments.measurements.get(key)) is None:
        raise UnsupportedError("only training with the method prior measures it, given a hierarchy and enough labels")
    return Estimate(found.value, interval=found.interval)
