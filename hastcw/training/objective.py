"""What training minimises: the method's losses, which are all called as `loss(outputs, labels)`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hastcw.graph.tree import ConceptTree
from hastcw.labels import label_space
from hastcw.nn.distributed import gather
from hastcw.nn.losses import AxisLoss, MembershipRows, cpcc_loss
from hastcw.nn.precision import widened
from hastcw.nn.readout import AxisGain, Evidence
from hastcw.nn.semantic_loss import SemanticConstraintLoss
from hastcw.training.config import Config
from hastcw.training.methods import Method
from hastcw.training.networks import Learner, Outputs

PER_AXIS_RATE = 3e-2
"""The least peak learning rate of the gains, scales and biases, which have far to go."""


def axis_shares(labels: Tensor, tree: ConceptTree) -> Tensor:
    """(axes,) The share of these samples under each of `tree.axes`."""
    return torch.from_numpy(tree.membership.totals(labels.cpu().numpy()))[label_space(tree).first_axis :] / len(labels)


@dataclass(frozen=True)
class Task:
    """What a loss is made for."""

    tree: ConceptTree
    config: Config
    learner: Learner
    shares: Tensor
    """(axes,) The share of the training samples under each of `tree.axes`."""


class ClassLoss(nn.Module):
    """Cross-entropy of (logits, positions): over the classes, or with several labels summed over the concepts."""

    columns: Tensor

    def __init__(self, tree: ConceptTree, smoothing: float = 0) -> None:
        super().__init__()
        space = label_space(tree)
        self.smoothing, self.first = smoothing, space.first_axis
        self.rows = MembershipRows(tree.membership) if space.multi_label else None
        self.register_buffer("columns", tree.index(tree.classes), persistent=False)

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        if self.rows is None:
            return F.cross_entropy(logits, torch.searchsorted(self.columns, labels), label_smoothing=self.smoothing)
        under = self.rows(labels)[:, self.first :].to(logits)
        under = under.lerp(under.mean(0), self.smoothing)
        return F.binary_cross_entropy_with_logits(logits, under, reduction="sum") / len(logits)


class _ClassLoss(nn.Module):
    def __init__(self, task: Task) -> None:
        super().__init__()
        self.loss = ClassLoss(task.tree, task.config.label_smoothing)

    def forward(self, outputs: Outputs, labels: Tensor) -> Tensor:
        return self.loss(widened(outputs.logits), labels)


class _AxisLosses(nn.Module):
    """The mean over the concept layers."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.rows, self.first = MembershipRows(task.tree.membership), label_space(task.tree).first_axis
        self.layers = nn.ModuleList(AxisLoss(task.shares[: len(axes)]) for axes in task.learner.axes.values())

    def forward(self, outputs: Outputs, labels: Tensor) -> Tensor:
        under, layers = self.rows(labels)[:, self.first :], zip(self.layers, outputs.activations.values(), strict=True)
        return torch.stack([loss(widened(activations), under) for loss, activations in layers]).mean()


class _SemanticLoss(nn.Module):
    def __init__(self, task: Task, brother: float, cousin: float) -> None:
        super().__init__()
        config = task.config
        margins = config.model_dump(include={"brother_margin", "cousin_margin", "reduction", "relative"})
        self.loss = SemanticConstraintLoss(
            task.tree, alpha=config.alpha * brother, beta=config.beta * cousin, **margins
        )

    def forward(self, outputs: Outputs, labels: Tensor) -> Tensor:
        return self.loss(widened(outputs.z), labels)


class _CpccLoss(nn.Module):
    def __init__(self, task: Task) -> None:
        super().__init__()
        self.rows = MembershipRows(task.tree.membership)

    def forward(self, outputs: Outputs, labels: Tensor) -> Tensor:
        return cpcc_loss(gather(widened(outputs.z)), gather(labels), self.rows)


LOSSES: dict[str, Callable[..., nn.Module]] = {
    "class": _ClassLoss,
    "axis": _AxisLosses,
    "semantic": _SemanticLoss,
    "cpcc": _CpccLoss,
}


class Objective(nn.Module):
    """(outputs, labels) → each of the method's weighted losses, by name."""

    def __init__(self, method: Method, task: Task) -> None:
        super().__init__()
        terms = [term for term in method.losses if term.loss != "axis" or task.tree.axes]
        self.weights = {term.loss: term.weight for term in terms}
        self.losses = nn.ModuleDict({term.loss: LOSSES[term.loss](task, **term.options) for term in terms})

    def forward(self, outputs: Outputs, labels: Tensor) -> dict[str, Tensor]:
        return {name: self.weights[name] * loss(outputs, labels) for name, loss in self.losses.items()}


def parameter_groups(module: nn.Module, learning_rate: float, weight_decay: float) -> list[dict[str, Any]]:
    """For an optimiser. Weight decay spares biases and scales, and those of single axes learn faster."""
    parts = (part for part in module.modules() if isinstance(part, AxisGain | AxisLoss | Evidence))
    per_axis = [p for part in parts for p in part.parameters()]
    others = [p for p in module.parameters() if p.requires_grad and p not in set(per_axis)]
    return [
        {"params": [p for p in others if p.dim() > 1], "lr": learning_rate, "weight_decay": weight_decay},
        {"params": [p for p in others if p.dim() <= 1], "lr": learning_rate, "weight_decay": 0},
        {"params": per_axis, "lr": max(learning_rate, PER_AXIS_RATE), "weight_decay": 0},
    ]
