"""torchvision's classifiers."""

import re
from pathlib import Path
from typing import Any, Self

from torch import Tensor, nn

from hastcw.encoders.backbones.backbone import Backbone, token_map, wrong_size
from hastcw.encoders.backbones.local_weights import fill, read_weights
from hastcw.encoders.hub import downloading
from hastcw.encoders.transforms import Preprocessing

# The published DenseNet files say `norm.1` where the model says `norm1`.
_OLD_DENSENET_DOT = re.compile(r"(denselayer\d+\.(?:norm|conv))\.(?=[12]\.)")


class Torchvision(Backbone):
    library = "torchvision"

    @classmethod
    def load(cls, name: str, weights: Path | None, image_size: int | None) -> Self:
        from torchvision import models

        published = models.get_model_weights(name)["DEFAULT"]
        transform = published.transforms()
        preprocessing = Preprocessing(
            image_size=transform.crop_size[0],
            mean=transform.mean,
            std=transform.std,
            short_side=transform.resize_size[0],
            interpolation=transform.interpolation.value,
        ).at(image_size)
        if weights:
            network = cls._create(name, None, preprocessing.image_size)
            saved = {_OLD_DENSENET_DOT.sub(r"\1", key): value for key, value in read_weights(weights).items()}
            fill(network, saved, f"{weights} does not fit torchvision:{name} at {preprocessing.image_size} pixels")
        else:
            with downloading(f"torchvision:{name}"):
                network = cls._create(name, published, preprocessing.image_size)
        return cls(name, network, preprocessing)

    @classmethod
    def build(cls, recipe: dict[str, Any], preprocessing: Preprocessing) -> Self:
        return cls(recipe["name"], cls._create(recipe["name"], None, preprocessing.image_size), preprocessing)

    @staticmethod
    def names() -> list[str]:
        from torchvision import models

        return models.list_models(models)

    @staticmethod
    def _create(name: str, published: Any, image_size: int) -> nn.Module:
        from torchvision import models

        inception = name in ("googlenet", "inception_v3")
        # Their published weights switch on a change of input scale, which a rebuilt copy must have too.
        options: dict[str, Any] = {"transform_input": True, "init_weights": False} if inception else {}
        if name.startswith("vit_") and published is None:  # Published weights bring their size, which may not be 224.
            options["image_size"] = image_size
        try:
            network: Any = models.get_model(name, weights=published, **options)
        except AssertionError as fault:
            raise wrong_size(name, image_size, fault) from None
        if inception:
            network.aux_logits = False
            network.aux1 = network.aux2 = network.AuxLogits = None
        linears = [path for path, module in network.named_modules() if isinstance(module, nn.Linear)]
        if linears:
            network.set_submodule(linears[-1], nn.Identity())
        else:  # SqueezeNet classifies by convolution.
            network.classifier = nn.AdaptiveAvgPool2d(1)
        return network

    def feature_map(self, images: Tensor) -> Tensor:
        # These models share no method for it, but they do share the names of what comes after the last map.
        after = {"avgpool", "dropout", "flatten", "classifier", "fc", "head", "heads"}
        stage = [module for name, module in self.network.named_children() if name not in after][-1]
        stage = stage[-1] if isinstance(stage, nn.ModuleList) else stage
        outputs: list[Tensor] = []
        with stage.register_forward_hook(lambda _, __, output: outputs.append(output)):
            self.network(images)
        return token_map(outputs[0]) if outputs[0].ndim == 3 else outputs[0]
