"""Distances within a batch."""

from typing import Any

import torch
from torch import Tensor

from hastcw.nn.precision import no_autocast, widened
from hastcw.nn.products import mix_rows


def pairwise_distances(z: Tensor) -> Tensor:
    """(N, C) → (N, N) Euclidean distances, in float32 at least. Between equal points the gradient is zero."""
    return _Distances.apply(widened(z))


class _Distances(torch.autograd.Function):
    """For a gradient G on the distances D, that on zᵢ is Σⱼ (Gᵢⱼ + Gⱼᵢ) (zᵢ − zⱼ) / Dᵢⱼ, which is one product."""

    @staticmethod
    def forward(ctx: Any, z: Tensor) -> Tensor:
        with no_autocast(z):
            centred = (z - z.mean(0)).contiguous()  # far from the origin, the sum below would cancel
            products = mix_rows(centred, centred)
        norms = products.diagonal()
        distances = (norms[:, None] + norms).sub_(products, alpha=2).relu_().sqrt_()
        ctx.save_for_backward(centred, distances)
        return distances

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        centred, distances = ctx.saved_tensors
        pulls = (grad + grad.T).mul_(distances.reciprocal().nan_to_num_(posinf=0))
        with no_autocast(grad):
            return pulls.sum(1, keepdim=True) * centred - mix_rows(pulls, centred.T)
