"""The training methods. Each is a value that lists its parts. A run records it, and the loop never asks its name."""

from dataclasses import dataclass, field
from typing import Literal

MethodName = Literal["prior", "tree", "paper", "hcw", "cw", "cpcc", "plain"]


@dataclass(frozen=True)
class Term:
    """One of the losses that `objective.LOSSES` lists, with its weight and its own arguments."""

    loss: str
    weight: float = 1
    options: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Method:
    losses: tuple[Term, ...]
    targets: Literal["own", "hierarchical", "wide"] | None = None
    """What the whitening layer's axes are turned towards. With None the layer is a BatchNorm."""
    gain: bool = False
    """Whether each axis has a learned scale."""
    classifier: Literal["linear", "evidence"] = "linear"
    """A free linear layer, or the sum of the evidence for a class's concepts."""

    @property
    def is_solved(self) -> bool:
        """Whether a solver fits it, and not the training loop."""
        return not self.losses

    @property
    def names_axes(self) -> bool:
        return self.is_solved or self.targets is not None

    def uses(self, loss: str) -> bool:
        return any(term.loss == loss for term in self.losses)

    @property
    def keeps_brothers_apart(self) -> bool:
        """Whether it has the first term of Eq. 6, which needs brothers in each batch."""
        return any(term.options.get("brother") for term in self.losses)


_CLASS = Term("class")
_DISTANCES = Term("semantic", 1, {"brother": 0, "cousin": 2}), Term("cpcc")

METHODS: dict[MethodName, Method] = {
    "prior": Method((), gain=True, classifier="evidence"),
    "plain": Method((_CLASS,)),
    "cpcc": Method((_CLASS, Term("cpcc"))),
    "cw": Method((_CLASS,), "own"),
    "hcw": Method((_CLASS,), "hierarchical"),
    "paper": Method((_CLASS, Term("semantic", 1, {"brother": 1, "cousin": 1})), "hierarchical"),
    "tree": Method((_CLASS, Term("axis", 6), *_DISTANCES), "wide", gain=True, classifier="evidence"),
}
FREE_TREE = Method((_CLASS, Term("axis", 2), *_DISTANCES), "wide", gain=True)
"""`tree` where the axes cannot decide: inside a network, or in a head that is too narrow for its concepts."""
