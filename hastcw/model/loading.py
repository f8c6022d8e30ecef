"""An encoder from settings, and a whole model from what was stored. A solved one on arrays needs no torch."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hastcw.data.cache import image_tones
from hastcw.data.samples import Samples
from hastcw.encoders.encoder import ArrayEncoder, Encoder, kind_of
from hastcw.encoders.measurements import MeasurementEncoder
from hastcw.graph.tree import ConceptTree
from hastcw.labels import label_space
from hastcw.labels.space import LabelSpace
from hastcw.model.fitted import ENCODER, Fitted
from hastcw.model.head import Head
from hastcw.model.prior.head import PriorHead
from hastcw.training.config import Config
from hastcw.training.progress import Summary

_SMALL = 5_000_000
"""Parameters, up to which an encoder gains too little from bfloat16."""


def load_model(
    summary: Summary,
    recipe: dict[str, Any] | None,
    feature_names: tuple[str, ...] | None,
    tree: ConceptTree,
    weights: Mapping[str, np.ndarray],
    device: str | None,
) -> Fitted:
    """`recipe` is the backbone's, if there is one."""
    space = label_space(tree)

    def part(prefix: str) -> dict[str, Any]:
        return {name.removeprefix(prefix): array for name, array in weights.items() if name.startswith(prefix)}

    encoder: Encoder
    if kind_of(recipe) == "photos":
        from hastcw.encoders.photos import PhotoEncoder

        if not summary.method.is_solved:
            head = _network(summary, recipe, space, weights, device)
            return Fitted(PhotoEncoder(head.module(None).backbone), head, summary)
        return Fitted(
            PhotoEncoder(_backbone(recipe, part("backbone."), device)), PriorHead.of(space, part("learner.")), summary
        )
    if recipe is None:
        encoder = ArrayEncoder(len(weights["centre"]), feature_names)
    elif kind_of(recipe) == "arrays":
        encoder = MeasurementEncoder.of(recipe, feature_names, part(ENCODER))
    else:
        from hastcw.encoders.sentence_model import SentenceModel
        from hastcw.encoders.texts import TextEncoder
        from hastcw.training.processes import choose_device

        encoder = TextEncoder(SentenceModel.of(recipe, part(ENCODER)).to(choose_device(device)))
    own = {name: array for name, array in weights.items() if not name.startswith(ENCODER)}
    head = PriorHead.of(space, own) if summary.method.is_solved else _network(summary, None, space, own, device)
    return Fitted(encoder, head, summary)


def _network(
    summary: Summary, recipe: Any, space: LabelSpace, weights: Mapping[str, np.ndarray], device: str | None
) -> Head:
    from hastcw.model.network import NetworkHead
    from hastcw.training.assembly import saved_model
    from hastcw.training.processes import choose_device

    model = saved_model(recipe, space.tree, summary.method, summary.config, weights)
    return NetworkHead(space, model.to(choose_device(device)), summary.config)


def _backbone(recipe: Any, weights: Mapping[str, np.ndarray], device: str | None) -> Any:
    from hastcw.training.assembly import saved_backbone
    from hastcw.training.processes import choose_device

    return saved_backbone(recipe, weights).to(choose_device(device))


def new_encoder(
    samples: Samples, config: Config, device: str | None, recipe: dict[str, Any] | None = None
) -> tuple[Encoder, Config]:
    """The encoder that the settings name, and those with its size. A resumed run gives its backbone's `recipe`."""
    if config.backbone is None:
        if config.prepare and MeasurementEncoder.suits(samples):
            return MeasurementEncoder.fitted(samples, config.seed), config
        return ArrayEncoder(samples.width or 0, samples.feature_names), config
    if samples.kind == "texts":
        return _new_text_encoder(config.backbone, config.precision, device), config

    from hastcw.encoders.backbones import load_backbone
    from hastcw.encoders.photos import PhotoEncoder
    from hastcw.nn.convert import check_layers
    from hastcw.training.processes import choose_device, seeded

    with seeded(place := choose_device(device), config.seed):
        backbone = load_backbone(config.backbone, weights=config.weights, image_size=config.image_size).to(place)
    if recipe is not None:
        backbone.adopt(recipe)
    else:
        if config.layers:
            check_layers(backbone.network, config.layers)
            backbone.check_connected(config.layers)
        precision = "float32" if config.trains_backbone else _precision(backbone, config.precision)
        backbone.adopt({"preprocessing": {"tones": image_tones(samples.files)}, "precision": precision})
        if not config.centre_crop:
            backbone.see_whole(frozen=not config.trains_backbone)
    return PhotoEncoder(backbone), config.model_copy(update={"image_size": backbone.preprocessing.image_size})


def _new_text_encoder(name: str, precision: str, device: str | None) -> Encoder:
    from hastcw.encoders.sentence_model import SentenceModel
    from hastcw.encoders.texts import TextEncoder
    from hastcw.training.processes import choose_device

    model = SentenceModel.load(name.removeprefix("hf:")).to(choose_device(device))
    model.recipe.precision = _precision(model, precision)
    return TextEncoder(model)


def _precision(network: Any, asked: str) -> str:
    return "float32" if asked == "auto" and sum(tensor.numel() for tensor in network.parameters()) < _SMALL else asked
