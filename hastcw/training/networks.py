"""The models: a head on a backbone's features, or a backbone with concept layers inside it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from hastcw.encoders.backbones import Backbone
from hastcw.graph.tree import ConceptTree
from hastcw.labels import label_space
from hastcw.nn.activation import channel_dim_of, pool, record
from hastcw.nn.alignment import spread
from hastcw.nn.convert import convert
from hastcw.nn.converted import ConvertedLayer, named_layers
from hastcw.nn.readout import AxisGain, Evidence, Lines
from hastcw.nn.whitening import ConceptWhitening


class Outputs(NamedTuple):
    logits: Tensor
    """(N, classes), in the order of `tree.classes`. With several labels a sample, one for each of `tree.axes`."""
    z: Tensor
    """(N, C) The deepest concept layer's pooled output, after the gain."""
    activations: dict[str, Tensor]
    """Each concept layer's pooled output before the gain, deepest last."""


@dataclass(frozen=True)
class Architecture:
    """What a method and a run's settings say of the network."""

    whitens: bool
    gain: bool
    evidence: bool
    layers: tuple[str, ...]
    dimensions: int
    hidden: int
    discriminants: bool
    dropout: float
    shrinkage: float


class Readout(nn.Module):
    """What every head has for turning logits into probabilities. It gives `Outputs`."""

    temperature: Tensor
    """Divides the logits, so that the probabilities can be believed."""

    def __init__(self, width: int, tree: ConceptTree) -> None:
        """`width` is that of the backbone's features."""
        super().__init__()
        space = label_space(tree)
        self.width, self.several_labels = width, space.multi_label
        self.columns = space.columns
        """The concept of each logit."""
        self.lines = Lines(tree, self.columns, neutral=1 if self.several_labels else 0)
        self.register_buffer("temperature", torch.tensor(1.0))

    @property
    def learner(self) -> Self:
        return self

    def probabilities(self, logits: Tensor) -> Tensor:
        """Of each of `columns`. With several labels, no concept is likelier than its ancestors."""
        logits = logits / self.temperature.to(logits)
        return self.lines(logits.sigmoid()).amin(2) if self.several_labels else logits.softmax(1)


class Learner(Readout, ABC):
    """The part of a trained model that holds the concept layers and the classifier."""

    def __init__(self, width: int, tree: ConceptTree, parts: Architecture, channels: dict[str, int]) -> None:
        """`channels` are each concept layer's, deepest last."""
        super().__init__(width, tree)
        deepest = [*channels.values()][-1]
        self.axes = {name: tree.axes[:count] for name, count in channels.items()}
        self.gain = AxisGain(deepest) if parts.gain else nn.Identity()
        read = width if parts.layers else deepest
        self.classifier = Evidence(len(tree.axes)) if parts.evidence else nn.Linear(read, len(self.columns))

    @property
    def named_axes(self) -> tuple[str, ...]:
        """The concepts of the first columns of `z`."""
        return [*self.axes.values()][-1]

    @abstractmethod
    def concept_layer(self, name: str) -> nn.Module:
        """The module whose output is `Outputs.activations[name]`, before pooling."""

    def evidence(self, outputs: Outputs) -> Tensor | None:
        """(N, axes) The terms of the calibrated logits, or None if a free classifier decides."""
        if not isinstance(self.classifier, Evidence):
            return None
        return self.classifier([*outputs.activations.values()][-1]) / self.temperature

    @torch.no_grad()
    def start_at(self, shares: Tensor, unassigned_gain: float) -> None:
        """Set the scales of single axes from the share of the training samples (axes,) under each concept."""
        spreads = spread(shares[: len(self.named_axes)])
        if isinstance(self.gain, AxisGain):
            self.gain.start_at(spreads, unassigned_gain)
        if isinstance(self.classifier, Evidence):
            self.classifier.log_weight.copy_(spreads.where(spreads > 0, unassigned_gain).log())
        if self.several_labels:
            self.classifier.bias.copy_(shares.logit(1e-4))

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
    """Features (N, width) → two linear layers → the concept layer → `z` by the gain, and the logits."""

    centre: Tensor
    scale: Tensor

    def __init__(self, width: int, tree: ConceptTree, parts: Architecture) -> None:
        super().__init__(width, tree, parts, {"head": parts.dimensions})
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        entry: nn.Module = nn.Dropout(parts.dropout)
        inner = len(tree.classes) if parts.discriminants else width
        if parts.discriminants:
            entry = nn.Sequential(entry, nn.Linear(width, inner, bias=False).requires_grad_(False))
        self.encoder = nn.Sequential(
            entry,
            nn.Linear(inner, parts.hidden),
            nn.GELU(),
            nn.Dropout(parts.dropout),
            nn.Linear(parts.hidden, parts.dimensions),
        )
        self.concepts = (
            ConceptWhitening(parts.dimensions, tree, shrinkage=parts.shrinkage)
            if parts.whitens
            else nn.BatchNorm1d(parts.dimensions)
        )

    def forward(self, features: Tensor) -> Outputs:
        activations = self.concepts(self.encoder((features - self.centre) / self.scale))
        z = self.gain(activations)
        if not isinstance(self.classifier, Evidence):
            return Outputs(self.classifier(z), z, {"head": activations})
        evidence = self.classifier(activations)
        return Outputs(evidence if self.several_labels else self.lines(evidence).sum(2), z, {"head": activations})

    def strengths(self, features: Tensor, axes: list[int]) -> Tensor:
        """(axes,) For one sample (1, width), how strongly each of these axes is on: what a heat map shows."""
        return self(features).z[0, axes]

    def with_features(self, features: Tensor) -> tuple[Outputs, Tensor]:
        return self(features), features

    def concept_layer(self, name: str) -> nn.Module:
        return self.concepts


class Headed(nn.Module):
    """Images (N, 3, H, W) → a backbone → a head on its features."""

    def __init__(self, backbone: Backbone, head: Any) -> None:
        super().__init__()
        self.backbone, self.learner = backbone, head

    def forward(self, images: Tensor) -> Outputs:
        return self.learner(self.backbone(images))

    def with_features(self, images: Tensor) -> tuple[Outputs, Tensor]:
        return self.learner.with_features(self.backbone(images))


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
        super().__init__(backbone.width, tree, parts, {name: maps.shape[1] for name, maps in seen.items()})
        self.backbone = backbone

    def forward(self, images: Tensor) -> Outputs:
        return self.with_features(images)[0]

    def with_features(self, images: Tensor) -> tuple[Outputs, Tensor]:
        with record(self.backbone.network, list(self.axes)) as seen:
            features = self.backbone(images)
        activations = {name: pool(seen[name]) for name in self.axes}
        return Outputs(self.classifier(features), self.gain([*activations.values()][-1]), activations), features

    def concept_layer(self, name: str) -> nn.Module:
        layer = dict(named_layers(self.backbone.network))[name]
        return layer.whitening if isinstance(layer, ConvertedLayer) else layer


ConceptModel = Head | Headed | Converted
"""A bare head is the model of a run on arrays. Each has a `learner`, and gives `Outputs`, alone or
`with_features`: the backbone's output, or the array's rows."""


def blank_images(backbone: Backbone, count: int = 2) -> Tensor:
    """An input of the right shape, on the backbone's device."""
    size = backbone.preprocessing.image_size
    return next(backbone.parameters()).new_zeros(count, 3, size, size)
