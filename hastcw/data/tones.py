"""From the numbers in a file to 8-bit sRGB: one scale for all the deep pictures of a set, and colour profiles."""

import io
import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

from hastcw.errors import HastcwError

Range = tuple[float, float]
"""The values that are shown as black and as white."""

_NO_DATA = 1e30
"""Maps mark a missing float with a number as large as their type allows."""
_MOST_CLIPPED = 0.1
"""Highlights may be brighter than any in training. A picture with more than this share of them has another scale."""
_HOT = 1e-4
"""The share of a sensor's pixels that may be stuck at an end of their type's range."""


@dataclass(frozen=True)
class Tones:
    """The ranges of a set's pictures that have more than 8 bits. One is None if the set has none of that kind."""

    integers: Range | None = None
    floats: Range | None = None

    def range_for(self, values: np.ndarray, kind: str, full: Range) -> Range:
        """`full` is the range of the picture's type. Values that are plainly on another scale are refused."""
        trained = getattr(self, kind)
        low, high = trained or full
        margin = (high - low) / 100
        is_dark = not trained and kind == "integers" and 0 < values.max() <= high / 16
        if is_dark or ((values < low - margin) | (values > high + margin)).mean() > _MOST_CLIPPED:
            raise HastcwError(
                f"its values run from {values.min():g} to {values.max():g}, and this model takes {kind} from {low:g} "
                f"to {high:g}; save it on the scale of the training pictures"
            )
        return low, high


class Survey:
    """Stands in for the `Tones` of a set before they are known. It gives a picture its own range, and notes that."""

    def __init__(self) -> None:
        self.ranges: dict[str, Range] = {}

    def range_for(self, values: np.ndarray, kind: str, full: Range) -> Range:
        """The ends are powers of four, as a camera has 8, 10, 12, 14 or 16 bits. Hot pixels do not count."""
        stray = min(math.ceil(_HOT * values.size), values.size // 100)
        least, most = np.partition(values, [stray, -1 - stray], axis=None)[[stray, -1 - stray]].tolist()
        low = -_power_of_four(-least) if least < -most / 100 else 0
        high = _power_of_four(max(most, 255) + 1) - 1 if kind == "integers" else _power_of_four(most / 1.01)
        self.ranges[kind] = low, high
        return low, high


Scale = Tones | Survey | None
"""With None, as in runs of formats 1 and 2, each picture has the range of its type, and profiles are not applied."""


def common_tones(surveyed: Iterable[dict[str, Range]]) -> Tones:
    """The ranges that hold those of all the pictures."""
    common: dict[str, Range] = {}
    for ranges in surveyed:
        for kind, (low, high) in ranges.items():
            lowest, highest = common.get(kind, (low, high))
            common[kind] = min(low, lowest), max(high, highest)
    return Tones(**common)


def as_8_bit(stored: np.ndarray, bits: int, scale: Scale) -> np.ndarray:
    """Pillow would clip at 255. A type's range is that of up to 16 bits, or 0 to 1 for floats."""
    with np.errstate(over="ignore"):
        values = stored.astype(np.float32)
    values[~(np.abs(values) < _NO_DATA)] = 0
    kind, white = ("floats", 1) if stored.dtype.kind == "f" else ("integers", 2 ** min(bits, 16) - 1)
    if scale is None:
        low, high = min(values.min(), 0), max(values.max(), white)
    else:
        low, high = scale.range_for(values, kind, (0, white))
    return np.rint((values.clip(low, high) - low) * (255 / (high - low))).astype(np.uint8)


def in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """A profile that is damaged, or made for other channels, is passed over, as viewers do."""
    if profile:
        colours = image.convert({"1": "L", "L": "L", "LA": "L", "CMYK": "CMYK"}.get(image.mode, "RGB"))
        with suppress(OSError, TypeError, ImageCms.PyCMSError):
            return _transform(profile, colours.mode).apply(colours)
    return image.convert("RGB")


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform:
    return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")


def _power_of_four(value: float) -> float:
    """The least that is not below the value."""
    return 4.0 ** math.ceil(math.log2(max(value, 1 / _NO_DATA)) / 2)
