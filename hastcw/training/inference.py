"""Running a trained learner over a split."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from hastcw.errors import HastcwError
from hastcw.graph.tree import ConceptTree
from hastcw.metrics.latents import Latents
from hastcw.models.networks import Learner, Outputs
from hastcw.nn.batches import evaluating
from hastcw.nn.distributed import gather
from hastcw.nn.readout import AxisGain
from hastcw.terminal import track
from hastcw.training.feeds import Feed

RANKED = 20
"""How many of an image's likeliest classes its latents keep."""


def infer(learner: Learner, batches: Iterable[tuple[Tensor, Tensor]]) -> Outputs:
    """The outputs for all the images, on the CPU. Processes divide the work, and each gets the whole."""
    rows = []
    with evaluating(learner):
        for inputs, _ in batches:
            logits, z, activations = learner(inputs)
            rows.append([gather(tensor).cpu() for tensor in (logits, z, *activations.values())])
    logits, z, *layers = (torch.cat(column) for column in zip(*rows, strict=True))
    if not (logits.isfinite().all() and z.isfinite().all()):
        raise HastcwError(
            "The model's outputs are infinite or NaN, so its training diverged.\n"
            "The usual cause is too high a learning rate: start again with --overwrite and a tenth of it."
        )
    return Outputs(logits, z, dict(zip(learner.axes, layers, strict=True)))


def embed(
    learner: Learner, feed: Feed, tree: ConceptTree, labels: Sequence[str], ids: Sequence[str]
) -> tuple[Latents, dict[str, np.ndarray]]:
    """The images' latents, and the concept axes' activations (images, axes) in each of the shallower layers."""
    outputs = infer(learner, track(feed.over(), f"Latents of {len(feed):,} images"))
    with learner.without_axes():
        without_axes = infer(learner, track(feed.over(), "The same without the axes")).logits
    classes = np.array(tree.classes)
    *shallower, deepest = learner.axes
    latents = Latents(
        z=outputs.z.numpy(),
        labels=np.array(labels),
        predicted=classes[outputs.logits.argmax(1).numpy()],
        paths=np.array(ids),
        axes=np.array(learner.axes[deepest], dtype=str),
        ranked=classes[outputs.logits.argsort(dim=1, descending=True, stable=True)[:, :RANKED].numpy()],
        gain=learner.gain.log_gain.detach().exp().cpu().numpy() if isinstance(learner.gain, AxisGain) else None,
        predicted_without_axes=classes[without_axes.argmax(1).numpy()],
    )
    return latents, {name: outputs.activations[name][:, : len(learner.axes[name])].numpy() for name in shallower}
