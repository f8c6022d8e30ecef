"""Batches of pixels, decoded while the network works on the batch before."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from torch import Tensor

from hastcw.data.cache import file_stamp
from hastcw.data.decoding import open_image
from hastcw.data.threads import map_ahead
from hastcw.data.transforms import Crop, Preprocessing

# Opening a thumbnail costs about as much as a small network's pass over it, so these stay decoded: 330 MB at most.
_THUMBNAIL_PIXELS = 64 * 64
_MOST_THUMBNAILS = 20_000
_thumbnails: dict[tuple[Path, str, int], Image.Image] = {}


def image_batches(
    paths: Sequence[Path],
    batches: Iterable[Sequence[int]],
    preprocessing: Preprocessing,
    *,
    crop: Crop = "centre",
    mirror: bool = True,
    seed: int = 0,
) -> Iterator[Tensor]:
    """For each list of indices into `paths`, in order, the normalised images (N, 3, size, size), channels last.

    A random crop depends on the seed and the image's index alone, so a resumed run, or one on several processes,
    sees the same pixels. `batches` is read a few steps ahead.
    """
    size, detail = preprocessing.image_size, preprocessing.detail_needed(crop)

    def decode(indices: Sequence[int]) -> np.ndarray:
        pixels = np.empty((len(indices), size, size, 3), np.uint8)
        for row, index in enumerate(map(int, indices)):
            pixels[row] = np.asarray(
                preprocessing.square(_decoded(paths[index], detail), crop, f"{seed} {index}", mirror)
            )
        return pixels

    return (preprocessing.normalise(pixels) for pixels in map_ahead(decode, batches))


def _decoded(path: Path, short_side: int) -> Image.Image:
    key = path, file_stamp(path), short_side
    image = _thumbnails.get(key) or open_image(path, short_side)
    if image.width * image.height <= _THUMBNAIL_PIXELS and len(_thumbnails) < _MOST_THUMBNAILS:
        _thumbnails[key] = image
    return image
