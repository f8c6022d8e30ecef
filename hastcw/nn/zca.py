"""Exact ZCA whitening of a batch (Eq. 1, Algorithm 1), with its own backward."""

from functools import reduce
from typing import Any

import torch
from torch import Tensor

from hastcw.nn.blocks import Centred, channel_means, mix_into
from hastcw.nn.distributed import totals
from hastcw.nn.precision import no_autocast
from hastcw.nn.products import outer_sum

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
        mean, count = channel_means(z)
        centred = Centred.of(z, mean)
        covariance = _total([outer_sum(block, block) for block in centred.subtracted()]) / count
        scales, basis = spectrum(covariance, shrinkage)
        turned = rotation.T.to(basis.dtype) @ basis
        matrix = (turned / scales) @ basis.T
        ctx.save_for_backward(scales, basis, turned, matrix, mean, *centred.blocks)
        ctx.mark_non_differentiable(mean, covariance)
        output = torch.empty_like(z)
        mix_into(output, [(centred, matrix)])
        ctx.strides = output.stride()
        return output, mean, covariance

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor, None, None]:
        scales, basis, turned, matrix, mean, *blocks = ctx.saved_tensors
        with no_autocast(grad):
            grad_mean, count = channel_means(grad)
            grads, centred = Centred.of(grad, grad_mean), Centred(blocks, mean)
            on_matrix = _total([outer_sum(g, block) for g, block in zip(grads, centred, strict=True)])
            inner = turned.T @ on_matrix.addr(count * grad_mean, mean, alpha=-1) @ basis
            inner = (inner + inner.T) / (-count * scales[:, None] * scales * (scales[:, None] + scales))
            on_z = grad.new_empty_strided(grad.shape, ctx.strides)
            mix_into(on_z, [(centred, basis @ inner @ basis.T), (grads, matrix.T.contiguous())])
        return on_z, None, None


def _total(parts: list[Tensor]) -> Tensor:
    """The sum over the blocks of all processes."""
    return totals(reduce(torch.add, parts))[0]
