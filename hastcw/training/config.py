"""Every setting of a training run, and the file that may give them.

A run saves them all, so later defaults cannot change what it was.
"""

import difflib
import json
import math
import re
import reprlib
import tomllib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError, field_validator

from hastcw.errors import HastcwError, refuse
from hastcw.formats.text import read_text
from hastcw.training.methods import METHODS, MethodName

Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]

FEWEST_HEAD_BATCHES = 300
"""A head needs about this many steps, however few the images."""

_NOT_SETTINGS = {"tree", "out", "labels", "root", "pin", "reason", "skip_unmatched", "skip_unreadable", "device"}


class Config(BaseModel):
    """The settings that docs/training.md describes. The defaults are a head's; `settle` adapts those not given."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    method: MethodName = "tree"
    backbone: str = "resnet18.a1_in1k"
    weights: Path | None = None
    layers: tuple[str, ...] = ()
    image_size: Annotated[int, Field(ge=8)] = 224
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    epochs: PositiveInt = 60
    batch_size: Annotated[int, Field(ge=4)] = 512
    sampler: Literal["random", "tree"] = "random"
    crop: Literal["resized", "paper"] = "resized"
    mirror: bool = True
    optimizer: Literal["adamw", "adam"] = "adamw"
    schedule: Literal["one-cycle", "constant"] = "one-cycle"
    learning_rate: PositiveFloat = 3e-3
    weight_decay: Weight = 0.05
    label_smoothing: Share = 0.1
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.2
    hidden: PositiveInt = 1024
    dimensions: PositiveInt = 256
    shrinkage: Weight = 1.0
    unassigned_gain: PositiveFloat = 0.2

    solver: Literal["procrustes", "cayley"] = "procrustes"
    align_every: PositiveInt = 30
    align_until: Share = 1 / 3
    concept_images: PositiveInt = 64

    alpha: Weight = 1.0
    beta: Weight = 1.0
    brother_margin: Weight = 0.5
    cousin_margin: Weight = 0.2
    reduction: Literal["mean", "sum"] = "mean"

    @field_validator("layers", mode="before")
    @classmethod
    def _one_layer_needs_no_list(cls, layers: Any) -> Any:
        return [layers] if isinstance(layers, str) else layers

    @field_validator("method", "sampler", "crop", "optimizer", "schedule", "precision", "solver", mode="before")
    @classmethod
    def _any_letter_case(cls, choice: Any) -> Any:
        return choice.lower() if isinstance(choice, str) else choice

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """Check the settings, and refuse all the wrong ones at once. One that is None counts as not given."""
        try:
            return cls.model_validate({name: value for name, value in settings.items() if value is not None})
        except ValidationError as invalid:
            faults = [_fault(str(error["loc"][0]), error["input"], error["msg"]) for error in invalid.errors()]
        refuse("These settings cannot be used", faults)
        raise AssertionError("a ValidationError holds at least one error")

    def settle(self, images: int, axes: int) -> Self:
        """Choose the settings that were not given, from the mode, the method, and the numbers of images and axes."""
        method = METHODS[self.method]
        chosen: dict[str, Any] = {"sampler": "tree" if method.keeps_brothers_apart else "random"}
        if self.layers:
            chosen |= {"epochs": 8, "batch_size": 64, "learning_rate": 1e-3, "unassigned_gain": 0.1}
        batches = math.ceil(images / self._with(chosen).batch_size)
        if not self.layers:
            chosen["epochs"] = max(self.epochs, math.ceil(FEWEST_HEAD_BATCHES / batches))
            chosen["dimensions"] = max(self.dimensions, 32 * math.ceil(axes / 32) + 32)
            chosen["hidden"] = max(self.hidden, 2 * self._with(chosen).dimensions)
        # The paper's schedule needs many batches. Where there are few, or where a loss holds the axes in place,
        # Q is solved exactly before each of the first epochs, and the network then settles into it.
        if self.layers and not method.uses("axis"):
            chosen |= {"solver": "cayley", "align_until": 1.0}
        else:
            chosen["align_every"] = batches
        return self._with(chosen)

    def _with(self, chosen: Mapping[str, Any]) -> Self:
        return self.model_copy(update={name: chosen[name] for name in chosen.keys() - self.model_fields_set})


def _fault(name: str, value: Any, message: str) -> str:
    if name in Config.model_fields:
        return f"{name} = {reprlib.repr(value)}: {message[0].lower()}{message[1:]}"
    if name in _NOT_SETTINGS:
        return f"{name!r} says nothing of how to train, so it is no setting; give it as --{name.replace('_', '-')}"
    near = difflib.get_close_matches(name, Config.model_fields, n=1)
    return f"there is no setting {name!r}" + (f"; did you mean {near[0]!r}?" if near else "")


def read_settings(path: Path) -> dict[str, Any]:
    """The settings in a TOML, YAML or JSON file. `image-size` and `Image Size` both mean `image_size`."""
    text = read_text(path)
    try:
        pairs = _pairs(text, path.suffix.lower())
    except (ValueError, yaml.YAMLError, RecursionError) as fault:
        raise HastcwError(f"{path} cannot be read as settings: {fault}") from None
    if not isinstance(pairs, tuple):
        raise HastcwError(f"{path} should hold one setting a line, such as `epochs: 20` (in TOML, `epochs = 20`).")
    names = [re.sub(r"[- ]", "_", str(name).lower()) for name, _ in pairs]
    refuse(f"{path} is unclear", [f"it sets {name!r} twice" for name, times in Counter(names).items() if times > 1])
    return {name: value for name, (_, value) in zip(names, pairs, strict=True)}


class _PairLoader(yaml.SafeLoader):
    """A dict would hide a repeated key."""


_PairLoader.add_constructor("tag:yaml.org,2002:map", lambda loader, node: tuple(loader.construct_pairs(node, True)))


def _pairs(text: str, suffix: str) -> object:
    if suffix == ".toml":
        return tuple(tomllib.loads(text).items())
    return json.loads(text, object_pairs_hook=tuple) if suffix == ".json" else yaml.load(text, _PairLoader) or ()
