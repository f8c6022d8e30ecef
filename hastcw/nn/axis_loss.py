"""The loss that holds each axis to its concept."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class AxisLoss(nn.Module):
    """Binary cross-entropy of s ẑ + b on each of k axes against "is the image under this concept?".

    The scale s > 0 and the bias b are learned. `shares` (k,) are the concepts' shares p of the training images.
    Positives weigh (1 − p) / p, so that a rare concept's few images count as much as all the others.
    """

    positive_weight: Tensor

    def __init__(self, shares: Tensor) -> None:
        super().__init__()
        self.log_scale = nn.Parameter(torch.zeros(len(shares)))
        self.bias = nn.Parameter(torch.zeros(len(shares)))
        self.register_buffer("positive_weight", torch.where(shares > 0, (1 - shares) / shares, 0).float())

    def forward(self, activations: Tensor, under: Tensor) -> Tensor:
        """`activations` is (N, C), and the mask `under` (N, K). The first k columns of each count."""
        k = len(self.bias)
        logits = activations[:, :k] * self.log_scale.exp() + self.bias
        return F.binary_cross_entropy_with_logits(logits, under[:, :k].to(logits), pos_weight=self.positive_weight)
