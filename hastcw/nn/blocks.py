"""A batch taken a few images at a time, so that centring, widening and a change of layout happen in a CPU's cache."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import torch
from torch import Tensor

from hastcw.nn.distributed import totals
from hastcw.nn.precision import widened
from hastcw.nn.products import mix_rows

_VALUES_A_THREAD = 2**19

_WIDE_MAP = 16
"""With so many places for each channel, moving the channels last costs more than it saves in the products."""


def channel_means(z: Tensor) -> tuple[Tensor, Tensor]:
    """The mean (C,) of z (N, ..., C) over all processes, and the number of places that it is taken over."""
    total = torch.stack([widened(block).sum(tuple(range(z.dim() - 1))) for block in _split(z)]).sum(0)
    total, count = totals(total, total.new_full((), z.numel() // z.shape[-1]))
    return total / count, count


@dataclass(frozen=True)
class Centred:
    """Centred data, as blocks (images, places, C). A block is valid only until the next one is taken."""

    blocks: Sequence[Tensor]
    pending: Tensor | None
    """The mean, if the blocks are views of the data that each pass centres anew. That costs less than a copy."""

    @classmethod
    def of(cls, z: Tensor, mean: Tensor) -> Self:
        """z − mean, for z (N, ..., C)."""
        blocks = [_as_block(part) for part in _split(z)]
        if not (blocks[0].is_contiguous() or blocks[0].shape[1] >= _WIDE_MAP * len(mean)):
            return cls([(block - mean).contiguous() for block in blocks], None)
        return cls(blocks, mean) if len(blocks) > 1 else cls([blocks[0] - mean], None)

    def __iter__(self) -> Iterator[Tensor]:
        if (mean := self.pending) is None:
            return iter(self.blocks)
        buffer = torch.empty_like(self.blocks[0], dtype=mean.dtype)
        return (torch.sub(block, mean, out=buffer[: len(block)]) for block in self.blocks)


def mix_into(output: Tensor, terms: Sequence[tuple[Centred, Tensor]]) -> None:
    """Fill the output (N, ..., C), in whatever dtype and layout it has, with the sum of `centred @ matrix.T`."""
    matrices = [matrix for _, matrix in terms]
    for part, *blocks in zip(_split(output), *[centred for centred, _ in terms], strict=True):
        if _takes_products(part, blocks[0]):
            for index, (block, matrix) in enumerate(zip(blocks, matrices, strict=True)):
                _as_block(part).mT.baddbmm_(matrix.expand(len(block), -1, -1), block.mT, beta=min(index, 1))
        else:
            part.copy_(reduce(Tensor.add_, list(map(mix_rows, blocks, matrices))).reshape(part.shape))


def _takes_products(part: Tensor, block: Tensor) -> bool:
    """Whether products can be written straight into this part of the output, with no copy."""
    return not block.is_contiguous() and part.dtype == block.dtype and part.movedim(-1, 1).is_contiguous()


def _as_block(part: Tensor) -> Tensor:
    return part.reshape(len(part), math.prod(part.shape[1:-1]), part.shape[-1])


def _split(z: Tensor) -> Sequence[Tensor]:
    """Into a power of two of images, which divides the usual batches. A GPU and a compiler do best with the whole."""
    if not z.is_cpu or torch.compiler.is_compiling():
        return [z]
    values = max(_VALUES_A_THREAD * torch.get_num_threads(), 8 * z.shape[-1] ** 2)  # far more than the C × C matrix
    return z.split(2 ** max(round(math.log2(values / math.prod(z.shape[1:]))), 0))
