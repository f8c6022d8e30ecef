"""Sums and batches shared among the processes of `torch.distributed`. With one process each function does nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

T = TypeVar("T")

_alone = False


def is_shared() -> bool:
    return not _alone and dist.is_available() and dist.is_initialized() and dist.get_world_size() > 1


@contextmanager
def single_process() -> Iterator[None]:
    """Share nothing inside the block. For work that one process does without the others, who would never answer."""
    global _alone
    before, _alone = _alone, True
    try:
        yield
    finally:
        _alone = before


def totals(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Each tensor summed over the processes, in one exchange. They have one dtype, and get no gradient."""
    if not is_shared():
        return tensors
    flat = torch.cat([tensor.detach().flatten() for tensor in tensors])
    dist.all_reduce(flat)
    parts = flat.split([tensor.numel() for tensor in tensors])
    return tuple(part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True))


def agreed(tensor: Tensor) -> Tensor:
    """The first process's tensor, for results that unlike machines would round differently."""
    if is_shared():
        tensor = tensor.contiguous()
        dist.broadcast(tensor, src=0)
    return tensor


def agreed_order(order: list[T]) -> list[T]:
    """The first process's list of names or numbers, for an order that a process with no batches cannot know."""
    box = [order]
    if is_shared():
        dist.broadcast_object_list(box, src=0)
    return box[0]


def local_rows(count: int, device: torch.device) -> tuple[slice, int]:
    """Where this process's `count` rows lie among those that `gather` gives, and how many those are."""
    if not is_shared():
        return slice(None), count
    sizes = torch.zeros(dist.get_world_size(), dtype=torch.long, device=device)
    sizes[dist.get_rank()] = count
    counts = totals(sizes)[0].tolist()
    start = sum(counts[: dist.get_rank()])
    return slice(start, start + count), sum(counts)


def gather(tensor: Tensor) -> Tensor:
    """Every process's rows, in order of rank. Their numbers may differ.

    Each process gets back the sum of all the processes' gradients for its own rows. So when all compute the same loss
    on the result, DistributedDataParallel's average is the gradient of that loss.
    """
    return _Gather.apply(tensor) if is_shared() else tensor


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor) -> Tensor:
        ctx.rows, count = local_rows(len(tensor), tensor.device)
        # A sum of zero-padded rows, because gloo gathers only tensors of one size.
        rows = tensor.new_zeros(count, *tensor.shape[1:])
        rows[ctx.rows] = tensor
        dist.all_reduce(rows)
        return rows

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return totals(grad)[0][ctx.rows]
