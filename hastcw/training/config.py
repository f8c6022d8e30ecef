"""Every setting of a training run, and the file that may give them.

A run saves them all, so later defaults cannot change what it was.
"""

import json
import math
import re
import reprlib
import tomllib
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_serializer,
)
from rapidfuzz import fuzz, process

from hastcw.data.samples import Kind
from hastcw.errors import HastcwError, refuse
from hastcw.formats.text import read_text, unfenced
from hastcw.formats.yaml_nodes import read_nodes
from hastcw.graph.tree import ConceptTree
from hastcw.labels import label_space
from hastcw.training.methods import FREE_TREE, METHODS, Method, MethodName

Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]

FEWEST_HEAD_BATCHES = 300
"""A head needs about this many steps, however few the samples."""
WIDE = 1024
"""A concept layer beyond this costs seconds to solve, so it is trained for fewer epochs and solved less often."""
MOST_AXES = 8192
"""A layer keeps several matrices of axes × axes, and takes time in the cube of that to solve them."""
MOST_SOLVED_AXES = 50_000
"""The solver keeps some twenty copies of its weights, and every held-out sample has a number for each axis."""
FEW_SAMPLES = 1000, 4096
"""Up to the first number samples are always few, and up to the second if they are under two for each feature."""

FOR_PHOTOS, FOR_TRAINING = "google/siglip-base-patch16-224", "resnet18.a1_in1k"
FOR_TEXTS = "sentence-transformers/all-MiniLM-L6-v2"
"""The default backbones."""

_BACKBONE_RATE = 1e-3
_RELATIVE_STEP = 1 / 200
"""The most that a step of fine-tuning moves a typical weight by, as a share of it."""

_NOT_SETTINGS = {"tree", "out", "labels", "root", "pin", "reason", "skip_unmatched", "skip_unreadable", "device"}
_NOT_SETTINGS |= {"parents", "keep", "columns", "tree_columns", "inputs"}
_OF_EVERY_METHOD = {"method", "backbone", "weights", "image_size", "centre_crop", "mirror", "coarse_labels", "seed"}
_OF_EVERY_METHOD |= {"classes", "precision", "prepare"}
_OF_IMAGES = "weights", "layers", "fine_tune", "freeze_batch_norm", "image_size", "centre_crop", "crop", "mirror"


class Config(BaseModel):
    """The settings that docs/training.md describes. The defaults are a head's; `settle` adapts those not given."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    method: MethodName = "prior"
    backbone: str | None = None
    """`for_inputs` chooses the default. A run on arrays has none."""
    weights: Path | None = None
    layers: tuple[str, ...] = ()
    fine_tune: bool = False
    image_size: Annotated[int, Field(ge=8)] | None = None
    """By default the backbone's own, which a run on photos then records."""
    centre_crop: bool = False
    """Prepare photos as the backbone's own library does, and not whole."""
    prepare: bool = True
    """Normalise counts, fill in missing features, and reduce a large sparse matrix."""
    coarse_labels: bool = False
    classes: Literal["labelled", "all"] = "labelled"
    """With `all`, every leaf of the tree is a class, with or without samples."""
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
    freeze_batch_norm: bool = False
    """Keep the statistics with which the backbone's BatchNorm layers came."""

    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.2
    hidden: PositiveInt = 1024
    dimensions: PositiveInt = 256
    discriminants: bool = False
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
    relative: bool = True

    @field_validator("layers", mode="before")
    @classmethod
    def _one_layer_needs_no_list(cls, layers: Any) -> Any:
        return [layers] if isinstance(layers, str) else layers

    @field_validator(
        "method", "classes", "sampler", "crop", "optimizer", "schedule", "precision", "solver", mode="before"
    )
    @classmethod
    def _any_letter_case(cls, choice: Any) -> Any:
        return choice.lower() if isinstance(choice, str) else choice

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """Check the settings, and refuse all the wrong ones at once. One that is None counts as not given."""
        try:
            return cls.model_validate(
                {name: value for name, value in settings.items() if value is not None}
            )._with_method()
        except ValidationError as invalid:
            faults = [_fault(str(error["loc"][0]), error["input"], error["msg"]) for error in invalid.errors()]
        refuse("These settings cannot be used", faults)
        raise AssertionError("a ValidationError holds at least one error")

    @classmethod
    def given(cls, file: str | Path | None, settings: Mapping[str, Any]) -> Self:
        """From a file of settings, if there is one, and those that win over it."""
        filed = read_settings(Path(file).expanduser()) if file else {}
        return cls.of(filed | {name: value for name, value in settings.items() if value is not None})

    @model_serializer(mode="wrap")
    def _only_those_that_apply(self, serialize: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        return {
            name: value for name, value in serialize(self).items() if name in _OF_EVERY_METHOD or not self.is_solved
        }

    @property
    def is_solved(self) -> bool:
        return METHODS[self.method].is_solved

    @property
    def trains_backbone(self) -> bool:
        return bool(self.layers) or self.fine_tune

    def for_inputs(self, kind: Kind) -> Self:
        """With the backbone for that kind, unless one is named. Settings that would need another kind are refused."""
        if kind == "photos":
            return self.model_copy(
                update={
                    "backbone": self.backbone or (FOR_TRAINING if self.trains_backbone or self.weights else FOR_PHOTOS)
                }
            )
        given = self.model_dump(
            include={*_OF_IMAGES, "backbone"} if kind == "arrays" else {*_OF_IMAGES}, exclude_unset=True
        )
        holds = (
            "an array of features, so there are no images and no backbone"
            if kind == "arrays"
            else "texts, so there are no images"
        )
        refuse(
            f"The data is {holds} for these settings",
            [f"{name} = {value!r}" for name, value in given.items() if value],
            "Leave them out, or train on photos.",
        )
        return self.model_copy(
            update={"backbone": self.backbone or (FOR_TEXTS if kind == "texts" else None), "mirror": False}
        )

    def settle(self, samples: int, tree: ConceptTree, features: int | None = None) -> Self:
        """Choose the settings that were not given, for so many samples. An array has so many `features`."""
        if self.is_solved:
            return self._with({"mirror": False})  # they would double the extraction, for a top-1 higher by 0.002
        method, axes = METHODS[self.method], len(tree.axes)
        chosen: dict[str, Any] = {"sampler": "tree" if method.keeps_brothers_apart else "random"}
        if label_space(tree).multi_label:
            # Smoothing would pull a rare label below its threshold, and opposite concepts need correlated axes.
            chosen |= {"label_smoothing": 0.0, "shrinkage": 4.0, "dropout": 0.3}
        if self.trains_backbone:
            chosen |= {"epochs": 8, "batch_size": 64, "learning_rate": _BACKBONE_RATE}
        if self.fine_tune:
            chosen["shrinkage"] = 16.0  # a batch of 64 is a poor sample of a covariance
            chosen["align_until"] = 0.0  # the head comes aligned, and the axis loss keeps it so
        if features and len(tree.classes) < features:
            chosen["discriminants"] = samples <= min(max(FEW_SAMPLES[0], 2 * features), FEW_SAMPLES[1])
        batches = math.ceil(samples / self._with(chosen).batch_size)
        if self.layers:
            chosen["unassigned_gain"] = 0.1
        else:
            chosen["dimensions"] = max(self.dimensions, 32 * math.ceil(axes / 32) + 32)
            width = self._with(chosen).dimensions
            chosen["hidden"] = max(self.hidden, min(2 * width, 2 * WIDE))
            if not self.fine_tune:
                epochs = max(round(self.epochs * min(WIDE / width, 1)), 10)
                chosen["epochs"] = max(epochs, math.ceil(FEWEST_HEAD_BATCHES / batches))
        # The paper's schedule needs many batches. Where there are few, or where a loss holds the axes in place,
        # Q is solved exactly before each of the first epochs, and the network then settles into it.
        if self.layers and not method.uses("axis"):
            chosen |= {"solver": "cayley", "align_until": 1.0}
        elif self._with(chosen).dimensions > WIDE:
            chosen["align_every"] = batches * math.ceil(self._with(chosen).epochs / 5)
        else:
            chosen["align_every"] = batches
        return self._with(chosen)

    def for_pretrained(self, weight_size: float) -> Self:
        """Choose how to fine-tune a backbone whose weights are typically of this size, before `settle`.

        The head first learns the features that the pretrained BatchNorm statistics give, and a batch's own would give
        it others. Adam moves a weight by about the learning rate whatever its size, so small weights need a low one.
        """
        if self.backbone == "small-cnn" and not self.weights:  # which is the one that comes untrained
            return self
        rate = min(_BACKBONE_RATE, float(f"{_RELATIVE_STEP * weight_size:.0e}"))
        return self._with({"freeze_batch_norm": True, "learning_rate": rate})

    def before_fine_tuning(self, samples: int, tree: ConceptTree) -> Self:
        """The same head on the frozen backbone, with the schedule that such a head gets by default."""
        schedule = {"fine_tune", "epochs", "batch_size", "learning_rate", "align_every", "align_until"}
        return self.of(self.model_dump(exclude=schedule)).settle(samples, tree)

    def check(self, axes: int) -> None:
        """Refuse what cannot be trained on a tree with so many axes."""
        if self.layers and self.fine_tune:
            raise HastcwError(
                "Give either --fine-tune, which trains the backbone under the head, "
                "or --layers, which puts the concept layers inside it."
            )
        if self.classes == "all" and not self.is_solved:
            raise HastcwError(f"The method {self.method} learns only classes with samples. --classes all needs prior.")
        width = self.dimensions if "dimensions" in self.model_fields_set else axes
        limit = MOST_SOLVED_AXES if self.is_solved else MOST_AXES
        if width > limit and not self.layers:
            raise HastcwError(
                f"The head would need {width:,} axes, and the limit is {limit:,}.\n"
                "Train on one branch with --root and --skip-unmatched, or merge classes with --labels."
            )

    def method_for(self, axes: int) -> Method:
        """What `method` stands for with these settled settings."""
        method = METHODS[self.method]
        can_decide = 0 < axes <= self.dimensions and not self.layers
        return method if can_decide or method.is_solved or method.classifier == "linear" else FREE_TREE

    def _with_method(self) -> Self:
        """A setting that only a trained network has selects `tree`, which still counts as not given."""
        given = self.model_fields_set
        of_networks = [name for name, value in self if name in given - _OF_EVERY_METHOD]
        of_networks = [name for name in of_networks if name not in ("layers", "fine_tune") or getattr(self, name)]
        if not (of_networks and self.is_solved):
            return self
        if "method" in given:
            remedy = "Leave them out, or choose a method that trains a network, such as tree."
            refuse(
                f"The method {self.method} is solved and not trained, so it has no such settings", of_networks, remedy
            )
        return self.model_construct(given, **dict(self) | {"method": "tree"})

    def _with(self, chosen: Mapping[str, Any]) -> Self:
        return self.model_copy(update={name: chosen[name] for name in chosen.keys() - self.model_fields_set})


def _fault(name: str, value: Any, message: str) -> str:
    if name in Config.model_fields:
        return f"{name} = {reprlib.repr(value)}: {message[0].lower()}{message[1:]}"
    if name in _NOT_SETTINGS:
        return f"{name!r} says nothing of how to train, so it is no setting; give it as --{name.replace('_', '-')}"
    near = process.extractOne(name, list(Config.model_fields), scorer=fuzz.ratio, score_cutoff=60)
    return f"there is no setting {name!r}" + (f"; did you mean {near[0]!r}?" if near else "")


def read_settings(path: Path) -> dict[str, Any]:
    """The settings in a TOML, YAML or JSON file. `image-size` and `Image Size` both mean `image_size`."""
    text, suffix = unfenced(read_text(path)), path.suffix.lower()
    if suffix not in (".toml", ".json"):
        read_nodes(path)  # for its limit on aliases, which PyYAML lacks
    try:
        pairs = _pairs(text, suffix)
    except Exception as fault:  # On a tagged value such as `!!int`, PyYAML raises nearly every kind.
        raise HastcwError(f"{path} cannot be read as settings: {fault}") from None
    if not isinstance(pairs, tuple):
        raise HastcwError(f"{path} should hold one setting a line, such as `epochs: 20` (in TOML, `epochs = 20`).")
    names = [re.sub(r"[- ]", "_", str(name).lower()).encode(errors="replace").decode() for name, _ in pairs]
    refuse(f"{path} is unclear", [f"it sets {name!r} twice" for name, times in Counter(names).items() if times > 1])
    return {name: value for name, (_, value) in zip(names, pairs, strict=True)}


class _PairLoader(yaml.SafeLoader):
    """A dict would hide a repeated key."""


_PairLoader.add_constructor("tag:yaml.org,2002:map", lambda loader, node: tuple(loader.construct_pairs(node, True)))


def _pairs(text: str, suffix: str) -> object:
    if suffix == ".toml":
        return tuple(tomllib.loads(text).items())
    return json.loads(text, object_pairs_hook=tuple) if suffix == ".json" else yaml.load(text, _PairLoader) or ()
