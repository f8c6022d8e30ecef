"""From pictures of any shape to the batches of normalised pixels that a network takes."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Literal, Self

import numpy as np
import torch
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt
from torch import Tensor

from hastcw.data.cache import file_stamp
from hastcw.data.decoding import Picture, map_ahead, open_image
from hastcw.data.tones import Tones

Crop = Literal["paper", "resized"] | None
Box = tuple[float, float, float, float]

_LEAST_AREA = 0.35
_WIDEST_ASPECT = 4 / 3
_LONGEST = 4
"""A whole picture is squeezed to at most so many times its short side, which bounds its time and memory."""

# Opening a thumbnail costs about as much as a small network's pass over it, so these stay decoded: 330 MB at most.
_THUMBNAIL_PIXELS = 64 * 64
_MOST_THUMBNAILS = 20_000
_thumbnails: dict[tuple[Path, str, int, Tones | None], Image.Image] = {}


class Preprocessing(BaseModel):
    """What a network expects of its input. It is saved with a run. The defaults are ImageNet's."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    image_size: PositiveInt = 224
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.229, 0.224, 0.225)
    short_side: PositiveInt = Field(default_factory=lambda given: round(given.get("image_size", 224) * 256 / 224))
    """Every image, a small one too, is resized to this before it is cropped."""
    fit: Literal["whole", "stretch", "crop", "squash", "pad"] = "crop"
    """`whole` keeps the resized picture, and `stretch` resizes it to the square. The others cut the square from its
    middle: `squash` resizes the long side to `short_side` too, and `pad` only the long side."""
    middle_weight: float = 0
    """The share in the features of a whole picture's middle square, which the backbone cuts out by itself."""
    interpolation: Literal["nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"] = "bilinear"
    centring: Literal["round", "floor"] = "round"
    """Where an odd number of pixels is cut off: torchvision rounds the margin, and transformers rounds it down."""
    channels: Literal["rgb", "bgr"] = "rgb"
    """The order in which the network, `mean` and `std` have them."""
    tones: Tones | None = None
    """The scale of the training set's deep pictures. None in runs of formats 1 and 2, which apply no profiles."""

    def at(self, image_size: int | None) -> Self:
        """The same part of a picture at another size, if one is given.

        >>> Preprocessing(image_size=224, short_side=232).at(112).short_side
        116
        """
        size = image_size or self.image_size
        short_side = max(round(size * self.short_side / self.image_size), 1)
        return self.model_copy(update={"image_size": size, "short_side": short_side})

    def view(self, picture: Picture, crop: Crop = None, seed: int | str = 0, mirror: bool = True) -> Image.Image:
        """What the network sees of the picture: in evaluation, or through a training crop of `image_size` a side.

        - `paper`: a random place in the resized picture.
        - `resized`: a random 35 to 100% of the area, mirrored half of the time unless `mirror` is off.

        Only the part that is kept gets resampled, so a long thin picture costs no more than another.
        """
        square = self.image_size, self.image_size
        if crop == "resized":
            random, image = Random(seed), _decoded(picture, round(self.image_size / math.sqrt(_LEAST_AREA)), self.tones)
            image = self._resample(image, square, _random_part(*image.size, random))
            return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if mirror and random.random() < 0.5 else image
        image = _decoded(picture, self.short_side, self.tones)
        if crop == "paper" or self.fit not in ("whole", "stretch"):
            return self._window(image, Random(seed) if crop == "paper" else None)
        # In whole eighths of the short side, the shapes are few enough to be batched.
        eighths = [round(8 * min(length / min(image.size), _LONGEST)) for length in image.size]
        width, height = (self.short_side * count // 8 for count in eighths) if self.fit == "whole" else square
        return self._resample(image, (width, height), None)

    def normalise(self, pixels: np.ndarray) -> Tensor:
        """Bytes (N, H, W, 3) to (x / 255 − mean) / std, as float32 (N, 3, H, W) in the channels-last layout."""
        if self.channels == "bgr":
            pixels = pixels[..., ::-1].copy()
        # Repeated along a whole row, the constants let the loop vectorise: three at a time is far slower.
        mean, std = (torch.tensor(values).repeat(pixels.shape[2]).view(-1, 3) for values in (self.mean, self.std))
        return torch.from_numpy(pixels).float().mul_(1 / (255 * std)).sub_(mean / std).permute(0, 3, 1, 2)

    def _window(self, image: Image.Image, random: Random | None) -> Image.Image:
        """A crop of the resized picture, at a random place or else in the middle. A side too short gets borders."""
        size, edges, kept = self.image_size, [], []
        for length in image.size:
            resized = self._resized(length, image.size)
            kept.append(min(resized, size))
            slack = resized - kept[-1]
            middle = round(slack / 2) if self.centring == "round" else slack // 2
            start = random.randint(0, slack) if random else middle
            edges.append((start * length / resized, (start + kept[-1]) * length / resized))
        (left, right), (top, bottom), (width, height) = *edges, kept
        part = self._resample(image, (width, height), (left, top, right, bottom))
        if width == height == size:
            return part
        border = tuple(round(255 * mean) for mean in self.mean) if self.fit == "pad" else 0
        whole = Image.new(part.mode, (size, size), border)
        whole.paste(part, ((size - width) // 2, (size - height) // 2))
        return whole

    def _resized(self, length: int, sides: tuple[int, int]) -> int:
        if self.fit == "pad":
            return max(round(length / (max(sides) / self.short_side)), 1)
        return self.short_side if self.fit == "squash" else self.short_side * length // min(sides)

    def _resample(self, image: Image.Image, size: tuple[int, int], box: Box | None) -> Image.Image:
        return image.resize(size, Image.Resampling[self.interpolation.upper()], box)


def image_batches(
    pictures: Sequence[Picture],
    batches: Iterable[Sequence[int]],
    preprocessing: Preprocessing,
    *,
    crop: Crop = None,
    mirror: bool = True,
    seed: int | None = None,
) -> Iterator[Tensor]:
    """For each list of indices into `pictures`, in order, the normalised images (N, 3, H, W), channels last.

    Whole pictures of several shapes in one batch are cut to the middle that all have. A random crop depends on the
    seed and the image's index alone, so a resumed run, or one on several processes, sees the same pixels. The next
    batches are decoded while the network works.
    """

    def decode(indices: Sequence[int]) -> np.ndarray:
        views = [np.asarray(preprocessing.view(pictures[at], crop, f"{seed} {at}", mirror)) for at in indices]
        height, width = (min((view.shape[side] for view in views), default=preprocessing.image_size) for side in (0, 1))
        pixels = np.empty((len(views), height, width, 3), np.uint8)
        for row, view in enumerate(views):
            top, left = (view.shape[0] - height) // 2, (view.shape[1] - width) // 2
            pixels[row] = view[top : top + height, left : left + width]
        return pixels

    return (preprocessing.normalise(pixels) for pixels in map_ahead(decode, batches))


def _decoded(picture: Picture, short_side: int, tones: Tones | None) -> Image.Image:
    if isinstance(picture, Image.Image):
        return picture
    key = picture, file_stamp(picture), short_side, tones
    image = _thumbnails.get(key) or open_image(picture, short_side, tones)
    if image.width * image.height <= _THUMBNAIL_PIXELS and len(_thumbnails) < _MOST_THUMBNAILS:
        _thumbnails[key] = image
    return image


def _random_part(width: int, height: int, random: Random) -> Box:
    """A box of random area and of aspect from 3:4 to 4:3, cut short where it would not fit in the picture."""
    side = math.sqrt(width * height * random.uniform(_LEAST_AREA, 1))
    stretch = _WIDEST_ASPECT ** random.uniform(-0.5, 0.5)
    across, down = min(side * stretch, width), min(side / stretch, height)
    across, down = min(across, down * _WIDEST_ASPECT), min(down, across * _WIDEST_ASPECT)
    left, top = random.uniform(0, width - across), random.uniform(0, height - down)
    return left, top, min(left + across, width), min(top + down, height)
