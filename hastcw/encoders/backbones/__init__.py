"""Networks that turn images into features: timm's, torchvision's, Hugging Face's and two small ones of our own."""

import re
from pathlib import Path
from typing import Any

from rapidfuzz import fuzz, process

from hastcw.encoders.backbones.backbone import Backbone
from hastcw.encoders.backbones.from_hugging_face import HuggingFace
from hastcw.encoders.backbones.from_timm import Timm
from hastcw.encoders.backbones.from_torchvision import Torchvision
from hastcw.encoders.backbones.hog import Hog
from hastcw.encoders.backbones.small_cnn import SmallCnn
from hastcw.encoders.transforms import Preprocessing
from hastcw.errors import HastcwError, listing

__all__ = ["Backbone", "build_backbone", "load_backbone"]

_OWN: dict[str, type[Backbone]] = {"small-cnn": SmallCnn, "hog": Hog}
_LIBRARIES: dict[str, type[Backbone]] = {kind.library: kind for kind in (SmallCnn, Hog, Timm, Torchvision, HuggingFace)}


def load_backbone(name: str, *, weights: Path | None = None, image_size: int | None = None) -> Backbone:
    """A backbone by name: timm's, `torchvision:NAME`, transformers' `OWNER/NAME` or `FOLDER`, `small-cnn` or `hog`.

    Published weights are downloaded on first use, unless `weights` names a file to take instead. The size is by default
    the backbone's own.
    """
    library, bare = _find(name)
    return library.load(bare, Path(weights).expanduser() if weights else None, image_size)


def build_backbone(recipe: dict[str, Any]) -> Backbone:
    """The architecture of a backbone's `recipe`, with random weights and no download, ready for `load_state_dict`."""
    backbone = _LIBRARIES[recipe["library"]].build(recipe, Preprocessing(**recipe["preprocessing"]))
    backbone.revision, backbone.precision = recipe.get("revision"), recipe.get("precision", backbone.precision)
    return backbone


def _find(name: str) -> tuple[type[Backbone], str]:
    if name.lower().startswith("hf:"):
        return HuggingFace, name[len("hf:") :]
    # timm's model pages call its models `timm/NAME` and `hf_hub:timm/NAME`.
    prefix, _, bare = re.sub(r"^(hf[-_]hub:)?timm/", "timm:", name.lower()).rpartition(":")
    if not prefix and bare in _OWN:
        return _OWN[bare], bare
    if prefix in ("", "timm") and Timm.knows(bare):
        return Timm, bare
    source, _, place = re.sub(r"(?i)^timm:", "", name).partition(":")
    if (source := source.lower().replace("_", "-")) in Timm.sources and place:
        return Timm, f"{source}:{place}"
    if prefix in ("", "torchvision") and bare in Torchvision.names():
        return Torchvision, bare
    if Path(name, "config.json").is_file() or ("/" in name and not prefix):
        return HuggingFace, name

    import timm

    known = [*_OWN, *timm.list_models(), *timm.list_pretrained()]
    known += [f"torchvision:{model}" for model in Torchvision.names()]
    near = [match for match, *_ in process.extract(name.lower(), known, scorer=fuzz.ratio, limit=3, score_cutoff=60)]
    guess = f" Did you mean {listing(near)}?" if near else ""
    raise HastcwError(
        f"There is no backbone called {name!r}.{guess}\n"
        "Give a timm name such as resnet18.a1_in1k, hf-hub:OWNER/NAME for a timm model on the Hub, "
        "OWNER/NAME for a transformers model, torchvision:NAME, small-cnn or hog."
    )
