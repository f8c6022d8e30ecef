"""Exact statistics for evaluation, in place of the running averages that training leaves."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from itertools import groupby, islice

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from hastcw.errors import HastcwError
from hastcw.nn.batches import Batch, evaluating, feed, repeatable
from hastcw.nn.converted import concept_layers
from hastcw.nn.distributed import agreed_order, totals
from hastcw.nn.precision import widened
from hastcw.nn.whitening import ConceptWhitening

NO_BATCHES = "There are no batches to take statistics from. Is it a generator that was used up?"


def recalibrate(model: nn.Module, batches: Iterable[Batch], *, batch_norm: bool = False) -> None:
    """Give every concept layer the exact μ and Σ of its input on these batches, with dropout off.

    A layer's input depends on the layers before it, so each takes one pass, in the order that they run. A converted
    layer's map back stays as trained, as a BatchNorm's scale and shift would. A layer of over 2,048 channels passes its
    input on unchanged until it has been measured, so it must not be fed its own output.

    With `batch_norm`, BatchNorm layers are refreshed too. Those between two concept layers share one pass in which
    they normalise by the batch, as in training, so the batches should be shuffled.
    """
    layers: list[nn.Module]
    if batch_norm:
        layers = [m for m in model.modules() if isinstance(m, ConceptWhitening) or _keeps_statistics(m)]
    else:
        layers = list(concept_layers(model).values())
    with ExitStack() as stack:
        for layer in layers:
            if isinstance(layer, ConceptWhitening):
                stack.enter_context(layer.awaiting_statistics())
        stack.enter_context(evaluating(model))
        if len(layers) > 1:
            batches = repeatable(batches)
            layers = _in_running_order(model, layers, batches)
        for _, stage in groupby(layers, key=lambda layer: _keeps_statistics(layer) or layer):
            measure_statistics(model, list(stage), batches)


def measure_statistics(model: nn.Module, layers: Sequence[nn.Module], batches: Iterable[Batch]) -> None:
    """One pass of a model in evaluation mode, after which the layers hold the statistics of their inputs."""
    moments = {
        layer: Moments(layer.get_buffer("running_mean"), diagonal=isinstance(layer, _BatchNorm)) for layer in layers
    }

    def add(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if isinstance(layer, ConceptWhitening):
            moments[layer].add(inputs[0], layer.channel_dim)
        else:
            moments[layer].add(inputs[0])
            layer.training = inputs[0][:, 0].numel() > 1  # BatchNorm cannot normalise a single value

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(add))
            hooks.callback(setattr, layer, "training", False)
        for batch in batches:
            feed(model, batch)
    for layer in layers:
        mean, covariance = moments[layer].result()
        if isinstance(layer, ConceptWhitening):
            layer.set_statistics(mean, covariance)
        else:
            layer.get_buffer("running_mean").copy_(mean)
            layer.get_buffer("running_var").copy_(covariance)


class Moments:
    """The exact mean and covariance of all the activations added, merged batch by batch so that nothing cancels."""

    def __init__(self, like: Tensor, *, diagonal: bool = False) -> None:
        """`like` (C,) gives the size and the device, which a process with no batches could not tell otherwise."""
        self.diagonal = diagonal
        self.count = 0
        self._mean = torch.zeros_like(widened(like))
        self._scatter = self._mean.new_zeros(like.shape if diagonal else (len(like), len(like)))

    def add(self, activation: Tensor, channel_dim: int = 1) -> None:
        rows = activation.to(self._mean.dtype).movedim(channel_dim, -1).flatten(0, -2)
        if len(rows):
            mean = rows.mean(0)
            shift, share = mean - self._mean, len(rows) / (self.count + len(rows))
            self._add_squares(self._scatter, rows - mean)
            self._add_squares(self._scatter, shift[None], self.count * share)
            self._mean = self._mean + share * shift
            self.count += len(rows)

    def result(self) -> tuple[Tensor, Tensor]:
        """μ (C,) and Σ (C, C), or only its diagonal (C,), over all processes."""
        total, count = totals(self._mean * self.count, self._mean.new_full((), self.count))
        if not count:
            raise HastcwError(NO_BATCHES)
        mean = total / count
        (scatter,) = totals(self._add_squares(self._scatter.clone(), (self._mean - mean)[None], self.count))
        if not scatter.isfinite().all():
            raise HastcwError("The batches give activations that are not finite. Check the inputs and weights for NaN.")
        return mean, scatter.div_(count)

    def _add_squares(self, scatter: Tensor, rows: Tensor, weight: float = 1) -> Tensor:
        """In place, which spares a wide layer a C × C temporary, and which autocast leaves alone."""
        if self.diagonal:
            return scatter.add_(rows.square().sum(0), alpha=weight)
        return scatter.addmm_(rows.T, rows, alpha=weight)


def _keeps_statistics(module: nn.Module) -> bool:
    return isinstance(module, _BatchNorm) and module.track_running_stats


def _in_running_order(model: nn.Module, layers: list[nn.Module], batches: Iterable[Batch]) -> list[nn.Module]:
    """The layers that run in evaluation, in the order that they do."""
    ran: list[int] = []
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(lambda module, _: ran.append(layers.index(module))))
        for batch in islice(batches, 1):
            feed(model, batch)
    return [layers[index] for index in agreed_order(list(dict.fromkeys(ran)))] or layers
