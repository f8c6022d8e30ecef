"""The models: a head on a backbone's features, or a backbone with concept layers inside it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from hastcw.graph.tree import ConceptTree
from hastcw.models.backbones import Backbone
from hastcw.nn.activation import channel_dim_of, pool, record
from hastcw.nn.convert import convert
from hastcw.nn.converted import ConvertedLayer, named_layers
from hastcw.nn.readout import AxisGain
from hastcw.nn.whitening import ConceptWhitening


class Outputs(NamedTuple):
    logits: Tensor
    """(N, classes), in the order of `tree.classes`."""
    z: Tensor
    """(N, C) The deepest concept layer's pooled output, after the gain."""
    activations: dict[str, Tensor]
    """Each concept layer's pooled output before the gain, deepest last."""


@dataclass(frozen=True)
class Architecture:
    """What a method and a run's settings say of the network."""

    whitens: bool
    gain: bool
    layers: tuple[str, ...]
    dimensions: int
    hidden: int
    dropout: float
    shrinkage: float


class Learner(nn.Module, ABC):
    """The part of a model that holds the concept layers and the classifier. It gives `Outputs`."""

    temperature: Tensor
    """Divides the logits before a softmax, so that the probabilities can be believed."""

    def __init__(self, tree: ConceptTree, parts: Architecture, widths: dict[str, int], features: int) -> None:
        """`widths` gives each concept layer's channels, deepest last. The classifier reads so many `features`."""
        super().__init__()
        self.axes = {name: tree.axes[:width] for name, width in widths.items()}
        self.gain = AxisGain([*widths.values()][-1]) if parts.gain else nn.Identity()
        self.classifier = nn.Linear(features, len(tree.classes))
        self.register_buffer("temperature", torch.tensor(1.0))

    @property
    def named_axes(self) -> tuple[str, ...]:
        """The concepts of the first columns of `z`."""
        return [*self.axes.values()][-1]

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

    def __init__(self, width: int, tree: ConceptTree, parts: Architecture) -> None:
        super().__init__(tree, parts, {"head": parts.dimensions}, parts.dimensions)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.encoder = nn.Sequential(
            nn.Dropout(parts.dropout),
            nn.Linear(width, parts.hidden),
            nn.GELU(),
            nn.Dropout(parts.dropout),
            nn.Linear(parts.hidden, parts.dimensions),
        )
        self.concepts = (
            ConceptWhitening(parts.dimensions, tree, shrinkage=parts.shrinkage)
            if parts.whitens
            else nn.BatchNorm1d(parts.dimensions)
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


class Headed(nn.Module):
    """Images (N, 3, H, W) → a backbone → a `Head`."""

    def __init__(self, backbone: Backbone, tree: ConceptTree, parts: Architecture) -> None:
        super().__init__()
        self.backbone = backbone
        self.learner = Head(backbone.width, tree, parts)

    def forward(self, images: Tensor) -> Outputs:
        return self.learner(self.backbone(images))


class Converted(Learner):
    """Images (N, 3, H, W) → a backbone that holds the concept layers → a linear classifier.

    The concept layers start from the statistics of `batches`, which are not read by a method that does not whiten.
    """

    def __init__(self, backbone: Backbone, tree: ConceptTree, parts: Architecture, batches: Iterable[Tensor]) -> None:
        if parts.whitens:
            backbone.network = convert(
                backbone.network, tree, layers=parts.layers, batches=batches, shrinkage=parts.shrinkage
            )
        with torch.no_grad(), record(backbone.network, parts.layers) as seen:
            backbone(blank_images(backbone))
        super().__init__(tree, parts, {name: maps.shape[1] for name, maps in seen.items()}, backbone.width)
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


ConceptModel = Headed | Converted


def blank_images(backbone: Backbone, count: int = 2) -> Tensor:
    """An input of the right shape, on the backbone's device."""
    size = backbone.preprocessing.image_size
    return next(backbone.parameters()).new_zeros(count, 3, size, size)
