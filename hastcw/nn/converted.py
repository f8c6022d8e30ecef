"""A concept layer inside a trained network, and the names by which a model's layers are known."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn

from hastcw.errors import HastcwError
from hastcw.nn.precision import no_autocast
from hastcw.nn.whitening import ConceptWhitening, mix_channels
from hastcw.nn.zca import spectrum


class ConvertedLayer(nn.Module):
    """before → concept whitening → the map back Cẑ + b → after. It starts out as `after(scale · before(x) + shift)`.

    The trained weight is CQᵀ and not C. So C follows Q by construction: turning Q changes neither the model's answers,
    nor what later layers see, nor the meaning of the optimiser's state.
    """

    def __init__(
        self, before: nn.Module, whitening: ConceptWhitening, scale: Tensor, shift: Tensor, after: nn.Module
    ) -> None:
        super().__init__()
        scales, basis = spectrum(whitening.running_covariance.cpu().double(), whitening.shrinkage)
        colouring = ((basis * scales) @ basis.T).to(whitening.rotation)
        self.before, self.whitening, self.after = before, whitening, after
        self.weight = nn.Parameter((scale[:, None] * colouring).to(scale.dtype))
        self.bias = nn.Parameter((scale * whitening.running_mean + shift).to(scale.dtype))

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        channel_dim = self.whitening.channel_dim
        concepts = self.whitening(self.before(*args, **kwargs)).movedim(channel_dim, 1)
        with no_autocast(concepts):
            map_back = self.weight.to(self.whitening.rotation.dtype) @ self.whitening.rotation
        restored = mix_channels(concepts, map_back.to(concepts.dtype), self.bias.to(concepts.dtype))
        return self.after(restored.movedim(1, channel_dim))


def unwrapped(model: nn.Module) -> nn.Module:
    """The model inside DistributedDataParallel and `torch.compile`."""
    inner = (
        model.module if isinstance(model, nn.parallel.DistributedDataParallel) else getattr(model, "_orig_mod", None)
    )
    return model if inner is None else unwrapped(inner)


def named_layers(model: nn.Module, name: str = "") -> Iterator[tuple[str, nn.Module]]:
    """Like `named_modules`, but with the names that the modules had before any was converted or wrapped."""
    model = unwrapped(model)
    yield name, model
    for part, child in (model.before if isinstance(model, ConvertedLayer) else model).named_children():
        yield from named_layers(child, f"{name}.{part}" if name else part)


def concept_layers(model: nn.Module) -> dict[str, ConceptWhitening]:
    """The model's concept layers by name. A model without any is refused."""
    inner = {name: m.whitening if isinstance(m, ConvertedLayer) else m for name, m in named_layers(model)}
    layers = {name: module for name, module in inner.items() if isinstance(module, ConceptWhitening)}
    if not layers:
        raise HastcwError(
            "The model has no concept layer. Add a ConceptWhitening, or use the copy that convert returns."
        )
    return layers
