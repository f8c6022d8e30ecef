"""Networks that turn images into features: timm's, torchvision's, Hugging Face's and a small one of our own."""

import hashlib
import inspect
import json
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from hastcw.data.transforms import Preprocessing
from hastcw.errors import HastcwError, listing
from hastcw.training.local_weights import fill, read_weights
from hastcw.training.small_cnn import small_cnn

DEFAULT_BACKBONE = "resnet18.a1_in1k"


class Backbone(nn.Module, ABC):
    """Images (N, 3, size, size) to pooled features (N, width). It starts in evaluation mode.

    `network` is the library's own model without its classifier, so its modules have the names that users know.
    """

    library: ClassVar[str]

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
            raise HastcwError(
                f"The backbone {name} cannot take images of {size} pixels: {_first_line(fault)}\n"
                "Choose another --image-size; most networks take 224."
            ) from None

    @classmethod
    @abstractmethod
    def load(cls, name: str, weights: Path | None, image_size: int) -> Self:
        """With the weights in the file, or else the published ones."""

    @classmethod
    @abstractmethod
    def build(cls, recipe: dict[str, Any], preprocessing: Preprocessing) -> Self:
        """The architecture alone, without the network."""

    @abstractmethod
    def feature_map(self, images: Tensor) -> Tensor:
        """The last map before pooling, (N, C, h, w). A transformer's patch tokens are laid out as one."""

    def forward(self, images: Tensor) -> Tensor:
        return self.network(images)

    @property
    def recipe(self) -> dict[str, Any]:
        """What `build_backbone` needs, as JSON can hold it."""
        return {"library": self.library, "name": self.name, "preprocessing": self.preprocessing.model_dump(mode="json")}

    @property
    def fingerprint(self) -> str:
        """A digest of the name and of the weights as they are now."""
        digest = hashlib.sha256(f"{self.library}:{self.name}".encode())
        for tensor in self.network.state_dict().values():
            digest.update(tensor.cpu().flatten().contiguous().view(torch.uint8).numpy().data)
        return digest.hexdigest()


class _SmallCnn(Backbone):
    library = "hastcw"

    @classmethod
    def load(cls, name: str, weights: Path | None, image_size: int) -> Self:
        network = small_cnn()
        if weights:
            fill(network, read_weights(weights), f"{weights} does not fit {name}")
        return cls(name, network, Preprocessing(image_size=image_size))

    @classmethod
    def build(cls, recipe: dict[str, Any], preprocessing: Preprocessing) -> Self:
        return cls(recipe["name"], small_cnn(), preprocessing)

    def forward(self, images: Tensor) -> Tensor:
        return self.network(images).mean((2, 3))

    def feature_map(self, images: Tensor) -> Tensor:
        return self.network(images)


class _Timm(Backbone):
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
            with _downloading(name):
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
            return _token_map(last[:, getattr(self.network, "num_prefix_tokens", 0) :])
        return last.permute(0, 3, 1, 2) if getattr(self.network, "output_fmt", None) == "NHWC" else last


class _Torchvision(Backbone):
    library = "torchvision"

    @classmethod
    def load(cls, name: str, weights: Path | None, image_size: int) -> Self:
        from torchvision import models

        published = models.get_model_weights(name)["DEFAULT"]
        if weights:
            network = cls._create(name, None)
            fill(network, read_weights(weights), f"{weights} does not fit torchvision:{name}")
        else:
            with _downloading(f"torchvision:{name}"):
                network = cls._create(name, published)
        transform = published.transforms()
        return cls(name, network, Preprocessing(image_size=image_size, mean=transform.mean, std=transform.std))

    @classmethod
    def build(cls, recipe: dict[str, Any], preprocessing: Preprocessing) -> Self:
        return cls(recipe["name"], cls._create(recipe["name"], None), preprocessing)

    @staticmethod
    def names() -> list[str]:
        from torchvision import models

        return models.list_models(models)

    @staticmethod
    def _create(name: str, published: Any) -> nn.Module:
        from torchvision import models

        inception = name in ("googlenet", "inception_v3")
        # Their published weights switch on a change of input scale, which a rebuilt copy must have too.
        options = {"transform_input": True, "init_weights": False} if inception else {}
        network: Any = models.get_model(name, weights=published, **options)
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
        return _token_map(outputs[0]) if outputs[0].ndim == 3 else outputs[0]


class _HuggingFace(Backbone):
    library = "hf"

    @classmethod
    def load(cls, name: str, weights: Path | None, image_size: int) -> Self:
        if weights:
            raise HastcwError("For local weights, name the folder that save_pretrained wrote: --backbone hf:FOLDER")
        transformers = _transformers()
        # Parts that the checkpoint lacks, such as an unused pooler, are random. Seeded, they keep the fingerprint.
        with _downloading(f"hf:{name}"), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            config = getattr(config, "vision_config", config)
            processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
            network = transformers.AutoModel.from_pretrained(name, config=config, trust_remote_code=False).float()
        scale = Preprocessing(image_size=image_size, mean=processor.image_mean, std=processor.image_std)
        return cls(name, network, scale)

    @classmethod
    def build(cls, recipe: dict[str, Any], preprocessing: Preprocessing) -> Self:
        transformers = _transformers()
        config = transformers.AutoConfig.for_model(**recipe["config"])
        network = transformers.AutoModel.from_config(config, trust_remote_code=False).float()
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
        return _token_map(last) if last.ndim == 3 else last

    def _last_state(self, images: Tensor) -> Tensor:
        resizes = {"interpolate_pos_encoding"} & inspect.signature(self.network.forward).parameters.keys()
        return self.network(pixel_values=images, **dict.fromkeys(resizes, True)).last_hidden_state


_LIBRARIES: dict[str, type[Backbone]] = {kind.library: kind for kind in (_SmallCnn, _Timm, _Torchvision, _HuggingFace)}


def load_backbone(name: str = DEFAULT_BACKBONE, *, weights: Path | None = None, image_size: int = 224) -> Backbone:
    """A backbone by name: timm's, `torchvision:NAME`, `hf:OWNER/NAME`, `hf:FOLDER` or the untrained `small-cnn`.

    Published weights are downloaded on first use, unless `weights` names a file to take instead.
    """
    library, bare = _find(name)
    return library.load(bare, Path(weights) if weights else None, image_size)


def build_backbone(recipe: dict[str, Any]) -> Backbone:
    """The architecture of a backbone's `recipe`, with random weights and no download, ready for `load_state_dict`."""
    return _LIBRARIES[recipe["library"]].build(recipe, Preprocessing(**recipe["preprocessing"]))


def _find(name: str) -> tuple[type[Backbone], str]:
    prefix, _, bare = name.partition(":") if ":" in name else ("", "", name)
    if name == "small-cnn":
        return _SmallCnn, name
    if prefix == "hf":
        return _HuggingFace, bare
    if prefix in ("", "timm") and _Timm.knows(bare):
        return _Timm, bare
    if prefix in ("", "torchvision") and bare in _Torchvision.names():
        return _Torchvision, bare

    import timm

    known = ["small-cnn", *timm.list_models(), *timm.list_pretrained()]
    known += [f"torchvision:{model}" for model in _Torchvision.names()]
    near = [f"hf:{bare}"] if "/" in bare else get_close_matches(name.lower(), known)
    guess = f" Did you mean {listing(near)}?" if near else ""
    raise HastcwError(
        f"There is no backbone called {name!r}.{guess}\n"
        f"Give a timm name such as {DEFAULT_BACKBONE}, torchvision:NAME, hf:OWNER/NAME or small-cnn."
    )


def _token_map(tokens: Tensor) -> Tensor:
    """Tokens (N, T, C) as a map (N, C, side, side), without the class and register tokens that come first."""
    side = math.isqrt(tokens.shape[1])
    return tokens[:, -side * side :].unflatten(1, (side, side)).permute(0, 3, 1, 2)


def _transformers() -> ModuleType:
    try:
        import transformers
    except ImportError:
        raise HastcwError("An hf: backbone needs the transformers package: pip install 'hastcw[hf]'") from None
    return transformers


@contextmanager
def _downloading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as fault:  # Each library, and each HTTP client beneath them, has errors of its own.
        raise HastcwError(
            f"The backbone {name} could not be downloaded or loaded: {_first_line(fault)}\n"
            "Check the name and the connection; it is downloaded only once. With no connection, copy its weights "
            "here and give --weights FILE, or hf:FOLDER for a Hugging Face model."
        ) from None


def _first_line(fault: Exception) -> str:
    return str(fault).strip().partition("\n")[0] or type(fault).__name__
