"""The formats of `run.json` and of a checkpoint. An older one is upgraded as it is read, and never rewritten."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt

from hastcw.errors import HastcwError

FORMAT = 2


class _Versioned(BaseModel):
    model_config = ConfigDict(extra="allow")

    format: int


class _Method1(BaseModel):
    targets: str | None = None
    gain: bool = False
    brother: float = 0
    cousin: float = 0
    cpcc: float = 0
    axis: float = 0


_METHODS_1 = {
    "plain": _Method1(),
    "cpcc": _Method1(cpcc=1),
    "cw": _Method1(targets="own"),
    "hcw": _Method1(targets="hierarchical"),
    "paper": _Method1(targets="hierarchical", brother=1, cousin=1),
    "tree": _Method1(targets="wide", gain=True, cousin=2, cpcc=1, axis=2),
}
"""What the names meant in format 1, whose checkpoints hold only the name."""


class _Config1(BaseModel):
    method: Literal["plain", "cpcc", "cw", "hcw", "paper", "tree"]


class _Preprocessing1(BaseModel):
    model_config = ConfigDict(extra="forbid")

    image_size: PositiveInt
    mean: tuple[float, float, float]
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]


class _Backbone1(BaseModel):
    """Format 1 has no seal, so an edit here would otherwise show only as the backbone is built."""

    library: Literal["hastcw", "timm", "torchvision", "hf"]
    name: str
    preprocessing: _Preprocessing1


class _Format1(BaseModel):
    config: _Config1
    method: _Method1 | None = None
    backbone: _Backbone1 | None = None


def upgraded(text: str | bytes, path: Path) -> dict[str, Any]:
    """The JSON in today's format. A ValidationError says where it is damaged."""
    stored = _Versioned.model_validate_json(text).model_dump()
    if stored["format"] > FORMAT:
        raise HastcwError(
            f"{path} has format {stored['format']}, and this hastcw reads up to {FORMAT}. Upgrade hastcw."
        )
    return _from_format_1(stored) if stored["format"] == 1 else stored


def tensor_name(stored: str) -> str:
    """Today's name for a tensor in a checkpoint of any format."""
    renamed = stored.replace("objective/axis_losses.", "step/objective.losses.axis.layers.")
    return renamed.replace("objective/learner.", "step/network.")


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """A method had a field for each loss, where it now has a list, and all backbones cropped and pooled alike."""
    old = _Format1.model_validate(stored)
    method = old.method or _METHODS_1[old.config.method]
    semantic = {"brother": method.brother, "cousin": method.cousin}
    weights = {"class": 1, "axis": method.axis, "semantic": any(semantic.values()), "cpcc": method.cpcc}
    losses = [
        {"loss": loss, "weight": float(weight), "options": semantic if loss == "semantic" else {}}
        for loss, weight in weights.items()
        if weight
    ]
    return stored | {
        "config": stored["config"] | {"own_pipeline": False},
        "method": {"losses": losses, "targets": method.targets, "gain": method.gain},
    }
