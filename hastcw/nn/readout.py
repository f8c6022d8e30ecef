"""What is read off the named axes. Whitening says what an axis means; these say how much it counts, and for what."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hastcw.graph.tree import ConceptTree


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


class Evidence(nn.Module):
    """e = w ⊙ ẑ + b, with w > 0: (N, C) → (N, k), from the first k axes. The unnamed axes get no vote."""

    def __init__(self, axes: int) -> None:
        super().__init__()
        self.log_weight = nn.Parameter(torch.zeros(axes))
        self.bias = nn.Parameter(torch.zeros(axes))

    def forward(self, activations: Tensor) -> Tensor:
        return activations[:, : len(self.bias)] * self.log_weight.exp() + self.bias


class Lines(nn.Module):
    """Values of the axes (N, axes) → (N, concepts, any): for each of these concepts, its own and its ancestors'.

    Short lines are filled up with `neutral`. Summing the evidence along them gives U e, without a dense U.
    """

    columns: Tensor

    def __init__(self, tree: ConceptTree, concepts: tuple[str, ...], neutral: float) -> None:
        super().__init__()
        self.neutral = neutral
        positions = tree.positions(concepts)
        lines = tree.membership.padded()[positions, : tree.membership.sizes[positions].max(initial=1)]
        columns = torch.from_numpy(lines) - (len(tree) - len(tree.axes))
        self.register_buffer("columns", columns.where(columns >= 0, len(tree.axes)), persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        rows = F.pad(values, (0, 1), value=self.neutral).T  # whole rows are gathered far faster than columns
        return rows.index_select(0, self.columns.flatten()).unflatten(0, self.columns.shape).permute(2, 0, 1)
