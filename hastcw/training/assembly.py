"""A model from a method and settings: a new one for some samples, or one that was saved."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hastcw.errors import HastcwWarning
from hastcw.graph.tree import ConceptTree
from hastcw.models.backbones import Backbone, build_backbone
from hastcw.models.networks import Architecture, ConceptModel, Converted, Headed, blank_images
from hastcw.training.config import Config
from hastcw.training.feeds import Feed
from hastcw.training.methods import Method
from hastcw.training.processes import seeded


def architecture(method: Method, config: Config) -> Architecture:
    sizes = config.model_dump(include={"layers", "dimensions", "hidden", "dropout", "shrinkage"})
    return Architecture(whitens=method.targets is not None, gain=method.gain, **sizes)


def new_model(backbone: Backbone, tree: ConceptTree, method: Method, config: Config, training: Feed) -> ConceptModel:
    """On the feed's device, with seeded weights and the statistics of its samples."""
    parts = architecture(method, config)
    sample = np.random.default_rng(config.seed).permutation(len(training))[: training.sample_size]
    with seeded(training.device, config.seed, 1):
        if parts.layers:
            converted = Converted(backbone, tree, parts, (inputs for inputs, _ in training.over(sample)))
            return converted.to(training.device, memory_format=torch.channels_last)
        model = Headed(backbone, tree, parts)
    model.learner.standardise_by(next(training.inputs([sample], None)))
    return model.to(training.device)


def saved_model(
    recipe: dict[str, Any], tree: ConceptTree, method: Method, config: Config, weights: Mapping[str, Tensor]
) -> ConceptModel:
    """Built again from what a run recorded, with no download."""
    parts = architecture(method, config)
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
        warnings.simplefilter("ignore", HastcwWarning)  # such as of concepts without an axis, which training gave
        backbone = build_backbone(recipe)
        model = (
            Converted(backbone, tree, parts, [blank_images(backbone)])
            if parts.layers
            else Headed(backbone, tree, parts)
        )
    model.load_state_dict(weights)
    return model.eval()
