"""One learned scale an axis. Whitening says what an axis means, and the gain says how much it counts."""

import torch
from torch import Tensor, nn


class AxisGain(nn.Module):
    """z = g ⊙ ẑ on pooled activations (N, C), with g > 0."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.log_gain = nn.Parameter(torch.zeros(channels))

    @torch.no_grad()
    def start_at(self, spread: Tensor, unassigned: float) -> None:
        """Give the first k axes their concepts' `spread` (k,), and the others `unassigned`.

        A whitened axis that is on for a share p of the images steps by 1 / √(p (1 − p)). The spread makes all those
        steps equal, so that squared distance between two classes is their path length in the tree.
        """
        start = torch.full_like(self.log_gain, unassigned)
        start[: len(spread)] = spread.where(spread > 0, unassigned)
        self.log_gain.copy_(start.log())

    def forward(self, activations: Tensor) -> Tensor:
        return activations * self.log_gain.exp()
