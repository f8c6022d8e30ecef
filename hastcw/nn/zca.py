"""Exact ZCA whitening of a batch (Eq. 1, Algorithm 1), with its own backward."""

from typing import Any

import torch
from torch import Tensor

from hastcw.nn.distributed import totals
from hastcw.nn.precision import no_autocast

_LEAST_VARIANCE = 1e-12
"""Keeps W finite when every channel is constant."""


def spectrum(covariance: Tensor, shrinkage: float) -> tuple[Tensor, Tensor]:
    """s (C,) and U (C, C) with U diag(s²) Uᵀ = Σ + ε (tr Σ / C) I. The ZCA matrix is W = U diag(1 / s) Uᵀ."""
    # eigh raises on NaN. Without it here, NaN in the input reaches the loss, as it does through any other layer.
    covariance = covariance.nan_to_num(0.0, 0.0, 0.0)
    variances, basis = torch.linalg.eigh(covariance)
    added = shrinkage * covariance.diagonal().mean() + _LEAST_VARIANCE
    return (variances.clamp_min(0) + added).sqrt(), basis


def mix_channels(z: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    """`matrix @ z + bias` at every place of z (N, C, ...), in z's memory layout."""
    if z.stride(1) == 1:
        return torch.nn.functional.linear(z.movedim(1, -1), matrix, bias).movedim(-1, 1)
    mixed = matrix @ z.flatten(2)
    return (mixed if bias is None else mixed + bias[:, None].to(mixed.dtype)).view(z.shape)


class BatchWhitening(torch.autograd.Function):
    """(z (N, C, ...), Q, ε) → (QᵀW(z − μ), μ, Σ), over the batches of all processes.

    For a gradient G on W, the gradient on Σ is U [−(UᵀGU) / (sᵢ sⱼ (sᵢ + sⱼ))] Uᵀ. That stays finite where autograd
    through `eigh` would divide by the gap between equal eigenvalues. The shrinkage's trace counts as a constant.
    """

    @staticmethod
    def forward(ctx: Any, z: Tensor, rotation: Tensor, shrinkage: float) -> tuple[Tensor, Tensor, Tensor]:
        rows = z.movedim(1, -1).reshape(-1, z.shape[1])
        total, count = totals(rows.sum(0), rows.new_full((), len(rows)))
        mean = total / count
        centred = rows - mean
        covariance = totals(centred.T @ centred)[0] / count
        scales, basis = spectrum(covariance, shrinkage)
        turned = rotation.T @ basis
        matrix = (turned / scales) @ basis.T
        ctx.save_for_backward(centred, count, scales, basis, turned, matrix)
        ctx.mark_non_differentiable(mean, covariance)
        output = torch.empty_like(z)
        output.movedim(1, -1).copy_((centred @ matrix.T).view(z.movedim(1, -1).shape))
        return output, mean, covariance

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor, None, None]:
        centred, count, scales, basis, turned, matrix = ctx.saved_tensors
        with no_autocast(grad):
            rows = grad.movedim(1, -1).reshape(centred.shape)
            total, on_matrix = totals(rows.sum(0), rows.T @ centred)
            inner = turned.T @ on_matrix @ basis
            inner = (inner + inner.T) / (-count * scales[:, None] * scales * (scales[:, None] + scales))
            result = torch.addmm(-(total / count) @ matrix, rows, matrix).addmm_(centred, basis @ inner @ basis.T)
        return result.view(grad.movedim(1, -1).shape).movedim(-1, 1), None, None
