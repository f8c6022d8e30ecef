"""Any picture file as upright 8-bit RGB, and the threads that decode many."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.TiffImagePlugin import PREFIXES, TiffImageFile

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

_PHOTOMETRIC = ExifTags.Base.PhotometricInterpretation
_NO_DATA = 1e30
"""Maps mark a missing float with a number as large as their type allows."""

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


def open_image(path: Path, short_side: int | None = None) -> Image.Image:
    """The picture in RGB, turned as its EXIF tag says, with white behind whatever is transparent.

    Given `short_side`, a large JPEG is decoded at a half, a quarter or an eighth of its size, which is several
    times as fast, but never to less than that.
    """
    try:
        with Path(path).open("rb") as file:
            return _decoded(file, short_side)
    except HastcwError as fault:
        raise HastcwError(f"{path}: {fault}") from None
    except Image.DecompressionBombError:
        raise HastcwError(f"{path}: over the limit of {MAX_PIXELS:,} pixels; scale it down") from None
    except UnidentifiedImageError:
        raise HastcwError(f"{path}: not an image in a format that can be read ({', '.join(_FORMATS)})") from None
    except Exception as fault:  # On a damaged file, Pillow's decoders raise nearly every kind.
        raise HastcwError(f"{path}: {getattr(fault, 'strerror', None) or f'damaged ({fault})'}") from None


def in_memory(given: Image.Image | np.ndarray) -> list[Image.Image]:
    """A Pillow image, or the one or several pictures in an array, as `open_image` would give them.

    Channels may come last or first. Values run from 0 to 255, to 1 for floats, or to 65,535 for uint16.
    """
    if isinstance(given, Image.Image):
        try:
            given.load()
            return [_as_rgb(_upright(given)).copy()]
        except (OSError, ValueError) as fault:
            raise HastcwError(f"A Pillow image cannot be read ({fault}). Give its file's path instead.") from None
    shape, channels = given.shape, (1, 3, 4)
    if given.dtype.kind not in "buif" or not given.size or given.ndim not in (2, 3, 4):
        raise HastcwError(
            f"An array of {given.dtype} with the shape {shape} is not a picture. This model takes photos: give files, "
            "folders, Pillow images, or arrays of pixels (height, width, channels)."
        )
    if given.ndim == 4 or (given.ndim == 3 and shape[0] not in channels and shape[2] not in channels):
        if given.ndim == 4 and shape[1] not in channels and shape[3] not in channels:
            raise HastcwError(f"An array with the shape {shape} is not pictures of 1, 3 or 4 channels.")
        return [picture for one in given for picture in in_memory(one)]
    if given.ndim == 3:
        given = given if shape[2] in channels else given.transpose(1, 2, 0)
    low, high = given.min(), given.max()
    white = 65_535 if given.dtype == np.uint16 else 1 if given.dtype.kind in "bf" and high < 1.001 else 255
    # Fractions above 1 in a plain matrix are rows of features, not grey pixels.
    if not 0 <= low <= high < white * 1.001 or (given.ndim == 2 and white == 255 and (given % 1).any()):
        raise HastcwError(
            f"An array with the shape {shape} and values from {low:.3g} to {high:.3g} is not a picture. This model "
            "takes photos: give pixels from 0 to 255, or floats from 0 to 1, and do not normalise them."
        )
    pixels = np.rint(given.astype(np.float32) * (255 / white)).astype(np.uint8)
    return [_as_rgb(Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels))]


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


def _decoded(file: BinaryIO, short_side: int | None) -> Image.Image:
    is_tiff = file.read(4) in PREFIXES
    try:
        image = Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        if is_tiff:
            return _deep_tiff(file)
        raise
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    # Pillow swaps the bytes of compressed big-endian floats and signed integers twice.
    if isinstance(image, TiffImageFile) and image.mode in ("F", "I") and image.tag_v2.prefix == b"MM":
        return _deep_tiff(file)
    if short_side:
        image.draft(None, (short_side, short_side))
    image.load()
    return _as_rgb(_upright(image))


def _deep_tiff(file: BinaryIO) -> Image.Image:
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
        turn = _TURNS.get(page.tags.valueof("Orientation"))
    # As in Pillow, a further band is transparency only if the file says so.
    bands = [values[..., :colours], *[values[..., colours:]] * any(kind in (1, 2) for kind in page.extrasamples)]
    inverted = [page.photometric == 0, False]
    pixels = np.dstack([_as_8_bit(band, page.bitspersample, flip) for band, flip in zip(bands, inverted, strict=False)])
    image = _as_rgb(Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels))
    return image if turn is None else image.transpose(turn)


def _upright(image: Image.Image) -> Image.Image:
    """Unlike `ImageOps.exif_transpose`, this neither fails on a sound picture with faulty tags nor rewrites them."""
    turn = None
    with suppress(Exception):
        turn = _TURNS[image.getexif()[ExifTags.Base.Orientation]]
    return image if turn is None else image.transpose(turn)


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow passes a deep TIFF's numbers on as they are stored, and takes unsigned 32-bit ones for signed.
        tags, values = getattr(image, "tag_v2", {}), np.asarray(image)
        unsigned = tags and image.mode == "I" and tags.get(ExifTags.Base.SampleFormat, (1,))[0] == 1
        bits, inverted = tags.get(ExifTags.Base.BitsPerSample, (16,))[0], tags.get(_PHOTOMETRIC) == 0
        image = Image.fromarray(_as_8_bit(values.view(np.uint32) if unsigned else values, bits, inverted))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _as_8_bit(stored: np.ndarray, bits: int, white_is_zero: bool) -> np.ndarray:
    """Pillow would clip at 255. Map the range of up to 16 bits, or 0 to 1 for floats, widened to fit every value."""
    with np.errstate(over="ignore"):
        values = stored.astype(np.float32)
    values[~(np.abs(values) < _NO_DATA)] = 0
    low, high = min(values.min(), 0), max(values.max(), 1 if stored.dtype.kind == "f" else 2 ** min(bits, 16) - 1)
    pixels = np.rint((values - low) * (255 / (high - low))).astype(np.uint8)
    return 255 - pixels if white_is_zero else pixels
