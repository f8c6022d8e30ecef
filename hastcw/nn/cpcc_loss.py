"""The loss that makes latent distance follow tree distance: 1 − CPCC (Zeng et al., ICLR 2023)."""

import torch
from torch import Tensor

from hastcw.graph.spans import Spans
from hastcw.nn.precision import widened
from hastcw.nn.semantic_loss import pairwise_distances


def cpcc_loss(z: Tensor, labels: Tensor, relations: Spans[Tensor]) -> Tensor:
    """1 − CPCC of the batch's class centroids, plus 1 − CPCC of its latents (N, C) themselves.

    CPCC is the correlation, over all pairs, of Euclidean distance with path length in the tree. Where the path lengths
    are all alike there is nothing to follow, and the term is zero.
    """
    # The classes in the batch are numbered by sorting, because `unique` would make a GPU wait for the host.
    ordered, order = labels.sort()
    slots = torch.empty_like(labels).scatter_(0, order, (ordered.diff(prepend=ordered[:1]) > 0).cumsum(0))
    classes = labels.new_zeros(min(len(labels), len(relations.parent))).scatter_(0, slots, labels)
    members = (slots == torch.arange(len(classes), device=z.device)[:, None]).to(widened(z).dtype)
    counts = members.sum(1, keepdim=True)
    centroids = members @ widened(z) / counts.clamp_min(1)
    lengths = relations.distance(classes[:, None], classes).to(centroids.dtype)
    of_images = _uncorrelation(z, lengths[slots][:, slots], torch.ones_like(members[0]))
    return _uncorrelation(centroids, lengths, counts[:, 0].clamp_max(1)) + of_images


def _uncorrelation(points: Tensor, lengths: Tensor, counted: Tensor) -> Tensor:
    pairs = counted.outer(counted).triu_(1)
    x, y = ((v - (v * pairs).sum() / pairs.sum().clamp_min(1)) * pairs for v in (pairwise_distances(points), lengths))
    variation = y.square().sum()
    correlation = (x * y).sum() * (x.square().sum() * variation).clamp_min(1e-12).rsqrt()
    return torch.where(variation > 1e-3, 1 - correlation, 0)
