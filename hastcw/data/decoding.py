"""Any picture file as upright 8-bit RGB, and the threads that decode many."""

import math
import os
import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.TiffImagePlugin import PREFIXES, TiffImageFile

from hastcw.data.tones import Scale, Tones, as_8_bit, in_srgb
from hastcw.errors import HastcwError

T = TypeVar("T")
R = TypeVar("R")
Picture = Path | Image.Image

IMAGE_SUFFIXES = {".avif", ".bmp", ".gif", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
IMAGE_SUFFIXES |= {".jfif", ".jp2", ".jpe", ".jpeg", ".jpg"}

# Under Pillow's own warning level, and 320 MB once decoded.
MAX_PIXELS = 80_000_000

# Pillow tells a format by content, whatever the file is called, and would hand PostScript to an interpreter.
_FORMATS = sorted(
    {"AVIF", "BMP", "GIF", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP"} & {*Image.registered_extensions().values()}
)

_CHANNELS = 1, 3, 4
_DEEP_COLOUR = re.compile("(RGB[AX]?;16)([BLN])")
"""Pillow's names for 16-bit colour, with its byte order: big-endian, little-endian or native."""

_MOST_THREADS = 32
"""As in Python's own pools. Each holds a decoded picture, and a batch that is ready."""

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def open_image(path: Path, short_side: int | None = None, scale: Scale = None) -> Image.Image:
    """The picture in RGB, turned as its EXIF tag says, with white behind whatever is transparent.

    Given `short_side`, a large JPEG is decoded at a half, a quarter or an eighth of its size, which is several
    times as fast, but never to less than that.
    """
    try:
        with Path(path).open("rb") as file:
            return _decoded(file, short_side, scale)
    except HastcwError as fault:
        raise HastcwError(f"{path}: {fault}") from None
    except Image.DecompressionBombError:
        raise HastcwError(f"{path}: over the limit of {MAX_PIXELS:,} pixels; scale it down") from None
    except UnidentifiedImageError:
        raise HastcwError(f"{path}: not an image in a format that can be read ({', '.join(_FORMATS)})") from None
    except Exception as fault:  # On a damaged file, Pillow's decoders raise nearly every kind.
        raise HastcwError(f"{path}: {getattr(fault, 'strerror', None) or f'damaged ({fault})'}") from None


def in_memory(given: Image.Image | np.ndarray, tones: Tones | None = None) -> list[Image.Image]:
    """A Pillow image, or the one or several pictures in an array, as `open_image` would give them."""
    if isinstance(given, Image.Image):
        try:
            given.load()
            return [_as_rgb(given, tones)]
        except (OSError, ValueError) as fault:
            raise HastcwError(f"A Pillow image cannot be read ({fault}). Give its file's path instead.") from None
    shape = given.shape
    if given.dtype.kind not in "buif" or not given.size or given.ndim not in (2, 3, 4):
        raise HastcwError(
            f"An array of {given.dtype} with the shape {shape} is not a picture. This model takes photos: give files, "
            "folders, Pillow images, or arrays of pixels (height, width, channels)."
        )
    if given.ndim == 2 or (given.ndim == 3 and shape[2] in _CHANNELS):
        return [_from_pixels(given, tones)]
    if given.ndim == 3 and shape[0] in (3, 4):
        raise HastcwError(
            f"An array with the shape {shape} may be one colour picture or {shape[0]} grey ones. "
            "Give x[None] for one picture with its channels first, or x[:, None] for grey pictures."
        )
    if given.ndim == 4 and shape[3] not in _CHANNELS:
        if shape[1] not in _CHANNELS:
            raise HastcwError(f"An array with the shape {shape} is not pictures of 1, 3 or 4 channels.")
        given = np.moveaxis(given, 1, -1)
    return [_from_pixels(picture, tones) for picture in given]


def map_ahead(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, in order, with a few results kept ready. `Executor.map` would run on until memory is full.

    Pillow and hashlib release the GIL, and threads, unlike processes, are safe in any script or notebook.
    """
    pending: deque[Future[R]] = deque()
    # torchrun's processes on one machine share its cores.
    threads = min(math.ceil((os.cpu_count() or 1) / int(os.environ.get("LOCAL_WORLD_SIZE", "1"))), _MOST_THREADS)
    with ThreadPoolExecutor(threads, thread_name_prefix="hastcw-images") as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _from_pixels(pixels: np.ndarray, tones: Tones | None) -> Image.Image:
    """Values are on the scale of the training pictures. For 8-bit ones, that ends at 255, or at 1 for floats."""
    is_deep = tones and pixels.itemsize > 1 and (tones.floats if pixels.dtype.kind == "f" else tones.integers)
    if is_deep or pixels.dtype == np.uint16:
        try:
            return _as_rgb(_shallow(np.atleast_3d(pixels), 16, tones), None)
        except HastcwError as fault:
            raise HastcwError(f"An array of pixels cannot be used: {fault}.") from None
    low, high = pixels.min(), pixels.max()
    white = 1 if pixels.dtype.kind in "bf" and high < 1.001 else 255
    # Fractions above 1 in a plain matrix are rows of features, not grey pixels.
    if not 0 <= low <= high < white * 1.001 or (pixels.ndim == 2 and white == 255 and (pixels % 1).any()):
        raise HastcwError(
            f"An array with the shape {pixels.shape} and values from {low:.3g} to {high:.3g} is not a picture. This "
            "model takes photos: give pixels from 0 to 255, or floats from 0 to 1, and do not normalise them."
        )
    return _as_rgb(_shallow(np.rint(np.atleast_3d(pixels) * np.float32(255 / white)).astype(np.uint8), 8, None), None)


def _decoded(file: BinaryIO, short_side: int | None, scale: Scale) -> Image.Image:
    is_tiff = file.read(4) in PREFIXES
    try:
        image = Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        if is_tiff:
            return _deep_tiff(file, scale)
        raise
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if isinstance(image, TiffImageFile):
        tags = image.tag_v2
        # Pillow swaps the bytes of compressed big-endian floats and signed integers twice, and cuts deep planes short.
        is_swapped = image.mode in ("F", "I") and tags.prefix == b"MM"
        in_planes = image.mode.startswith("RGB") and tags.get(ExifTags.Base.PlanarConfiguration) == 2
        if is_swapped or (scale and in_planes and 16 in tags.get(ExifTags.Base.BitsPerSample, ())):
            return _deep_tiff(file, scale)
    if scale and image.tile and _DEEP_COLOUR.search(str(image.tile[0].args)):
        return _as_rgb(_shallow(_deep_colour(file, image), 16, scale), scale, image.info.get("icc_profile"))
    if short_side:
        image.draft(None, (short_side, short_side))
    image.load()
    return _as_rgb(image, scale)


def _deep_colour(file: BinaryIO, image: Image.Image) -> np.ndarray:
    """Pillow keeps the high byte of each number. Told that the bytes lie the other way round, it gives the low one."""
    other_order = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}

    def swapped(args: Any) -> Any:
        if isinstance(args, tuple):
            return swapped(args[0]), *args[1:]
        return _DEEP_COLOUR.sub(lambda found: found[1] + other_order[found[2]], args)

    image.load()
    low = Image.open(file, formats=_FORMATS)
    low.tile = [tile._replace(args=swapped(tile.args)) for tile in low.tile]
    low.load()
    return np.asarray(_upright(image), np.uint16) << 8 | np.asarray(_upright(low))


def _deep_tiff(file: BinaryIO, scale: Scale) -> Image.Image:
    """The kinds for which Pillow has no mode, such as colour floats and 64-bit floats."""
    import tifffile

    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages.first
        if page.size > 4 * MAX_PIXELS or page.imagewidth * page.imagelength > MAX_PIXELS:
            raise Image.DecompressionBombError
        colours = {0: 1, 1: 1, 2: 3}.get(page.photometric)
        if not colours or page.samplesperpixel not in (colours, colours + 1) or page.imagedepth > 1:
            raise HastcwError("a TIFF that is neither grey nor RGB; save the bands that you want as one of those")
        if page.compression not in tifffile.TIFF.DECOMPRESSORS or page.predictor not in tifffile.TIFF.UNPREDICTORS:
            raise HastcwError("a kind of TIFF whose compression needs `pip install imagecodecs`")
        values = (
            np.moveaxis(page.asarray(), page.axes.index("S"), -1) if "S" in page.axes else page.asarray()[..., None]
        )
        turn, profile = _TURNS.get(page.tags.valueof("Orientation")), page.tags.valueof("InterColorProfile")
    # As in Pillow, a further band is transparency only if the file says so.
    if not {1, 2} & set(page.extrasamples):
        values = values[..., :colours]
    image = _as_rgb(_shallow(values, page.bitspersample, scale, page.photometric == 0), scale, profile)
    return image if turn is None else image.transpose(turn)


def _upright(image: Image.Image) -> Image.Image:
    """Unlike `ImageOps.exif_transpose`, this neither fails on a sound picture with faulty tags nor rewrites them."""
    turn = None
    with suppress(Exception):
        turn = _TURNS[image.getexif()[ExifTags.Base.Orientation]]
    return image if turn is None else image.transpose(turn)


def _as_rgb(image: Image.Image, scale: Scale, profile: bytes | None = None) -> Image.Image:
    profile = (profile or image.info.get("icc_profile")) if scale else None
    image = _upright(image)
    if image.mode.startswith(("I", "F")):
        # Pillow passes a deep TIFF's numbers on as they are stored, and takes unsigned 32-bit ones for signed.
        tags, values = getattr(image, "tag_v2", {}), np.asarray(image)[..., None]
        if tags and image.mode == "I" and tags.get(ExifTags.Base.SampleFormat, (1,))[0] == 1:
            values = values.view(np.uint32)
        white_is_zero = tags.get(ExifTags.Base.PhotometricInterpretation) == 0
        image = _shallow(values, tags.get(ExifTags.Base.BitsPerSample, (16,))[0], scale, white_is_zero)
    if not image.has_transparency_data:
        return in_srgb(image, profile)
    image = image.convert("LA" if image.mode in ("L", "LA") else "RGBA")
    image = Image.merge("RGBA", [*in_srgb(image, profile).split(), image.getchannel("A")])
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def _shallow(values: np.ndarray, bits: int, scale: Scale, white_is_zero: bool = False) -> Image.Image:
    """An 8-bit image from (height, width, bands): grey or RGB, and then perhaps the opacity."""
    colours, opacity = np.split(values, [3 if values.shape[2] > 2 else 1], axis=2)
    pixels = 255 - as_8_bit(colours, bits, scale) if white_is_zero else as_8_bit(colours, bits, scale)
    if opacity.size:
        pixels = np.dstack([pixels, as_8_bit(opacity, bits, None)])
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
