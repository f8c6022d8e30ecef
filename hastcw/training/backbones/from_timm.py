"""timm's models."""

import sys
from pathlib import Path
from typing import Any, Self

from torch import Tensor

from hastcw.data.transforms import Preprocessing
from hastcw.errors import HastcwError
from hastcw.training.backbones.backbone import Backbone, downloading, token_map
from hastcw.training.backbones.local_weights import fill, read_weights


class Timm(Backbone):
    library = "timm"

    @classmethod
    def load(cls, name: str, weights: Path | None, image_size: int) -> Self:
        import timm

        if weights:
            network = cls._create(name, image_size, pretrained=False)
            # An architecture's own filter renames its authors' checkpoints, and resamples position embeddings.
            adapt = getattr(sys.modules[type(network).__module__], "checkpoint_filter_fn", lambda saved, _: saved)
            fill(network, adapt(read_weights(weights), network), f"{weights} does not fit {name}")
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
        return timm.create_model(name, pretrained=pretrained, num_classes=0, **sized)

    def feature_map(self, images: Tensor) -> Tensor:
        last = self.network.forward_features(images)
        if last.ndim == 3:
            return token_map(last[:, getattr(self.network, "num_prefix_tokens", 0) :])
        return last.permute(0, 3, 1, 2) if getattr(self.network, "output_fmt", None) == "NHWC" else last
