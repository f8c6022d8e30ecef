"""An image processor of the transformers package as a `Preprocessing`, which a run can save.

Processors read the same settings in their own ways: a `shortest_edge` is ConvNeXt's crop and CLIP's resize, and
EfficientNet divides by the deviation twice. So each is shown a few pictures, and what it does to them decides.
"""

import math
import warnings
from typing import Any

import numpy as np
from PIL import Image

from hastcw.encoders.transforms import Preprocessing
from hastcw.errors import HastcwError, HastcwWarning

_ROUNDING = 2
"""The mean difference, in grey levels of 255, that two libraries' resampling can account for."""


def preprocessing_of(processor: Any, name: str) -> Preprocessing:
    """The reading of the processor's settings that comes nearest to its own output, with a warning if not near."""
    blots = np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8)
    picture = Image.fromarray(blots).resize((500, 375), Image.Resampling.BICUBIC)
    wanted = _processed(processor, picture)
    if wanted.ndim != 3 or len(wanted) != 3:
        raise HastcwError(
            f"{name} takes tiles, patches or frames, and not one colour picture. "
            "Choose a model such as hf:facebook/dinov2-small."
        )

    def difference(reading: Preprocessing) -> float:
        ours = reading.normalise(np.array(reading.view(picture))[None])[0].numpy()
        return 255 * np.abs(ours - wanted).mean((1, 2)) @ reading.std / 3 if ours.shape == wanted.shape else math.inf

    nearest = min(_readings(processor, min(wanted.shape[1:])), key=difference)
    if difference(nearest) > _ROUNDING:
        warnings.warn(
            f"The image processor of {name} does more than resize, crop and normalise to a square. It is given squares "
            f"of {nearest.image_size} pixels, so its features differ from those of its own pipeline.",
            HastcwWarning,
            stacklevel=2,
        )
    return nearest


def _readings(processor: Any, size: int) -> list[Preprocessing]:
    settings = processor.to_dict()
    sizes = settings.get("size") or {}
    edge = sizes.get("shortest_edge") or sizes.get("height") or size
    interpolation = Image.Resampling(settings.get("resample", Image.Resampling.BILINEAR)).name.lower()
    known: dict[str, Any] = {"image_size": size, "interpolation": interpolation, "centring": "floor"}
    known |= _colours(processor)
    sides = edge, int(edge / (settings.get("crop_pct") or 224 / 256))
    return [Preprocessing(short_side=side, fit=fit, **known) for side in sides for fit in ("crop", "squash")]


def _colours(processor: Any) -> dict[str, Any]:
    """The mean, deviation and order of the channels, from what becomes of black, white and red."""
    plain = (_processed(processor, Image.new("RGB", (64, 64), colour)) for colour in ("black", "white", "red"))
    black, white, red = (np.median(pixels, (1, 2)).astype(float) for pixels in plain)
    std = 1 / (white - black)
    mean, std = ([float(f"{value + 0:.6g}") for value in values] for values in (-black * std, std))
    return {"mean": mean, "std": std, "channels": "rgb" if red[0] > black[0] else "bgr"}


def _processed(processor: Any, picture: Image.Image) -> np.ndarray:
    return processor(picture, return_tensors="pt")["pixel_values"][0].numpy()
