"""Losses that make latent distance follow tree distance: 1 − CPCC (Zeng et al., ICLR 2023)."""

import torch
from torch import Tensor

from hastcw.graph.relations import Relations
from hastcw.nn.distances import pairwise_distances
from hastcw.nn.precision import widened


def image_cpcc_loss(z: Tensor, labels: Tensor, relations: Relations[Tensor]) -> Tensor:
    """1 − the correlation, over all pairs of latents (N, C), of their distance with their labels' path length."""
    return _uncorrelation(z, labels, relations, torch.ones_like(labels, dtype=torch.bool))


def centroid_cpcc_loss(z: Tensor, labels: Tensor, relations: Relations[Tensor]) -> Tensor:
    """The same over the centroids of the classes in the batch."""
    # Each class is stood for by its first image's row. `unique` would make a GPU wait for the host.
    same = labels[:, None] == labels
    centroids = (same / same.sum(1, keepdim=True)).to(widened(z).dtype) @ widened(z)
    return _uncorrelation(centroids, labels, relations, ~same.tril(-1).any(1))


def _uncorrelation(points: Tensor, labels: Tensor, relations: Relations[Tensor], counted: Tensor) -> Tensor:
    """Zero where the path lengths are all alike, since there is then nothing to follow."""
    distances = pairwise_distances(points)
    pairs = (counted[:, None] & counted).triu(1).to(distances.dtype)
    lengths = relations.distance(labels[:, None], labels).to(distances.dtype)
    x, y = ((values - (values * pairs).sum() / pairs.sum().clamp_min(1)) * pairs for values in (distances, lengths))
    variation = y.square().sum()
    correlation = (x * y).sum() * (x.square().sum() * variation).clamp_min(1e-12).rsqrt()
    return torch.where(variation > 1e-3, 1 - correlation, 0)
