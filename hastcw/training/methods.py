"""The training methods. Each says which parts are on; the one training loop never asks for its name."""

from dataclasses import dataclass
from typing import Literal

MethodName = Literal["tree", "paper", "hcw", "cw", "cpcc", "plain"]


@dataclass(frozen=True)
class Method:
    """A concept layer, and the weight of each loss beside cross-entropy."""

    targets: Literal["own", "hierarchical", "wide"] | None = None
    """What the whitening layer's axes are turned towards. With None the layer is a BatchNorm."""
    gain: bool = False
    """Whether each axis has a learned scale."""
    brother: float = 0
    """The first term of the paper's semantic-constraint loss (Eq. 6): brothers keep apart."""
    cousin: float = 0
    """Its second term: brothers are nearer than cousins."""
    cpcc: float = 0
    """1 − CPCC of the batch's class centroids, plus 1 − CPCC of its image pairs."""
    axis: float = 0
    """Binary cross-entropy of each axis against its concept."""


METHODS: dict[MethodName, Method] = {
    "plain": Method(),
    "cpcc": Method(cpcc=1),
    "cw": Method(targets="own"),
    "hcw": Method(targets="hierarchical"),
    "paper": Method(targets="hierarchical", brother=1, cousin=1),
    "tree": Method(targets="wide", gain=True, cousin=2, cpcc=1, axis=2),
}
