"""Reading a model's concept activations."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

import torch.nn.functional as F
from torch import Tensor, nn

from hastcw.errors import refuse
from hastcw.nn.converted import ConvertedLayer, concept_layers, named_layers
from hastcw.nn.whitening import ConceptWhitening, Tap


def pool(activation: Tensor) -> Tensor:
    """(N, C, ...) → (N, C): max-pool the map by 2 along each side, then take its mean (Sec. III-E).

    The last row of an odd side is pooled alone, so every place counts and any size works.
    """
    if activation.dim() == 2:
        return activation
    max_pool = (F.max_pool1d, F.max_pool2d, F.max_pool3d)[activation.dim() - 3]
    return max_pool(activation, 2, ceil_mode=True).flatten(2).mean(2)


@contextmanager
def record(model: nn.Module, layers: Sequence[str] | None = None) -> Iterator[dict[str, Tensor]]:
    """Yield a dict that each forward pass fills with the layers' outputs, by name and in the order that they ran.

    A concept layer gives its whitened, unpooled activations (N, C, ...) with their graph, and any other module its own
    output, channels first. By default all the concept layers are recorded.
    """
    modules = dict(named_layers(model))
    names = list(concept_layers(model) if layers is None else layers)
    refuse("The model has no layer with these names", [name for name in names if name not in modules])
    seen: dict[str, Tensor] = {}

    def keep(name: str, module: nn.Module, _: object, output: Tensor) -> None:
        if module is modules[name]:  # a copy of the model has a copy of this hook
            # A copy, because the next module may work in place.
            seen[name] = output.movedim(channel_dim_of(module, output.shape), 1).clone()

    with ExitStack() as stack:
        for name in names:
            module = modules[name]
            layer = module.whitening if isinstance(module, ConvertedLayer) else module
            if isinstance(layer, ConceptWhitening):
                layer.records.append(Tap(seen, name, copied=layer is module))
                stack.callback(layer.records.pop)
            else:
                stack.enter_context(module.register_forward_hook(partial(keep, name)))
        yield seen


def channel_dim_of(module: nn.Module, shape: Sequence[int]) -> int:
    """1 or −1: whichever has the width that the module's last part declares. Failing that, only tokens have it last."""
    if isinstance(module, ConceptWhitening):
        return module.channel_dim
    for part in reversed(list(module.modules())):
        for attribute in ("num_features", "num_channels", "out_channels", "out_features", "normalized_shape"):
            width = getattr(part, attribute, None)
            first, last = (width in (size, (size,)) for size in (shape[1], shape[-1]))
            if first != last:
                return 1 if first else -1
    return -1 if len(shape) == 3 else 1
