"""The formats of `run.json` and of a checkpoint. An older one is upgraded as it is read, and never rewritten."""

import hashlib
import json
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt

from hastcw.errors import HastcwError
from hastcw.model.training_data import TrainingData

FORMAT = 3
CALIBRATION_2 = "limits.npz"
"""Format 2 kept its calibration in this file, with training samples in place of prototypes."""


class _Versioned(BaseModel):
    model_config = ConfigDict(extra="allow")

    format: int


class _Sealed(BaseModel):
    config: dict[str, Any]
    method: Any = None
    backbone: Any = None
    seal: str = ""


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
    if stored["format"] == FORMAT:
        return stored
    is_sound = _is_sound(stored)
    stored = _from_format_2(_from_format_1(stored) if stored["format"] == 1 else stored)
    return stored | {"seal": seal(stored) if is_sound else ""}


def seal(stored: dict[str, Any]) -> str:
    """A digest of the JSON from which a model is rebuilt. Spacing, order and 1 for 1.0 do not count."""
    config, *others = json.loads(json.dumps([*map(stored.get, ("config", "method", "backbone"))]), parse_int=float)
    config.pop("weights", None)  # a path, which must be mended if the file moves
    return hashlib.sha256(json.dumps([config, *others], sort_keys=True).encode()).hexdigest()


def _is_sound(stored: dict[str, Any]) -> bool:
    """Whether an older record is as it was written. A checkpoint has a digest of its own."""
    old = _Sealed.model_validate(stored)
    if stored["format"] > 1:
        return old.seal == seal(old.model_dump())
    # Format 1 has no seal. Other edits change the weights' shapes, but most backbones take images of any size.
    backbone = _Format1.model_validate(stored).backbone
    return backbone is None or old.config.get("image_size") in (None, backbone.preprocessing.image_size)


def calibration(stored: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Today's arrays from those in CALIBRATION_2, if there are any. No input is of an odd size to it."""
    if not stored:
        return {}
    zeros, ranges = np.zeros(stored["features"].shape[1]), np.array([[0, 0], [np.inf, np.inf]])
    return stored | {"prototypes": stored["features"], "centre": zeros, "weights": zeros, "ranges": ranges}


def training_data(stored: dict[str, np.ndarray]) -> TrainingData | None:
    """From the arrays in CALIBRATION_2, if there are any."""
    if not stored:
        return None
    learned, unknown = np.ones(len(stored["ids"]), bool), np.empty(0)
    return TrainingData(stored["features"], stored["ids"], stored["labels"], learned, ~learned, unknown, unknown)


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


def _from_format_2(stored: dict[str, Any]) -> dict[str, Any]:
    """A checkpoint had no recipe for its backbone, and a setting said whether it cropped and pooled as in format 1."""
    config, recipe = dict(stored["config"]), {}
    config |= {"centre_crop": bool(config.get("backbone")), "prepare": bool(config.get("backbone"))}
    if not config.pop("own_pipeline", True):
        short_side = round((config.get("image_size") or 224) * 256 / 224)
        crop = {"short_side": short_side, "fit": "crop", "interpolation": "bilinear", "centring": "round"}
        recipe = {"preprocessing": crop | {"channels": "rgb"}, "use_pooler": False, "config": {"mask_ratio": 0.75}}
    return ({} if "files" in stored else {"backbone": recipe}) | stored | {"config": config}
