"""Passes over data that measure a model and do not train it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import TypeVar

import torch
from torch import Tensor, nn

from hastcw.errors import HastcwError
from hastcw.nn.converted import unwrapped
from hastcw.nn.distributed import totals
from hastcw.nn.precision import no_autocast, widened
from hastcw.nn.products import outer_sum

T = TypeVar("T")

Batch = Tensor | Sequence[Tensor]
"""The inputs, alone or first in a tuple, as a DataLoader gives them."""

NO_BATCHES = "There are no batches to take statistics from. Is it a generator that was used up?"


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


class Moments:
    """The exact mean and covariance of all the activations added, merged batch by batch so that nothing cancels."""

    def __init__(self, like: Tensor, *, diagonal: bool = False) -> None:
        """`like` (C,) gives the size and the device, which a process with no batches could not tell otherwise."""
        self.diagonal = diagonal
        self.count = 0
        self._mean = torch.zeros_like(widened(like))
        self._scatter = self._square(self._mean[None])

    def add(self, activation: Tensor, channel_dim: int = 1) -> None:
        rows = widened(activation).movedim(channel_dim, -1).flatten(0, -2)
        if len(rows):
            mean = rows.mean(0)
            shift, share = mean - self._mean, len(rows) / (self.count + len(rows))
            self._scatter = self._scatter + self._square(rows - mean) + self.count * share * self._square(shift[None])
            self._mean = self._mean + share * shift
            self.count += len(rows)

    def result(self) -> tuple[Tensor, Tensor]:
        """μ (C,) and Σ (C, C), or only its diagonal (C,), over all processes."""
        total, count = totals(self._mean * self.count, self._mean.new_full((), self.count))
        if not count:
            raise HastcwError(NO_BATCHES)
        mean = total / count
        (scatter,) = totals(self._scatter + self.count * self._square((self._mean - mean)[None]))
        if not scatter.isfinite().all():
            raise HastcwError("The batches give activations that are not finite. Check the inputs and weights for NaN.")
        return mean, scatter / count

    def _square(self, rows: Tensor) -> Tensor:
        with no_autocast(rows):
            return rows.square().sum(0) if self.diagonal else outer_sum(rows[None], rows[None])
