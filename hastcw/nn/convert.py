"""Putting concept layers into any trained model without changing its answers."""

import copy
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import TypeVar

import torch
from rapidfuzz import fuzz, process
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from hastcw.errors import HastcwError, listing, refuse
from hastcw.graph.tree import ConceptTree
from hastcw.nn.activation import channel_dim_of
from hastcw.nn.batches import Batch, evaluating, feed
from hastcw.nn.calibration import NO_BATCHES, Moments
from hastcw.nn.converted import ConvertedLayer
from hastcw.nn.whitening import ConceptWhitening

Model = TypeVar("Model", bound=nn.Module)


def convert(
    model: Model, tree: ConceptTree | None, *, layers: Sequence[str], batches: Iterable[Batch], shrinkage: float = 1.0
) -> Model:
    """A copy of the model with a concept layer at each of `layers`, which gives the same answers in evaluation.

    A BatchNorm is replaced, and any other module gets the layer after it. `batches` are read once, for the statistics.
    A bare layer would change the answers, so each is followed by a trained 1×1 map back, which follows Q as it turns.
    `record` reads between the two. A module that is shared, or that does not run exactly once, is refused.

    To load saved weights, convert with one batch of any values and then call `load_state_dict`.
    """
    if isinstance(batches, Tensor):
        raise HastcwError("batches is a single tensor. Give a list of them, such as [inputs], or a DataLoader.")
    faults = _naming_faults(model, layers)
    model = copy.deepcopy(model)
    sites = {name: _Site(model.get_submodule(name)) for name in layers if name not in faults}
    with evaluating(model), ExitStack() as hooks:
        for site in sites.values():
            hooks.enter_context(site.watch())
        for batch in batches if sites else ():
            feed(model, batch)
            faults |= {name: fault for name, site in sites.items() if (fault := site.end_batch())}
            if faults:
                break
    _refuse(model, faults)
    # Inner modules first, while their names still lead to them.
    for name in sorted(sites, key=len, reverse=True):
        model.set_submodule(name, sites[name].converted(tree, shrinkage))
    return model


def candidate_layers(model: nn.Module) -> list[str]:
    """The names of the model's normalisation layers, which are the usual places for a concept layer."""
    kinds = _BatchNorm, nn.LayerNorm, nn.GroupNorm, nn.RMSNorm
    return [name for name, module in model.named_modules() if name and isinstance(module, kinds)]


def check_layers(model: nn.Module, layers: Sequence[str]) -> None:
    """Refuse, all at once, the names that can be seen to be wrong without running the model."""
    _refuse(model, _naming_faults(model, layers))


def _naming_faults(model: nn.Module, layers: Sequence[str]) -> dict[str, str]:
    candidates = candidate_layers(model)
    if isinstance(layers, str) or not layers:
        raise HastcwError(f"layers must be a list of one name or more, such as {candidates[-1:]}.")
    modules = {name: module for name, module in model.named_modules(remove_duplicate=False) if name}
    uses = Counter(modules.values())
    faults = {}
    for name, times in Counter(layers).items():
        module = modules.get(name)
        if module is None:
            near = _closest(name, candidates) or _closest(name, list(modules))
            faults[name] = "is not in the model." + (f" Did you mean {listing(near)}?" if near else "")
        elif times > 1:
            faults[name] = f"is named {times} times."
        elif isinstance(module, ConvertedLayer | ConceptWhitening):
            faults[name] = "is a concept layer already."
        elif type(module).forward is nn.Module.forward:
            faults[name] = "only holds other modules. Name one of those."
        elif uses[module] > 1:
            faults[name] = f"is shared between {uses[module]} places in the model."
    return faults


def _closest(name: str, names: list[str]) -> list[str]:
    return [match for match, _, _ in process.extract(name, names, scorer=fuzz.ratio, limit=3, score_cutoff=60)]


def _refuse(model: nn.Module, faults: dict[str, str]) -> None:
    candidates = candidate_layers(model)[::-1]
    remedy = f"Candidates, deepest first: {listing(candidates)}." if candidates else ""
    refuse("These layers cannot be converted", [f"{name} {fault}" for name, fault in faults.items()], remedy)


class _Site:
    """A module that is to be converted, and what the concept layer will see there."""

    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self.moments: Moments | None = None
        self.channel_dim = 1
        self._seen: list[object] = []
        # timm's BatchNormAct2d also holds a dropout and the activation. What other subclasses add is unknown.
        self._tail = [module.get_submodule(part) for part in ("drop", "act") if part in module._modules]
        plain = type(module).forward in (_BatchNorm.forward, nn.SyncBatchNorm.forward)
        self.replaces = isinstance(module, _BatchNorm) and (plain or len(self._tail) == 2)

    def watch(self) -> torch.utils.hooks.RemovableHandle:
        if self.replaces:
            return self.module.register_forward_pre_hook(lambda _, inputs: self._see(inputs[0]))
        return self.module.register_forward_hook(lambda _, __, output: self._see(output))

    def _see(self, value: object) -> None:
        self._seen.append(value.clone() if isinstance(value, Tensor) else value)

    def end_batch(self) -> str | None:
        """Take in what the batch showed, or say what is wrong with it."""
        seen, self._seen = self._seen, []
        if len(seen) != 1:
            return f"runs {len(seen)} times in a forward pass, and a concept layer must run once."
        if not isinstance(seen[0], Tensor) or seen[0].dim() < 2 or not seen[0].is_floating_point():
            return "does not give one float tensor with a batch and a channel dimension."
        self.channel_dim = 1 if self.replaces else channel_dim_of(self.module, seen[0].shape)
        self.moments = self.moments or Moments(seen[0].new_empty(seen[0].shape[self.channel_dim]))
        self.moments.add(seen[0], self.channel_dim)
        return None

    @torch.no_grad()
    def converted(self, tree: ConceptTree | None, shrinkage: float) -> ConvertedLayer:
        if self.moments is None:
            raise HastcwError(NO_BATCHES)
        mean, covariance = self.moments.result()
        whitening = ConceptWhitening(len(mean), tree, shrinkage=shrinkage, channel_dim=self.channel_dim).to(mean)
        whitening.set_statistics(mean, covariance)
        if self.replaces:
            scale, shift = _affine(self.module, mean, covariance.diagonal())
            layer = ConvertedLayer(nn.Identity(), whitening, scale, shift, nn.Sequential(*self._tail))
        else:
            layer = ConvertedLayer(self.module, whitening, torch.ones_like(mean), torch.zeros_like(mean), nn.Identity())
        layer.training = self.module.training
        whitening.train(layer.training)
        return layer


def _affine(norm: nn.Module, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
    """The scale γ/σ and the shift β − γμ/σ that a BatchNorm applies in evaluation."""
    assert isinstance(norm, _BatchNorm)
    if norm.running_mean is not None and norm.running_var is not None:
        mean, variance = norm.running_mean.to(mean), norm.running_var.to(mean)
    scale = (1 if norm.weight is None else norm.weight) * (variance + norm.eps).rsqrt()
    return scale, (0 if norm.bias is None else norm.bias) - scale * mean
