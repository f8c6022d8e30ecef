"""A model from a method and settings: a new one for some samples, or one that was saved."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import nn

from hastcw.encoders.backbones import Backbone, build_backbone
from hastcw.errors import HastcwError, HastcwWarning
from hastcw.graph.tree import ConceptTree
from hastcw.training.config import Config
from hastcw.training.feeds import Feed
from hastcw.training.methods import Method
from hastcw.training.networks import Architecture, ConceptModel, Converted, Head, Headed, Learner, blank_images
from hastcw.training.objective import axis_shares
from hastcw.training.processes import seeded
from hastcw.training.scaling import centre_and_scale, discriminants


def architecture(method: Method, config: Config) -> Architecture:
    sizes = config.model_dump(include={"layers", "dimensions", "hidden", "discriminants", "dropout", "shrinkage"})
    return Architecture(method.targets is not None, method.gain, method.classifier == "evidence", **sizes)


def new_model(
    backbone: Backbone | None, tree: ConceptTree, method: Method, config: Config, training: Feed
) -> ConceptModel:
    """On the feed's device, with seeded weights and the statistics of its samples. A head takes a feed of features."""
    parts = architecture(method, config)
    sample = np.random.default_rng(config.seed).permutation(len(training))[: training.sample_size]
    model: ConceptModel
    with seeded(training.device, config.seed, 1):
        if backbone is not None and parts.layers:
            model = Converted(backbone, tree, parts, (inputs for inputs, _ in training.over(sample)))
        else:
            features = next(training.inputs([sample], None)).numpy()
            head = Head(features.shape[1], tree, parts)
            model = head if backbone is None else Headed(backbone, head)
            _prepare(model.learner, features, tree.membership.labels[training.labels[sample].numpy()], tree, parts)
    model.learner.start_at(axis_shares(training.labels, tree), config.unassigned_gain)
    return model.to(training.device)


def _prepare(head: Learner, features: np.ndarray, labels: csr_array, tree: ConceptTree, parts: Architecture) -> None:
    centre, scale = centre_and_scale(features, labels)
    fixed = {"centre": centre, "scale": scale}
    if parts.discriminants:
        fixed["encoder.0.1.weight"] = discriminants(features, labels[:, tree.positions(tree.classes)], scale)
    head.load_state_dict({name: torch.from_numpy(values) for name, values in fixed.items()}, strict=False)


def saved_model(
    recipe: dict[str, Any] | None, tree: ConceptTree, method: Method, config: Config, weights: Mapping[str, np.ndarray]
) -> ConceptModel:
    """Built again from what a run recorded, with no download."""
    parts = architecture(method, config)
    model: ConceptModel
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
        warnings.simplefilter("ignore", HastcwWarning)  # such as of concepts without an axis, which training gave
        if recipe is None:
            model = Head(len(weights["centre"]), tree, parts)
        elif parts.layers:
            model = Converted(backbone := build_backbone(recipe), tree, parts, [blank_images(backbone)])
        else:
            model = Headed(backbone := build_backbone(recipe), Head(backbone.width, tree, parts))
    _fill(model, weights, recipe)
    return model.eval()


def saved_backbone(recipe: dict[str, Any], weights: Mapping[str, np.ndarray]) -> Backbone:
    with torch.random.fork_rng(devices=[]):
        _fill(backbone := build_backbone(recipe), weights, recipe)
    return backbone


def _fill(module: nn.Module, weights: Mapping[str, np.ndarray], recipe: dict[str, Any] | None) -> None:
    """Load a run's weights into what was built from its record."""
    try:
        module.load_state_dict({name: torch.asarray(array, copy=True) for name, array in weights.items()})
    except RuntimeError:
        # transformers renames a model's modules between releases.
        release = recipe and recipe.get("config", {}).get("transformers_version")
        remedy = f"It was trained with transformers {release}: pip install transformers=={release}" if release else ""
        raise HastcwError(
            f"The run's weights do not fit the model that its run.json describes.\n"
            f"{remedy or 'If that file was edited, put it back as it was.'}"
        ) from None


def trained_part(model: ConceptModel, config: Config) -> ConceptModel:
    """What a feed's batches go into: all but a frozen backbone."""
    return model.learner if isinstance(model, Headed) and not config.fine_tune else model
