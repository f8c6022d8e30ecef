"""The image model: a head on a frozen backbone, or a backbone with concept layers inside it."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from hastcw.errors import HastcwWarning
from hastcw.graph.tree import ConceptTree
from hastcw.models.backbones import Backbone, build_backbone
from hastcw.nn.activation import channel_dim_of, pool, record
from hastcw.nn.convert import convert
from hastcw.nn.converted import ConvertedLayer, named_layers
from hastcw.nn.gain import AxisGain
from hastcw.nn.whitening import ConceptWhitening
from hastcw.training.config import Config
from hastcw.training.methods import METHODS


class Outputs(NamedTuple):
    logits: Tensor
    """(N, classes), in the order of `tree.classes`."""
    z: Tensor
    """(N, C) The deepest concept layer's pooled output, after the gain."""
    activations: dict[str, Tensor]
    """Each concept layer's pooled output before the gain, deepest last."""


class Learner(nn.Module, ABC):
    """The part of a model that is trained. It takes features or images, and gives `Outputs`."""

    temperature: Tensor
    """Divides the logits before a softmax, so that the probabilities can be believed."""

    def __init__(self, tree: ConceptTree, config: Config, widths: dict[str, int], features: int) -> None:
        """`widths` gives each concept layer's channels, deepest last. The classifier reads so many `features`."""
        super().__init__()
        self.axes = {name: tree.axes[:width] for name, width in widths.items()}
        self.gain = AxisGain([*widths.values()][-1]) if METHODS[config.method].gain else nn.Identity()
        self.classifier = nn.Linear(features, len(tree.classes))
        self.register_buffer("temperature", torch.tensor(1.0))

    @abstractmethod
    def concept_layer(self, name: str) -> nn.Module:
        """The module whose output is `Outputs.activations[name]`, before pooling."""

    def probabilities(self, logits: Tensor) -> Tensor:
        return (logits / self.temperature.to(logits)).softmax(1)

    @contextmanager
    def without_axes(self) -> Iterator[None]:
        """Zero the concept axes inside the block, to see how much the answers rely on them."""

        def zero(count: int, layer: nn.Module, _: object, output: Tensor) -> Tensor:
            return output.index_fill(channel_dim_of(layer, output.shape), torch.arange(count, device=output.device), 0)

        with ExitStack() as hooks:
            for name, axes in self.axes.items():
                hooks.enter_context(self.concept_layer(name).register_forward_hook(partial(zero, len(axes))))
            yield


class Head(Learner):
    """Features (N, width) → two linear layers → the concept layer → the gain → a linear classifier."""

    centre: Tensor
    scale: Tensor

    def __init__(self, width: int, tree: ConceptTree, config: Config) -> None:
        super().__init__(tree, config, {"head": config.dimensions}, config.dimensions)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.encoder = nn.Sequential(
            nn.Dropout(config.dropout),
            nn.Linear(width, config.hidden),
            nn.GELU(),
            nn.Dropout(config.dropout),
            nn.Linear(config.hidden, config.dimensions),
        )
        self.concepts = (
            ConceptWhitening(config.dimensions, tree, shrinkage=config.shrinkage)
            if METHODS[config.method].targets
            else nn.BatchNorm1d(config.dimensions)
        )

    def standardise_by(self, features: Tensor) -> None:
        deviation = features.std(0)
        self.centre.copy_(features.mean(0))
        # A feature that hardly varies in training must not be blown up when it does vary later.
        self.scale.copy_(deviation.clamp(min=0.01 * float(deviation.mean()) + 1e-12))

    def forward(self, features: Tensor) -> Outputs:
        activations = self.concepts(self.encoder((features - self.centre) / self.scale))
        z = self.gain(activations)
        return Outputs(self.classifier(z), z, {"head": activations})

    def concept_layer(self, name: str) -> nn.Module:
        return self.concepts


class Frozen(nn.Module):
    """Images (N, 3, H, W) → a backbone that is not trained → a `Head`."""

    def __init__(self, backbone: Backbone, tree: ConceptTree, config: Config) -> None:
        super().__init__()
        self.backbone = backbone
        self.learner = Head(backbone.width, tree, config)

    def forward(self, images: Tensor) -> Outputs:
        return self.learner(self.backbone(images))


class FineTuned(Learner):
    """Images (N, 3, H, W) → a backbone that holds the concept layers → a linear classifier.

    The concept layers start from the statistics of `batches`, which are not read by a method that does not whiten.
    """

    def __init__(self, backbone: Backbone, tree: ConceptTree, config: Config, batches: Iterable[Tensor]) -> None:
        if METHODS[config.method].targets:
            backbone.network = convert(
                backbone.network, tree, layers=config.layers, batches=batches, shrinkage=config.shrinkage
            )
        with torch.no_grad(), record(backbone.network, config.layers) as seen:
            backbone(blank_images(backbone))
        super().__init__(tree, config, {name: maps.shape[1] for name, maps in seen.items()}, backbone.width)
        self.backbone = backbone

    @property
    def learner(self) -> Learner:
        return self

    def forward(self, images: Tensor) -> Outputs:
        with record(self.backbone.network, list(self.axes)) as seen:
            features = self.backbone(images)
        activations = {name: pool(seen[name]) for name in self.axes}
        return Outputs(self.classifier(features), self.gain([*activations.values()][-1]), activations)

    def concept_layer(self, name: str) -> nn.Module:
        layer = dict(named_layers(self.backbone.network))[name]
        return layer.whitening if isinstance(layer, ConvertedLayer) else layer


ConceptModel = Frozen | FineTuned


def saved_model(recipe: dict[str, Any], tree: ConceptTree, config: Config, weights: Path) -> ConceptModel:
    """Build the model again from a run's files, with no download."""
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
        warnings.simplefilter("ignore", HastcwWarning)  # such as of concepts without an axis, which training gave
        backbone = build_backbone(recipe)
        model: ConceptModel
        if config.layers:
            model = FineTuned(backbone, tree, config, [blank_images(backbone)])
        else:
            model = Frozen(backbone, tree, config)
    model.load_state_dict(load_file(weights))
    return model.eval()


def blank_images(backbone: Backbone, count: int = 2) -> Tensor:
    """An input of the right shape, on the backbone's device."""
    size = backbone.preprocessing.image_size
    return next(backbone.parameters()).new_zeros(count, 3, size, size)
