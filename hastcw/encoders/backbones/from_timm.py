"""timm's models: those that it lists, and those that others have saved on the Hub or in a folder."""

import math
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from torch import Tensor, nn

from hastcw.encoders.backbones.backbone import Backbone, token_map, wrong_size
from hastcw.encoders.backbones.local_weights import fill, read_weights
from hastcw.encoders.hub import downloaded_revision, downloading
from hastcw.encoders.transforms import Preprocessing
from hastcw.errors import HastcwError

_QUICK = "resnet18.a1_in1k"
"""It is touchy about scale: timm's crop of 0.95 costs it 0.04 of top-1 on photos of groceries, beside ImageNet's."""


class Timm(Backbone):
    library = "timm"
    sources = "hf-hub", "local-dir"
    """timm's prefixes for a model that it does not list."""

    def __init__(self, name: str, network: nn.Module, preprocessing: Preprocessing, design: dict[str, Any]) -> None:
        """A model that timm does not list has a `design`: the listed `architecture`, and the `options` given to it."""
        super().__init__(name, network, preprocessing)
        self.design = design

    @classmethod
    def load(cls, name: str, weights: Path | None, image_size: int | None) -> Self:
        import timm

        design: dict[str, Any] = {}
        if cls.knows(name):
            published = timm.get_pretrained_cfg(name)
            if not (weights or published.has_weights):
                raise HastcwError(f"timm publishes no weights for {name}. Give a file of your own with --weights.")
            preprocessing = _preprocessing(published.to_dict(), image_size)
            if name == _QUICK:
                preprocessing = Preprocessing().at(image_size)
        else:
            with downloading(name):
                published, design = _described(name)
                preprocessing = _preprocessing(published, image_size)
                weights = weights or _saved_weights(name)
        if weights:
            network = cls._create(name, design, preprocessing.image_size, pretrained=False)
            fill(network, _adapted(read_weights(weights), network), f"{weights} does not fit {name}")
        else:
            with downloading(name):
                network = cls._create(name, design, preprocessing.image_size, pretrained=True)
        backbone = cls(name, network, preprocessing, design)
        backbone.revision = None if weights else downloaded_revision(network.pretrained_cfg.get("hf_hub_id"))
        return backbone

    @classmethod
    def build(cls, recipe: dict[str, Any], preprocessing: Preprocessing) -> Self:
        name = recipe["name"]
        design: dict[str, Any] = {key: recipe[key] for key in ("architecture", "options") if key in recipe}
        return cls(name, cls._create(name, design, preprocessing.image_size, pretrained=False), preprocessing, design)

    @staticmethod
    def knows(name: str) -> bool:
        import timm

        return name in timm.list_models() or name in timm.list_models(include_tags=True)

    @classmethod
    def _create(cls, name: str, design: dict[str, Any], image_size: int, *, pretrained: bool) -> Any:
        import timm

        architecture, options = design.get("architecture", name), design.get("options", {})
        if not cls.knows(architecture):
            raise HastcwError(f"The installed timm has no model {architecture}. Upgrade it: pip install -U timm")
        if "img_size" in options or timm.get_pretrained_cfg(architecture).fixed_input_size:
            options = options | {"img_size": image_size}
        # The options come from a file, which must not be able to name another one to load.
        options = options | {"pretrained": pretrained, "num_classes": 0, "checkpoint_path": None}
        try:
            return timm.create_model(architecture, **options)
        except AssertionError as fault:
            raise wrong_size(name, image_size, fault) from None

    @property
    def recipe(self) -> dict[str, Any]:
        return super().recipe | self.design

    def feature_map(self, images: Tensor) -> Tensor:
        last = self.network.forward_features(images)
        if isinstance(last, list):  # one for each branch, the coarsest last
            last = last[-1]
        if last.ndim == 3:
            return token_map(last[:, getattr(self.network, "num_prefix_tokens", 0) :])
        return last.permute(0, 3, 1, 2) if getattr(self.network, "output_fmt", None) == "NHWC" else last


def _described(name: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """What the `config.json` of a saved model says of its weights, and its design."""
    from timm.models._hub import load_model_config_from_hf, load_model_config_from_path

    source, _, place = name.partition(":")
    read = load_model_config_from_hf if source == "hf-hub" else load_model_config_from_path
    try:
        published, architecture, options = read(place)
    except KeyError:
        raise HastcwError(f"{name} is not a model of timm's. For one of transformers, give hf:{place}") from None
    return published, {"architecture": architecture, "options": options}


def _saved_weights(name: str) -> Path:
    """The file is found here and read by `read_weights`, because some releases of timm would unpickle it."""
    from timm.models._hub import download_from_hf

    source, _, place = name.partition(":")
    if source == "local-dir":
        return safe if (safe := Path(place, "model.safetensors")).exists() else Path(place, "pytorch_model.bin")
    with suppress(Exception):  # Older repositories have only the other file. Any other fault comes again.
        return Path(download_from_hf(place, "model.safetensors"))
    return Path(download_from_hf(place, "pytorch_model.bin"))


def _preprocessing(published: dict[str, Any], image_size: int | None) -> Preprocessing:
    """What `timm.data.create_transform` does for evaluation."""
    from timm.data import resolve_data_config

    data = resolve_data_config(pretrained_cfg=published)
    size = image_size or min(data["input_size"][1:])
    fits: dict[str, Any] = {"squash": "squash", "border": "pad"}
    return Preprocessing(
        image_size=size,
        mean=data["mean"],
        std=data["std"],
        short_side=math.floor(size / data["crop_pct"]),
        fit=fits.get(data["crop_mode"], "crop"),
        interpolation=data["interpolation"],
    )


def _adapted(weights: dict[str, Tensor], network: nn.Module) -> dict[str, Tensor]:
    """An architecture's own filter renames its authors' checkpoints, and resamples position embeddings."""
    # Many have none, and one that meets another network's weights may fail anyhow. `fill` then says what is wrong.
    with suppress(Exception):
        return sys.modules[type(network).__module__].checkpoint_filter_fn(dict(weights), network)
    return weights
