"""Vision models of the transformers package, from the Hugging Face Hub or from a folder."""

import inspect
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from hastcw.encoders.backbones.backbone import Backbone, token_map
from hastcw.encoders.backbones.image_processor import preprocessing_of
from hastcw.encoders.backbones.text_tower import PAIRED, caption_vectors
from hastcw.encoders.hub import BUILT_IN_CODE, downloaded_revision, loading_transformers, split_revision
from hastcw.encoders.transforms import Preprocessing
from hastcw.encoders.wording import concept_vectors
from hastcw.errors import HastcwError, listing
from hastcw.graph.concept_graph import Concept
from hastcw.outputs import note_inputs

_POOLERS = {"pooler", "head"}
"""What transformers calls the module that gives `pooler_output`."""
_UNUSED_WEIGHTS = "mask_token", "num_batches_tracked"


class HuggingFace(Backbone):
    library = "hf"
    reads_captions = False

    def __init__(self, name: str, network: nn.Module, preprocessing: Preprocessing, use_pooler: bool) -> None:
        self.use_pooler = use_pooler
        super().__init__(name, network, preprocessing)

    @classmethod
    def load(cls, name: str, weights: Path | None, image_size: int | None) -> Self:
        if weights:
            raise HastcwError("For local weights, name the folder that save_pretrained wrote: --backbone hf:FOLDER")
        import transformers

        name, revision = split_revision(name)
        note_inputs(*Path(name).glob("*.safetensors"))
        with loading_transformers(name):
            whole = transformers.AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=False)
            config = getattr(whole, "vision_config", whole)
            _check_kind(name, config.model_type)
            if config.model_type == "vit_mae":
                config.mask_ratio = 0.0
            network, loading = transformers.AutoModel.from_pretrained(
                name, revision=revision, config=config, output_loading_info=True, **BUILT_IN_CODE
            )
            if network.main_input_name != "pixel_values":
                raise HastcwError(f"hf:{name} is not a model of images. Choose one such as hf:facebook/dinov2-small.")
            processor = transformers.AutoImageProcessor.from_pretrained(
                name, revision=revision, trust_remote_code=False
            )
            preprocessing = preprocessing_of(processor, f"hf:{name}")
            missing = set(loading["missing_keys"])
            of_pooler = {key for key in missing if _POOLERS.intersection(key.split("."))}
            backbone = cls(name, network.float(), preprocessing.at(image_size), use_pooler=not of_pooler)
            backbone._check_loaded(missing - of_pooler)
            backbone.revision = downloaded_revision(name, revision)
            has_tokenizer = not Path(name).is_dir() or Path(name, "tokenizer.json").is_file()
            backbone.reads_captions = whole.model_type in PAIRED and backbone.use_pooler and has_tokenizer
            return backbone

    @classmethod
    def build(cls, recipe: dict[str, Any], preprocessing: Preprocessing) -> Self:
        import transformers

        if (kind := recipe["config"]["model_type"]) not in transformers.CONFIG_MAPPING:
            raise HastcwError(
                f"The installed transformers has no model {kind}. Upgrade it: pip install -U transformers"
            )
        config = transformers.AutoConfig.for_model(**recipe["config"])
        network = transformers.AutoModel.from_config(config, **BUILT_IN_CODE).float()
        return cls(recipe["name"], network, preprocessing, recipe.get("use_pooler", False))

    @property
    def recipe(self) -> dict[str, Any]:
        config = json.loads(self.network.config.to_json_string())
        return super().recipe | {"config": config, "use_pooler": self.use_pooler}

    def adopt(self, recipe: dict[str, Any]) -> None:
        super().adopt(recipe)
        self.use_pooler = recipe.get("use_pooler", self.use_pooler)
        if self._unmasked:
            self.network.config.mask_ratio = recipe.get("config", {}).get("mask_ratio", 0.0)

    def concept_vectors(self, concepts: Sequence[Concept]) -> np.ndarray | None:
        if not self.reads_captions:
            return None
        return concept_vectors(concepts, lambda texts: caption_vectors(texts, self.name, self.revision, self.device))

    def _check_loaded(self, missing: set[str]) -> None:
        """transformers makes up the weights that a checkpoint lacks. No feature may depend on those."""
        layers = {key.rpartition(".")[0] for key in missing if not key.endswith(_UNUSED_WEIGHTS)}
        if random := sorted(layers - self._idle(layers) if layers else ()):
            raise HastcwError(
                f"hf:{self.name} has no weights for these layers, which would be random: {listing(random, 3)}.\n"
                "Its weights and its config.json do not belong together. Save the model again with save_pretrained."
            )

    @property
    def _identity(self) -> str:
        options = {" with its pooler": self.use_pooler, " unmasked": self._unmasked}
        return super()._identity + "".join(words for words, holds in options.items() if holds)

    @property
    def _unmasked(self) -> bool:
        return self.network.config.model_type == "vit_mae" and not self.network.config.mask_ratio

    def pooled(self, images: Tensor) -> Tensor:
        """The pooler's output, or else the class token if there is one, or else the mean over places."""
        outputs = self._outputs(images)
        if self.use_pooler and outputs.get("pooler_output") is not None:
            return outputs.pooler_output.flatten(1)
        last = outputs.last_hidden_state
        if last.ndim == 4:
            return last.mean((2, 3))
        return last.mean(1) if math.isqrt(last.shape[1]) ** 2 == last.shape[1] else last[:, 0]

    def feature_map(self, images: Tensor) -> Tensor:
        last = self._outputs(images).last_hidden_state
        if last.ndim == 4:
            return last
        for path, pooler in self.network.named_modules() if self.use_pooler else ():
            if path.rpartition(".")[2] in _POOLERS and list(pooler.parameters()):
                # Its features lie in another space than the tokens, so pool each token as if all were like it.
                alike = last.flatten(0, 1)[:, None].expand(-1, 2, -1)
                return token_map(pooler(alike).unflatten(0, last.shape[:2]))
        return token_map(last)

    def _outputs(self, images: Tensor) -> Any:
        resizes = {"interpolate_pos_encoding"} & inspect.signature(self.network.forward).parameters.keys()
        options: dict[str, Any] = dict.fromkeys(resizes, True)
        if self._unmasked:  # It would still shuffle the patches, by sorting random noise.
            patches = (images.shape[-1] // self.network.config.patch_size) ** 2
            options["noise"] = torch.arange(float(patches), device=images.device).expand(images.shape[0], -1)
        return self.network(pixel_values=images, **options)


def _check_kind(name: str, kind: str) -> None:
    if kind == "timm_wrapper":
        source = "local-dir" if Path(name).is_dir() else "hf-hub"
        raise HastcwError(f"hf:{name} is a model of timm's. Give it as --backbone {source}:{name}")
    if kind == "siglip2_vision_model":
        raise HastcwError(
            f"hf:{name} is a NaFlex model of SigLIP 2, which takes each photo in its own shape, and hastcw gives "
            "a transformer squares.\nChoose a SigLIP 2 of one size, such as hf:google/siglip2-base-patch16-224."
        )
