"""Exact ZCA whitening of a batch (Eq. 1, Algorithm 1), with its own backward.

For centred rows X (n, C) the output is X f(XᵀX / n) Q, where f takes the inverse root after shrinkage. That equals
f(XXᵀ / n) X Q, so the smaller of the covariance and the Gram matrix serves. Both ways take the batches of all
processes together, compute in float32 at least, and count the shrinkage's trace as a constant.
"""

from typing import Any

import torch
from torch import Tensor

from hastcw.nn.distributed import gather, local_rows, totals
from hastcw.nn.precision import no_autocast, widened

_LEAST_VARIANCE = 1e-12
"""Keeps W finite when every channel is constant."""


def spectrum(covariance: Tensor, shrinkage: float) -> tuple[Tensor, Tensor]:
    """s (C,) and U (C, C) with U diag(s²) Uᵀ = Σ + ε (tr Σ / C) I. The ZCA matrix is W = U diag(1 / s) Uᵀ."""
    # eigh raises on NaN. Without it here, NaN in the input reaches the loss, as it does through any other layer.
    shrunk = covariance.nan_to_num(0.0, 0.0, 0.0)
    added = shrinkage * shrunk.diagonal().mean() + _LEAST_VARIANCE
    shrunk.diagonal().add_(added)
    variances, basis = torch.linalg.eigh(shrunk.cpu() if shrunk.is_mps else shrunk)  # older torch has none on MPS
    return variances.to(shrunk.device).maximum(added).sqrt(), basis.to(shrunk.device)


class CovarianceWhitening(torch.autograd.Function):
    """(z (N, ..., C), Q, ε) → (QᵀW(z − μ), μ, Σ)."""

    @staticmethod
    def forward(ctx: Any, z: Tensor, rotation: Tensor, shrinkage: float) -> tuple[Tensor, Tensor, Tensor]:
        centred, mean, count = _centred(z)
        covariance = totals(centred.T @ centred)[0] / count
        scales, basis = spectrum(covariance, shrinkage)
        turned = rotation.T.to(basis.dtype) @ basis
        matrix = (turned / scales) @ basis.T
        ctx.save_for_backward(centred, scales, basis, turned, matrix)
        ctx.mark_non_differentiable(mean, covariance)
        return _as_output(ctx, centred @ matrix.T, z), mean, covariance

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor, None, None]:
        centred, scales, basis, turned, matrix = ctx.saved_tensors
        with no_autocast(grad):
            grads, _mean, count = _centred(grad)
            pull = _through_inverse_root(turned.T @ totals(grads.T @ centred)[0] @ basis, scales, basis) / count
            return _as_gradient(ctx, (grads @ matrix).addmm_(centred, pull), grad), None, None


class GramWhitening(torch.autograd.Function):
    """(z (N, ..., C), Q, ε) → (QᵀW(z − μ), μ, X), for fewer places than channels. Neither Σ nor W is made."""

    @staticmethod
    def forward(ctx: Any, z: Tensor, rotation: Tensor, shrinkage: float) -> tuple[Tensor, Tensor, Tensor]:
        local, mean, _ = _centred(z)
        ctx.rows, centred = local_rows(len(local), local.device)[0], gather(local)
        count, channels = centred.shape
        gram = centred @ centred.T / count
        # Centring leaves an eigenvalue of zero along (1, …, 1), which would blow rounding errors up. X has nothing
        # in that direction, so it may get the mean eigenvalue instead. The shrinkage is rescaled to remain Σ's.
        scales, basis = spectrum(gram + gram.diagonal().mean() / count, shrinkage * count**2 / (count + 1) / channels)
        mixing = (basis[ctx.rows] / scales) @ basis.T
        rotation = rotation.to(basis.dtype, copy=True)  # Q may be turned before the backward pass
        ctx.save_for_backward(centred, scales, basis, mixing, rotation)
        ctx.mark_non_differentiable(mean, centred)
        return _as_output(ctx, mixing @ centred @ rotation, z), mean, centred

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor, None, None]:
        centred, scales, basis, mixing, rotation = ctx.saved_tensors
        with no_autocast(grad):
            grads = gather(_centred(grad)[0] @ rotation.T)
            pull = _through_inverse_root(basis.T @ (grads @ centred.T) @ basis, scales, basis) / len(centred)
            return _as_gradient(ctx, (mixing @ grads).addmm_(pull[ctx.rows], centred), grad), None, None


def _through_inverse_root(inner: Tensor, scales: Tensor, basis: Tensor) -> Tensor:
    """The gradient on U diag(s²) Uᵀ plus its transpose, from UᵀGU for a gradient G on U diag(1 / s) Uᵀ.

    That gradient is U [−(UᵀGU) / (sᵢ sⱼ (sᵢ + sⱼ))] Uᵀ. It stays finite where autograd through `eigh` would divide by
    the gap between equal eigenvalues.
    """
    return basis @ ((inner + inner.T) / (-scales[:, None] * scales * (scales[:, None] + scales))) @ basis.T


def _centred(z: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The rows (places, C) of z (N, ..., C) less their mean, then that mean and their number, over all processes."""
    rows = widened(z).clone(memory_format=torch.contiguous_format).flatten(0, -2)
    total, count = totals(rows.sum(0), rows.new_full((), len(rows)))
    return rows.sub_(total / count), total / count, count


def _as_output(ctx: Any, rows: Tensor, z: Tensor) -> Tensor:
    """The rows in the input's shape, dtype and memory layout, which is noted for the gradient."""
    output = torch.empty_like(z).copy_(rows.view(z.shape))
    ctx.strides = output.stride()
    return output


def _as_gradient(ctx: Any, rows: Tensor, grad: Tensor) -> Tensor:
    shaped = rows.view(grad.shape)
    return shaped if shaped.stride() == ctx.strides else grad.new_empty_strided(grad.shape, ctx.strides).copy_(shaped)
