"""Photos as small `data:` URIs, as the model saw them."""

from __future__ import annotations

import base64
import io
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image, ImageOps

from hastcw.data.decoding import Picture, open_image
from hastcw.errors import HastcwError
from hastcw.terminal import track

if TYPE_CHECKING:
    from hastcw.encoders.transforms import Preprocessing

GLIMPSE, TILE, LARGE = 112, 160, 288
"""Sides in pixels: of a photo behind a dot, among the top ones of an axis, and that is to be looked at closely."""

_BYTES_A_PIXEL = 0.33
_BORDER = "#eceff2"


def square(photo: Picture, side: int, preprocessing: Preprocessing) -> Image.Image:
    """What the model sees, between borders if that is not square, and with no more pixels than the photo has."""
    if isinstance(photo, Path):
        photo = open_image(photo, preprocessing.at(side).short_side, preprocessing.tones)
    seen = preprocessing.at(min(side, *photo.size)).view(photo)
    side = min(side, max(seen.size), max(photo.size))
    return ImageOps.pad(seen, (side, side), color=_BORDER)


def data_uri(image: Image.Image, kind: str = "jpeg", quality: int = 85) -> str:
    encoded = io.BytesIO()
    image.save(encoded, kind, quality=quality)
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"


class Album:
    """The photos of one page. Each is stored once, at the largest size asked for, and all fit in a budget of bytes."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[Path, Preprocessing], int] = {}
        self._sides: dict[tuple[Path, Preprocessing], int] = {}
        self.unreadable: set[Path] = set()

    def add(self, path: Path, side: int, preprocessing: Preprocessing) -> int:
        """The number by which the page asks for the photo."""
        view = path, preprocessing
        self._sides[view] = max(side, self._sides.get(view, 0))
        return self._numbers.setdefault(view, len(self._numbers))

    def develop(self, budget: int) -> list[str | int | None]:
        """By number: the URI, or the number of an earlier photo that looks the same, or None if it cannot be read."""
        if not self._sides:
            return []
        rate = min(_BYTES_A_PIXEL, budget / sum(side**2 for side in self._sides.values()))
        photos: list[str | int | None] = []
        first: dict[str, int] = {}
        for number, ((path, preprocessing), side) in enumerate(track(self._sides.items(), "Photos")):
            try:
                uri = _within(square(path, side, preprocessing), rate * side**2)
            except HastcwError:
                self.unreadable.add(path)
                photos.append(None)
            else:
                photos.append(first.get(uri, uri))
                first.setdefault(uri, number)
        return photos


def _within(image: Image.Image, allowance: float) -> str:
    side = image.width
    while len(uri := data_uri(image.resize((side, side)), "webp", quality=55)) > allowance and side > 16:
        side = int(side * min(0.92, (allowance / len(uri)) ** 0.5))
    return uri
