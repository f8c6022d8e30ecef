"""The optimiser, and a learning rate that depends only on how far training has come."""

import math

import torch

from hastcw.training.config import Config
from hastcw.training.objective import Objective

PER_AXIS_RATE = 3e-2
"""The least peak learning rate of the gains, scales and biases."""
_WARM_UP = 0.3


def make_optimizer(objective: Objective, config: Config) -> torch.optim.Optimizer:
    """Weight decay spares biases and scales."""
    per_axis = list(objective.per_axis_parameters())
    others = [p for p in objective.parameters() if p.requires_grad and p not in set(per_axis)]
    rate = config.learning_rate
    groups = [
        {"params": [p for p in others if p.dim() > 1], "peak": rate, "weight_decay": config.weight_decay},
        {"params": [p for p in others if p.dim() <= 1], "peak": rate},
        {"params": per_axis, "peak": max(rate, PER_AXIS_RATE)},
    ]
    return (torch.optim.AdamW if config.optimizer == "adamw" else torch.optim.Adam)(groups, weight_decay=0, fused=True)


def set_learning_rate(optimizer: torch.optim.Optimizer, config: Config, done: float) -> None:
    """`done` is the share of the steps that are behind us."""
    for group in optimizer.param_groups:
        group["lr"] = group["peak"] * (one_cycle(done) if config.schedule == "one-cycle" else 1)


def one_cycle(done: float) -> float:
    """Half a cosine up from 1/25 to 1, and another down to 0."""
    if done < _WARM_UP:
        return 1 - 24 / 25 * (1 + math.cos(math.pi * done / _WARM_UP)) / 2
    return (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2
