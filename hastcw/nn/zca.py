"""Exact ZCA whitening of a batch (Eq. 1, Algorithm 1), with its own backward."""

from typing import Any

import torch
from torch import Tensor

from hastcw.nn.distributed import totals
from hastcw.nn.precision import no_autocast, widened

_LEAST_VARIANCE = 1e-12
"""Keeps W finite when every channel is constant."""


def spectrum(covariance: Tensor, shrinkage: float) -> tuple[Tensor, Tensor]:
    """s (C,) and U (C, C) with U diag(s²) Uᵀ = Σ + ε (tr Σ / C) I. The ZCA matrix is W = U diag(1 / s) Uᵀ."""
    # eigh raises on NaN. Without it here, NaN in the input reaches the loss, as it does through any other layer.
    shrunk = covariance.nan_to_num(0.0, 0.0, 0.0)
    added = shrinkage * shrunk.diagonal().mean() + _LEAST_VARIANCE
    shrunk.diagonal().add_(added)
    variances, basis = torch.linalg.eigh(shrunk)
    return variances.maximum(added).sqrt(), basis


class BatchWhitening(torch.autograd.Function):
    """(z (N, ..., C), Q, ε) → (QᵀW(z − μ), μ, Σ), over the batches of all processes. It computes in float32 at least.

    For a gradient G on W, the gradient on Σ is U [−(UᵀGU) / (sᵢ sⱼ (sᵢ + sⱼ))] Uᵀ. That stays finite where autograd
    through `eigh` would divide by the gap between equal eigenvalues. The shrinkage's trace counts as a constant.
    """

    @staticmethod
    def forward(ctx: Any, z: Tensor, rotation: Tensor, shrinkage: float) -> tuple[Tensor, Tensor, Tensor]:
        centred, mean, count = _centred(z)
        covariance = totals(centred.T @ centred)[0] / count
        scales, basis = spectrum(covariance, shrinkage)
        turned = rotation.T.to(basis.dtype) @ basis
        matrix = (turned / scales) @ basis.T
        ctx.save_for_backward(centred, scales, basis, turned, matrix)
        ctx.mark_non_differentiable(mean, covariance)
        output = torch.empty_like(z).copy_((centred @ matrix.T).view(z.shape))
        ctx.strides = output.stride()
        return output, mean, covariance

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor, None, None]:
        centred, scales, basis, turned, matrix = ctx.saved_tensors
        with no_autocast(grad):
            grads, _mean, count = _centred(grad)
            inner = turned.T @ totals(grads.T @ centred)[0] @ basis
            inner = (inner + inner.T) / (-count * scales[:, None] * scales * (scales[:, None] + scales))
            on_z = (grads @ matrix).addmm_(centred, basis @ inner @ basis.T).view(grad.shape)
        if on_z.stride() != ctx.strides:
            on_z = grad.new_empty_strided(grad.shape, ctx.strides).copy_(on_z)
        return on_z, None, None


def _centred(z: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The rows (places, C) of z (N, ..., C) less their mean, then that mean and their number, over all processes."""
    rows = widened(z).clone(memory_format=torch.contiguous_format).flatten(0, -2)
    total, count = totals(rows.sum(0), rows.new_full((), len(rows)))
    return rows.sub_(total / count), total / count, count
