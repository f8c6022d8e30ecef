"""A user's batches: checking their labels, and running a model over them to measure it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import TypeVar

import torch
from torch import Tensor, nn

from hastcw.errors import HastcwError
from hastcw.nn.converted import unwrapped

T = TypeVar("T")

Batch = Tensor | Sequence[Tensor]
"""The inputs, alone or first in a tuple, as a DataLoader gives them."""

_REMEDY = "Make them from ids or names with tree.index(labels)."


def check_positions(labels: object, classes: int, count: int | None = None) -> None:
    """Refuse all but a vector of `count` positions. Their range is not checked on a GPU, which would have to wait."""
    if not isinstance(labels, Tensor) or labels.dim() != 1 or labels.is_floating_point():
        raise HastcwError(f"The labels must be an integer tensor of tree positions, one for each image. {_REMEDY}")
    if count is not None and len(labels) != count:
        raise HastcwError(f"There are {len(labels)} labels for {count} images. {_REMEDY}")
    if labels.is_cpu and not torch.compiler.is_compiling() and ((labels < 0) | (labels >= classes)).any():
        raise HastcwError(
            f"The labels run from {labels.min()} to {labels.max()}, but the tree's positions from 0 to {classes - 1}. "
            + _REMEDY
        )


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Evaluation mode without gradients. Afterwards each module is back in the mode that it had."""
    modes = {module: module.training for module in model.modules()}
    try:
        model.eval()
        with torch.no_grad():
            yield
    finally:
        for module, training in modes.items():
            module.training = training


def feed(model: nn.Module, batch: Batch) -> None:
    """Run the model on its own device, for the sake of its hooks."""
    inputs = batch[0] if isinstance(batch, Sequence) else batch
    if not isinstance(inputs, Tensor):
        raise HastcwError(
            f"A batch must be a tensor, or a tuple that starts with one, but got {type(inputs).__name__}."
        )
    device = next(chain(model.parameters(), model.buffers()), inputs).device
    # Unwrapped, since a compiled graph ignores new hooks, and processes may have different numbers of batches.
    unwrapped(model)(inputs.to(device, non_blocking=device.type == "cuda"))


def repeatable(batches: Iterable[T]) -> Iterable[T]:
    """The batches, held in memory only if they could not otherwise be read twice."""
    return list(batches) if isinstance(batches, Iterator) else batches
