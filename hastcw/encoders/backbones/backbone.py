"""What training asks of a network, whichever library it comes from."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from hastcw.encoders.hub import first_line, weights_digest
from hastcw.encoders.transforms import Preprocessing
from hastcw.errors import HastcwError, listing, refuse
from hastcw.graph.concept_graph import Concept
from hastcw.nn.convert import candidate_layers

_MIDDLE_WEIGHT = 1 / 3


class Backbone(nn.Module, ABC):
    """Images (N, 3, H, W) to pooled features (N, width). It starts in evaluation mode.

    `network` is the library's own model without its classifier, so its modules have the names that users know.
    """

    library: ClassVar[str]
    revision: str | None = None
    """The commit of published weights."""
    precision = "float32"
    """In which it extracts features while it is frozen."""

    def __init__(self, name: str, network: nn.Module, preprocessing: Preprocessing) -> None:
        super().__init__()
        self.name, self.preprocessing = name, preprocessing
        self.network: Any = network
        self.eval()
        size = preprocessing.image_size
        try:
            with torch.no_grad():
                self.width: int = self(torch.zeros(1, 3, size, size)).shape[1]
        except (AssertionError, RuntimeError, ValueError) as fault:
            raise wrong_size(name, size, fault) from None

    @classmethod
    @abstractmethod
    def load(cls, name: str, weights: Path | None, image_size: int | None) -> Self:
        """With the weights in the file, or else the published ones. `load_backbone` describes the arguments."""

    @classmethod
    @abstractmethod
    def build(cls, recipe: dict[str, Any], preprocessing: Preprocessing) -> Self:
        """The architecture alone, with no download."""

    @abstractmethod
    def feature_map(self, images: Tensor) -> Tensor:
        """The last map before pooling, (N, C, h, w). A transformer's patch tokens are laid out as one."""

    def pooled(self, images: Tensor) -> Tensor:
        return self.network(images)

    def forward(self, images: Tensor) -> Tensor:
        if not (weight := self.preprocessing.middle_weight):
            return self.pooled(images)
        size, middle = self.preprocessing.image_size, images
        for axis in 2, 3:  # A slice would have torch.export rule out a side of just that size.
            middle = middle.index_select(
                axis, torch.arange(size, device=images.device) + (images.shape[axis] - size) // 2
            )
        return self.pooled(images).lerp(self.pooled(middle), weight)

    def see_whole(self, *, frozen: bool) -> None:
        """Take whole photos from now on, in place of the library's crop.

        A mean over all places drowns the subject in its background. So a frozen network looks at the middle again.
        """
        fit, sizes = "whole" if self.pools_any_shape() else "stretch", self.preprocessing
        looks_again = frozen and fit == "whole" and sizes.image_size <= sizes.short_side
        self.adopt({"preprocessing": {"fit": fit, "middle_weight": _MIDDLE_WEIGHT if looks_again else 0}})

    def pools_any_shape(self) -> bool:
        """Whether it is convolutional and averages over all places. Attention and grids of cells suit one shape."""
        for module in self.modules():
            is_grid = isinstance(module, nn.AdaptiveAvgPool2d) and module.output_size not in (1, (1, 1))
            if is_grid or "Attention" in type(module).__name__:
                return False
        side = self.preprocessing.short_side
        images = torch.zeros(1, 3, side, side * 17 // 8, device=self.device)
        with torch.no_grad(), suppress(AssertionError, RuntimeError, ValueError):
            return self(images).shape[1] == self.width
        return False

    def check_connected(self, layers: Sequence[str]) -> None:
        """Refuse those of the network's layers whose output never reaches the features."""
        candidates = candidate_layers(self.network)[::-1]
        idle = self._idle({*layers, *candidates})
        refuse(
            f"The features of {self.name} do not pass through these layers, so the classifier would never read them",
            [name for name in layers if name in idle],
            f"Candidates, deepest first: {listing([name for name in candidates if name not in idle])}.",
        )

    def _idle(self, layers: set[str]) -> set[str]:
        """Add a zero to each layer's output, and see which of the zeros the features have no gradient for."""
        zeros = {name: torch.zeros((), device=self.device, requires_grad=True) for name in layers}
        untraced = set()

        def mark(name: str, _: nn.Module, __: object, output: object) -> Tensor | None:
            if isinstance(output, Tensor) and output.is_floating_point():
                return output + zeros[name]
            untraced.add(name)
            return None

        size = self.preprocessing.image_size
        with torch.enable_grad(), ExitStack() as hooks:
            for name in layers:
                hooks.enter_context(self.network.get_submodule(name).register_forward_hook(partial(mark, name)))
            features = self(torch.zeros(1, 3, size, size, device=self.device))
            slopes = torch.autograd.grad(features.sum(), list(zeros.values()), allow_unused=True)
        return {name for name, slope in zip(zeros, slopes, strict=True) if slope is None} - untraced

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def weight_size(self) -> float:
        """The median over its matrices and kernels of their root mean square. Recipes differ tenfold in this."""
        sizes = [weight.detach().square().mean().sqrt() for weight in self.parameters() if weight.dim() > 1]
        return torch.stack(sizes).median().item()

    @property
    def recipe(self) -> dict[str, Any]:
        """What `build_backbone` needs, as JSON can hold it."""
        source = {"library": self.library, "name": self.name, "revision": self.revision, "precision": self.precision}
        return source | {"preprocessing": self.preprocessing.model_dump(mode="json")}

    def adopt(self, recipe: dict[str, Any]) -> None:
        """Prepare and pool as a stored recipe says, where it says anything. A resumed run must end as it began."""
        self.preprocessing = Preprocessing(**self.preprocessing.model_dump() | recipe.get("preprocessing", {}))
        self.precision = recipe.get("precision", self.precision)

    def concept_vectors(self, concepts: Sequence[Concept]) -> np.ndarray | None:
        """Where it would put photos of each, if it was trained on captions."""
        return None

    @property
    def fingerprint(self) -> str:
        """A digest of the name and of the weights as they are now."""
        return weights_digest(self._identity, self.network)

    @property
    def _identity(self) -> str:
        """All but the weights that decides which features an image gets."""
        return f"{self.library}:{self.name}"


def token_map(tokens: Tensor) -> Tensor:
    """Tokens (N, T, C) as a map (N, C, side, side), without the class and register tokens that come first."""
    side = math.isqrt(tokens.shape[1])
    return tokens[:, -side * side :].unflatten(1, (side, side)).permute(0, 3, 1, 2)


def wrong_size(name: str, size: int, fault: Exception) -> HastcwError:
    return HastcwError(
        f"The backbone {name} cannot take images of {size} pixels: {first_line(fault)}\n"
        "Leave --image-size out, or give the size that its weights were trained at."
    )
