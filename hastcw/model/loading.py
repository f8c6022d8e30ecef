"""An encoder from settings, and a whole model from what was stored. A solved one on arrays needs no torch."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hastcw.data.cache import image_tones
from hastcw.data.samples import Samples
from hastcw.encoders.encoder import ArrayEncoder, Encoder
from hastcw.graph.tree import ConceptTree
from hastcw.labels import label_space
from hastcw.model.fitted import Fitted
from hastcw.model.head import Head
from hastcw.model.prior.head import PriorHead
from hastcw.training.config import Config
from hastcw.training.progress import Summary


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
    if summary.method.is_solved and recipe is None:
        return Fitted(ArrayEncoder(len(weights["centre"]), feature_names), PriorHead.of(space, weights), summary)

    import torch

    from hastcw.encoders.photos import PhotoEncoder
    from hastcw.model.network import NetworkHead
    from hastcw.training.assembly import saved_backbone, saved_model
    from hastcw.training.processes import choose_device

    def part(prefix: str) -> dict[str, Any]:
        return {name.removeprefix(prefix): array for name, array in weights.items() if name.startswith(prefix)}

    head: Head
    backbone: Any
    if recipe is not None and summary.method.is_solved:
        tensors = {name: torch.tensor(array) for name, array in part("backbone.").items()}
        backbone = saved_backbone(recipe, tensors).to(choose_device(device))
        head = PriorHead.of(space, part("learner."))
    else:
        tensors = {name: torch.tensor(array) for name, array in weights.items()}
        model = saved_model(recipe, tree, summary.method, summary.config, tensors).to(choose_device(device))
        backbone, head = getattr(model, "backbone", None), NetworkHead(space, model, summary.config)
    encoder: Encoder = ArrayEncoder(len(weights["centre"]), feature_names) if recipe is None else PhotoEncoder(backbone)
    return Fitted(encoder, head, summary)


def new_encoder(
    samples: Samples, config: Config, device: str | None, recipe: dict[str, Any] | None = None
) -> tuple[Encoder, Config]:
    """The encoder that the settings name, and those with its size. A resumed run gives its backbone's `recipe`."""
    if config.backbone is None:
        return ArrayEncoder(samples.width or 0, samples.feature_names), config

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
        backbone.adopt({"preprocessing": {"tones": image_tones(samples.files)}})
        if not config.centre_crop:
            backbone.see_whole()
    return PhotoEncoder(backbone), config.model_copy(update={"image_size": backbone.preprocessing.image_size})
