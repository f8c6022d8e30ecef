"""timm's models."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from torch import Tensor, nn

from hastcw.data.transforms import Preprocessing
from hastcw.errors import HastcwError
from hastcw.models.backbones.backbone import Backbone, downloading, token_map, wrong_size
from hastcw.models.backbones.local_weights import fill, read_weights


class Timm(Backbone):
    library = "timm"

    @classmethod
    def load(cls, name: str, weights: Path | None, image_size: int) -> Self:
        import timm

        if weights:
            network = cls._create(name, image_size, pretrained=False)
            fill(network, _adapted(read_weights(weights), network), f"{weights} does not fit {name}")
        elif not timm.get_pretrained_cfg(name).has_weights:
            raise HastcwError(f"timm publishes no weights for {name}. Give a file of your own with --weights.")
        else:
            with downloading(name):
                network = cls._create(name, image_size, pretrained=True)
        published = network.pretrained_cfg
        return cls(name, network, Preprocessing(image_size=image_size, mean=published["mean"], std=published["std"]))

    @classmethod
    def build(cls, recipe: dict[str, Any], preprocessing: Preprocessing) -> Self:
        name = recipe["name"]
        if not cls.knows(name):
            raise HastcwError(f"The installed timm has no model {name}. Upgrade it: pip install -U timm")
        return cls(name, cls._create(name, preprocessing.image_size, pretrained=False), preprocessing)

    @staticmethod
    def knows(name: str) -> bool:
        import timm

        return name in timm.list_models() or name in timm.list_models(include_tags=True)

    @staticmethod
    def _create(name: str, image_size: int, *, pretrained: bool) -> Any:
        import timm

        sized = {"img_size": image_size} if timm.get_pretrained_cfg(name).fixed_input_size else {}
        try:
            return timm.create_model(name, pretrained=pretrained, num_classes=0, **sized)
        except AssertionError as fault:
            raise wrong_size(name, image_size, fault) from None

    def feature_map(self, images: Tensor) -> Tensor:
        last = self.network.forward_features(images)
        if isinstance(last, list):  # one for each branch, the coarsest last
            last = last[-1]
        if last.ndim == 3:
            return token_map(last[:, getattr(self.network, "num_prefix_tokens", 0) :])
        return last.permute(0, 3, 1, 2) if getattr(self.network, "output_fmt", None) == "NHWC" else last


def _adapted(weights: dict[str, Tensor], network: nn.Module) -> dict[str, Tensor]:
    """An architecture's own filter renames its authors' checkpoints, and resamples position embeddings."""
    # Many have none, and one that meets another network's weights may fail anyhow. `fill` then says what is wrong.
    with suppress(Exception):
        return sys.modules[type(network).__module__].checkpoint_filter_fn(dict(weights), network)
    return weights
