"""How far a training has come, and how it went."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from hastcw.metrics.experiments import Experiments
from hastcw.terminal import printable
from hastcw.training.config import Config
from hastcw.training.methods import Method


class Epoch(BaseModel):
    losses: dict[str, float]
    """The mean of each weighted loss over the epoch's batches."""
    validation: dict[str, float | None]
    """Core scores on the validation split. Empty if there is none, and after epochs that were not scored."""
    seconds: float


@dataclass(frozen=True)
class Marker:
    feature: str
    evidence: float
    """What it adds to the gap in mean evidence between a concept's samples and its brothers'."""
    high: bool
    """Whether it is higher in the concept."""

    def __str__(self) -> str:
        return f"{'' if self.high else 'low '}{printable(self.feature)}"


class Summary(BaseModel):
    """How a model was fitted. The defaults are those of one that was solved."""

    config: Config
    method: Method
    """What `config.method` stood for. The model is rebuilt from this, since a later release may tune the method."""
    inputs: str = ""
    """A digest of the tree, the samples and the backbone's first weights."""
    nesting: Any = []
    """How the training folders named their classes."""
    skipped: list[str] = []
    """The classes that matched no concept."""
    unseen: list[str] = []
    """The ids of the classes that had no samples to learn from."""
    unscored: list[str] = []
    """The labels that were learned, but of which no sample could be held out."""
    sizes: dict[str, int] = {}
    """The number of labelled samples in each split."""
    folds: int | None = None
    """Into how many parts the samples were divided, if the scores are out of fold."""
    solver: dict[str, Any] | None = None
    """The solver's settings, as held-out samples chose them."""
    markers: dict[str, list[Marker]] = {}
    """By concept id, the features that part it from its brothers, if they have names."""
    experiments: Experiments = Experiments()
    """The ontology's support, and what fitting the model in other ways showed."""
    device: str = "cpu"
    precision: str = "float32"
    processes: int = 1
    history: list[Epoch] = []
    kept_epoch: int | None = None
    """The epoch whose weights were saved, counted from 1."""


class Progress(BaseModel):
    """Random numbers need no saving, because each epoch is seeded afresh."""

    config: Config
    method: Method
    """What `config.method` stood for when training began, since a later release may tune it."""
    backbone: dict[str, Any] | None = None
    """Its recipe, since a later release may prepare photos in another way."""
    inputs: str = ""
    """A digest of the tree, the samples and the backbone's first weights."""
    history: list[Epoch] = []
    best_epoch: int | None = None
