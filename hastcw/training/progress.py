"""How far a training has come."""

from typing import Any

from pydantic import BaseModel

from hastcw.training.config import Config
from hastcw.training.methods import Method


class Epoch(BaseModel):
    losses: dict[str, float]
    """The mean of each weighted loss over the epoch's batches."""
    validation: dict[str, float | None]
    """Core scores on the validation split. Empty if there is none, and after epochs that were not scored."""
    seconds: float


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
