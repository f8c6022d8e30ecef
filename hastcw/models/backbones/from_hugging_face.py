"""Vision models of the transformers package, from the Hugging Face Hub or from a folder."""

import inspect
import json
import math
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import torch
from torch import Tensor

from hastcw.data.transforms import Preprocessing
from hastcw.errors import HastcwError
from hastcw.models.backbones.backbone import Backbone, downloading, token_map

# A configuration can name code on the Hub, as the model itself or as its attention kernel.
_BUILT_IN_CODE = {"trust_remote_code": False, "attn_implementation": None}


class HuggingFace(Backbone):
    library = "hf"

    @classmethod
    def load(cls, name: str, weights: Path | None, image_size: int) -> Self:
        if weights:
            raise HastcwError("For local weights, name the folder that save_pretrained wrote: --backbone hf:FOLDER")
        transformers = _transformers()
        # Parts that the checkpoint lacks, such as an unused pooler, are random. Seeded, they keep the fingerprint.
        with downloading(f"hf:{name}"), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            config = getattr(config, "vision_config", config)
            network = transformers.AutoModel.from_pretrained(name, config=config, **_BUILT_IN_CODE).float()
            if network.main_input_name != "pixel_values":
                raise HastcwError(f"hf:{name} is not a model of images. Choose one such as hf:facebook/dinov2-small.")
            processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
            scale = Preprocessing(image_size=image_size, mean=processor.image_mean, std=processor.image_std)
            return cls(name, network, scale)

    @classmethod
    def build(cls, recipe: dict[str, Any], preprocessing: Preprocessing) -> Self:
        transformers = _transformers()
        if (kind := recipe["config"]["model_type"]) not in transformers.CONFIG_MAPPING:
            raise HastcwError(
                f"The installed transformers has no model {kind}. Upgrade it: pip install -U transformers"
            )
        config = transformers.AutoConfig.for_model(**recipe["config"])
        network = transformers.AutoModel.from_config(config, **_BUILT_IN_CODE).float()
        return cls(recipe["name"], network, preprocessing)

    @property
    def recipe(self) -> dict[str, Any]:
        return super().recipe | {"config": json.loads(self.network.config.to_json_string())}

    def forward(self, images: Tensor) -> Tensor:
        """The class token if there is one, or else the mean over places."""
        last = self._last_state(images)
        if last.ndim == 4:
            return last.mean((2, 3))
        return last.mean(1) if math.isqrt(last.shape[1]) ** 2 == last.shape[1] else last[:, 0]

    def feature_map(self, images: Tensor) -> Tensor:
        last = self._last_state(images)
        return token_map(last) if last.ndim == 3 else last

    def _last_state(self, images: Tensor) -> Tensor:
        resizes = {"interpolate_pos_encoding"} & inspect.signature(self.network.forward).parameters.keys()
        return self.network(pixel_values=images, **dict.fromkeys(resizes, True)).last_hidden_state


def _transformers() -> ModuleType:
    try:
        import transformers
    except ImportError:
        raise HastcwError('An hf: backbone needs the hf extra. In a clone, run: pip install ".[hf]"') from None
    return transformers
