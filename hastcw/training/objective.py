"""What training minimises: cross-entropy, and the losses that the method turns on."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hastcw.graph.tree import ConceptTree
from hastcw.models.networks import Learner
from hastcw.nn.axis_loss import AxisLoss
from hastcw.nn.cpcc_loss import cpcc_loss
from hastcw.nn.distributed import gather
from hastcw.nn.precision import widened
from hastcw.nn.semantic_loss import SemanticConstraintLoss
from hastcw.training.config import Config
from hastcw.training.methods import METHODS
from hastcw.training.processes import has_bfloat16


class Objective(nn.Module):
    """(inputs, labels) → each weighted loss by name. It holds the learner, so that one wrapper shares all gradients.

    `shares` are the shares of the training images that lie under each of `tree.axes`.
    """

    def __init__(self, learner: Learner, tree: ConceptTree, config: Config, shares: Tensor) -> None:
        super().__init__()
        self.learner, self.config, self.method = learner, config, METHODS[config.method]
        device = learner.temperature.device
        self.mixed = config.precision == "bfloat16" or (config.precision == "auto" and has_bfloat16(device))
        self.relations = tree.spans.to(device)
        self.classes, self.axes = (tree.index(ids).to(device) for ids in (tree.classes, tree.axes))
        self.semantic_loss = SemanticConstraintLoss(
            tree,
            alpha=config.alpha * self.method.brother,
            beta=config.beta * self.method.cousin,
            brother_margin=config.brother_margin,
            cousin_margin=config.cousin_margin,
            reduction=config.reduction,
        )
        held = learner.axes.values() if self.method.axis and tree.axes else ()
        self.axis_losses = nn.ModuleList(AxisLoss(shares[: len(axes)]) for axes in held).to(device)

    def per_axis_parameters(self) -> Iterator[nn.Parameter]:
        """The gains, scales and biases, which have far to go and so learn faster than the rest."""
        yield from self.learner.gain.parameters()
        yield from self.axis_losses.parameters()

    def precision(self) -> AbstractContextManager[object]:
        """Autocast, if it is on. The concept layers and the losses keep to float32 whatever it says."""
        return torch.autocast(self.classes.device.type, torch.bfloat16) if self.mixed else nullcontext()

    def forward(self, inputs: Tensor, labels: Tensor) -> dict[str, Tensor]:
        with self.precision():
            logits, z, activations = self.learner(inputs)
        method, z = self.method, widened(z)
        columns = torch.searchsorted(self.classes, labels)
        losses = {"class": F.cross_entropy(widened(logits), columns, label_smoothing=self.config.label_smoothing)}
        if self.axis_losses:
            under = self.relations.is_under(labels[:, None], self.axes)
            layers = zip(self.axis_losses, activations.values(), strict=True)
            losses["axis"] = method.axis * torch.stack([loss(widened(a), under) for loss, a in layers]).mean()
        if method.brother or method.cousin:
            losses["semantic"] = self.semantic_loss(z, labels)
        if method.cpcc:
            losses["cpcc"] = method.cpcc * cpcc_loss(gather(z), gather(labels), self.relations)
        return losses
