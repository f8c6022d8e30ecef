"""The losses that hold each axis to its concept, and that make latent distance follow tree distance."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hastcw.graph.membership import Membership
from hastcw.nn.precision import widened
from hastcw.nn.semantic_loss import pairwise_distances


class MembershipRows(nn.Module):
    """Positions (N,) → their rows of the membership matrix (N, concepts), made on the module's device."""

    lines: Tensor

    def __init__(self, membership: Membership) -> None:
        super().__init__()
        self.classes, self.concepts = membership.matrix.shape
        self.register_buffer("lines", torch.from_numpy(membership.padded()), persistent=False)

    def forward(self, labels: Tensor) -> Tensor:
        rows = torch.zeros(len(labels), self.concepts + 1, device=labels.device)
        return rows.scatter_(1, self.lines[labels], 1)[:, :-1]


class AxisLoss(nn.Module):
    """Binary cross-entropy of s ẑ + b on each of k axes against "is the sample under this concept?".

    The scale s > 0 and the bias b are learned. `shares` (k,) are the concepts' shares p of the training samples.
    Positives weigh (1 − p) / p, so that a rare concept's few samples count as much as all the others.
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


def cpcc_loss(z: Tensor, labels: Tensor, rows: MembershipRows) -> Tensor:
    """1 − CPCC of the batch's class centroids, plus 1 − CPCC of its latents (N, C) themselves (Zeng et al., ICLR 2023).

    CPCC is the correlation, over all pairs, of Euclidean distance with path length in the tree. Where the path lengths
    are all alike there is nothing to follow, and the term is zero.
    """
    # The classes in the batch are numbered by sorting, because `unique` would make a GPU wait for the host.
    ordered, order = labels.sort()
    slots = torch.empty_like(labels).scatter_(0, order, (ordered.diff(prepend=ordered[:1]) > 0).cumsum(0))
    classes = labels.new_zeros(min(len(labels), rows.classes)).scatter_(0, slots, labels)
    members = (slots == torch.arange(len(classes), device=z.device)[:, None]).to(widened(z).dtype)
    counts = members.sum(1, keepdim=True)
    centroids = members @ widened(z) / counts.clamp_min(1)
    lengths = pairwise_distances(rows(classes)).square().round().to(centroids.dtype)  # of 0 and 1, squares count
    of_samples = _uncorrelation(z, lengths[slots][:, slots], torch.ones_like(members[0]))
    return _uncorrelation(centroids, lengths, counts[:, 0].clamp_max(1)) + of_samples


def _uncorrelation(points: Tensor, lengths: Tensor, counted: Tensor) -> Tensor:
    pairs = counted.outer(counted).triu_(1)
    x, y = ((v - (v * pairs).sum() / pairs.sum().clamp_min(1)) * pairs for v in (pairwise_distances(points), lengths))
    variation = y.square().sum()
    correlation = (x * y).sum() * (x.square().sum() * variation).clamp_min(1e-12).rsqrt()
    return torch.where(variation > 1e-3, 1 - correlation, 0)
