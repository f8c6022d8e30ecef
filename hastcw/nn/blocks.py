"""A batch taken a few images at a time, so that centring, widening and a change of layout stay in a CPU's cache."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import torch
from torch import Tensor

from hastcw.nn.distributed import totals
from hastcw.nn.precision import widened
from hastcw.nn.products import ON_AMD, mix_rows, prefers_convolution

_VALUES_A_THREAD = 2**19 if ON_AMD else 2**21

_WIDE_MAP = 16 if ON_AMD else 0.5
"""With so many places for each channel, moving the channels last costs more than it saves in the products."""


def channel_means(z: Tensor) -> tuple[Tensor, Tensor]:
    """The mean (C,) of z (N, ..., C) over all processes, and the number of places that it is taken over."""
    total = torch.stack([widened(block).sum(tuple(range(z.dim() - 1))) for block in _split(z)]).sum(0)
    total, count = totals(total, total.new_full((), z.numel() // z.shape[-1]))
    return total / count, count


@dataclass(frozen=True)
class Centred:
    """Centred data, held as blocks (images, places, C) and the mean (C,) that is still to be taken from them.

    A product that is linear in the data can take the mean out afterwards, which saves a pass and errs about as much as
    the data's own rounding. The covariance would err by the square of that, so it is made from `subtracted`.
    """

    blocks: Sequence[Tensor]
    mean: Tensor

    @classmethod
    def of(cls, z: Tensor, mean: Tensor) -> Self:
        """z − mean, for z (N, ..., C). The blocks are views of z, unless another layout is worth a copy."""
        blocks = [_as_block(part) for part in _split(z)]
        wide = blocks[0].shape[1] >= _WIDE_MAP * len(mean)
        return cls(blocks if wide else [block.contiguous() for block in blocks], mean)

    def __iter__(self) -> Iterator[Tensor]:
        """The blocks as they are held, in float32 at least."""
        return (widened(block) for block in self.blocks)

    def subtracted(self) -> Iterator[Tensor]:
        """The blocks less the mean. Each is valid only until the next one is taken."""
        if len(self.blocks) == 1:
            return iter([self.blocks[0] - self.mean])
        buffer = torch.empty_like(self.blocks[0], dtype=self.mean.dtype)
        return (torch.sub(block, self.mean, out=buffer[: len(block)]) for block in self.blocks)

    def settled(self) -> "Centred":
        """With the mean taken out now, if the batch is so small that it may have no spread to hide the rounding."""
        small = len(self.blocks) == 1 and math.prod(self.blocks[0].shape[:2]) <= len(self.mean)
        return Centred(list(self.subtracted()), torch.zeros_like(self.mean)) if small else self


def mix_into(output: Tensor, terms: Sequence[tuple[Centred, Tensor]]) -> None:
    """Fill the output (N, ..., C), in whatever dtype and layout it has, with the sum of `centred @ matrix.T`."""
    sources, matrices = [centred.settled() for centred, _ in terms], [matrix for _, matrix in terms]
    bias = -reduce(torch.add, [matrix @ source.mean for source, matrix in zip(sources, matrices, strict=True)])
    for part, *blocks in zip(_split(output), *sources, strict=True):
        if _takes_products(part, blocks[0]):
            part.copy_(bias)
            for block, matrix in zip(blocks, matrices, strict=True):
                _add_product(_as_block(part), block, matrix)
        else:
            part.copy_(reduce(Tensor.add_, list(map(mix_rows, blocks, matrices))).add_(bias).reshape(part.shape))


def _takes_products(part: Tensor, block: Tensor) -> bool:
    """Whether products can be written straight into this part of the output, with no copy."""
    if part.dtype != block.dtype:
        return False
    if block.is_contiguous():
        return part.is_contiguous() and not prefers_convolution(block)
    return part.is_contiguous() or part.movedim(-1, 1).is_contiguous()


def _add_product(output: Tensor, block: Tensor, matrix: Tensor) -> None:
    """Add `block @ matrix.T` to an output that has its channels first or last."""
    if output.is_contiguous():
        output.flatten(0, 1).addmm_(block.flatten(0, 1), matrix.T)
    else:
        output.mT.baddbmm_(matrix.expand(len(block), -1, -1), block.mT)


def _as_block(part: Tensor) -> Tensor:
    return part.reshape(len(part), math.prod(part.shape[1:-1]), part.shape[-1])


def _split(z: Tensor) -> Sequence[Tensor]:
    """Into a power of two of images, which divides the usual batches. A GPU and a compiler do best with the whole."""
    if not z.is_cpu or torch.compiler.is_compiling():
        return [z]
    values = max(_VALUES_A_THREAD * torch.get_num_threads(), 8 * z.shape[-1] ** 2)  # far more than the C × C matrix
    return z.split(2 ** max(round(math.log2(values / math.prod(z.shape[1:]))), 0))
