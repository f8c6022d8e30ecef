"""The matrix products over the data, which are nearly all of the layer's cost.

torch hands plain products to MKL, which runs at half its speed on AMD processors. There they are posed as 1×1
convolutions, which go to oneDNN. On Intel's, that would be a third slower.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.grad import conv2d_weight

ON_AMD: bool = hasattr(torch.cpu, "get_capabilities") and torch.cpu.get_capabilities().get("sse4a", False)
"""Only AMD has SSE4a. Older releases of torch do not tell."""

_LEAST_IMAGES = 16
"""With one thread, torch keeps a 1×1 convolution of fewer images away from oneDNN."""

_LEAST_ROWS = 512
"""Below this, setting a convolution up costs more than it saves."""


def mix_channels(z: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    """`matrix @ z + bias` at every place of z (N, C, ...), in z's memory layout."""
    if z.dim() == 4:
        return F.conv2d(z, matrix[:, :, None, None], bias)
    if z.dim() == 2 or z.stride(1) == 1:
        return F.linear(z.movedim(1, -1), matrix, bias).movedim(-1, 1)
    return F.conv1d(z.flatten(2), matrix[:, :, None], bias).view(z.shape)


def mix_rows(rows: Tensor, matrix: Tensor) -> Tensor:
    """`rows @ matrix.T` in the rows' memory layout, for rows (..., n, C) and a matrix (D, C)."""
    if _suit_convolution(rows):
        return mix_channels(_as_images(rows), matrix).movedim(1, -1).reshape(*rows.shape[:-1], -1)
    return rows @ matrix.T if rows.stride(-1) == 1 else (matrix @ rows.mT).mT


def outer_sum(left: Tensor, right: Tensor) -> Tensor:
    """The sum (C, C) of the outer products of two sets of rows (images, n, C)."""
    if _suit_convolution(left) and _suit_convolution(right):
        channels = left.shape[-1]
        return conv2d_weight(_as_images(right), (channels, channels, 1, 1), _as_images(left)).flatten(1)
    if left.is_contiguous() or right.is_contiguous():
        return left.flatten(0, 1).T @ right.flatten(0, 1)
    return (left.mT @ right).sum(0)


def prefers_convolution(rows: Tensor) -> bool:
    """Whether, on this device and in this dtype, convolutions are the faster way."""
    return ON_AMD and rows.is_cpu and rows.dtype == torch.float32


def _suit_convolution(rows: Tensor) -> bool:
    if not (prefers_convolution(rows) and rows.is_contiguous()):
        return False
    count = math.prod(rows.shape[:-1])
    return count >= _LEAST_ROWS and count % _LEAST_IMAGES == 0


def _as_images(rows: Tensor) -> Tensor:
    return rows.view(_LEAST_IMAGES, 1, -1, rows.shape[-1]).movedim(-1, 1)
