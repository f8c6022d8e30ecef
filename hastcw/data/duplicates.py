"""Find the photos that are copies, though resized or saved again, and the rows that repeat, in about linear time."""

import numpy as np
from PIL import Image

from hastcw.data.matrix import Matrix, blocks, dense, without_gaps

SIGNATURE_SIDE = 128
"""The short side at which a photo is decoded for its signature. At less, JPEG's blocks shift the picture."""
PHOTO_RADIUS = 0.2
"""Copies lie within about 0.1 of each other, and photos of different things beyond 0.3."""

_THUMBNAIL, _FREQUENCIES = 32, 16
_WEIGHTS = np.hypot(*np.mgrid[:_FREQUENCIES, :_FREQUENCIES])
_ROW_RADIUS, _SKETCH = 0.02, 32
_ORDERS, _NEIGHBOURS, _MOST_BITS_APART = 16, 8, 12


def signature(image: Image.Image) -> np.ndarray:
    """The picture's coarse pattern as a unit vector, then its mean colour.

    A photo's spectrum falls as 1/f. Weighting by f undoes that, or the outline that all leaves share would drown
    the detail that tells two apart. A blank picture has no pattern to scale up, and goes by its colour.
    """
    from scipy.fft import dctn

    pixels = np.asarray(image.resize((_THUMBNAIL, _THUMBNAIL), Image.Resampling.BICUBIC)) / 255
    pattern = dctn(pixels @ [0.299, 0.587, 0.114], norm="ortho")[:_FREQUENCIES, :_FREQUENCIES] * _WEIGHTS
    return np.append(pattern / max(float(np.linalg.norm(pattern)), 1), 2 * pixels.mean((0, 1))).astype("<f2")


def repeated_rows(x: np.ndarray | Matrix) -> np.ndarray:
    """The pairs of rows that differ by about 2% of the columns' spread. Few columns get less, or chance would pair."""
    if isinstance(x, Matrix) and x.shape[1] > _SKETCH:  # A few random directions keep the distances well enough.
        directions = np.random.default_rng(0).standard_normal((x.shape[1], _SKETCH), np.float32)
        x = np.vstack([without_gaps(block) @ directions for block in blocks(x)])
    x = dense(x)
    gaps = np.isnan(x)
    points = np.where(gaps, 0, x)
    points -= (points.sum(0, dtype=np.float64) / (~gaps).sum(0).clip(1)).astype(np.float32)
    points[gaps] = 0
    spread = np.sqrt(np.einsum("ij,ij->j", points, points, dtype=np.float64) / len(x))  # `std` would make two copies
    width = max(1, int(np.count_nonzero(spread)))
    points /= np.where(spread > 0, spread, 1) * np.sqrt(width)
    return near_pairs(points, min(_ROW_RADIUS, 1e-12 ** (1 / width)))


def near_pairs(points: np.ndarray, radius: float) -> np.ndarray:
    """The pairs (i < j) of points within `radius`. Of many that coincide, enough pairs to link them all.

    Random hyperplanes give each point 64 bits, of which near points share nearly all, so sorting by them brings such
    points together. Only neighbours in a few such orders are measured, however alike the points are.

    >>> near_pairs(np.array([[0, 0], [5, 5], [0, 0.1]]), 0.2).tolist()
    [[0, 2]]
    """
    random, count = np.random.default_rng(0), len(points)
    points = points.astype(np.float32, copy=False)
    candidates = []
    for _ in range(_ORDERS):
        heights = points @ random.standard_normal((points.shape[1], 64), np.float32)
        heights -= heights.mean(0)
        # Planes through the very centre would part any two points that lie close to it.
        keys = np.packbits(heights > random.normal(0, 5 * radius, 64), axis=1).view(">u8").ravel().astype(np.uint64)
        order = np.lexsort((heights[:, 0], keys))
        for step in range(1, _NEIGHBOURS + 1):
            a, b = order[:-step], order[step:]
            alike = np.bitwise_count(keys[a] ^ keys[b]) <= _MOST_BITS_APART
            candidates.append((np.minimum(a, b) * count + np.maximum(a, b))[alike])
    pairs = np.column_stack(np.divmod(np.unique(np.concatenate(candidates)), count))
    blocks = np.array_split(pairs, 1 + len(pairs) // 4096)
    gaps = np.concatenate([np.linalg.norm(points[block[:, 0]] - points[block[:, 1]], axis=1) for block in blocks])
    return pairs[gaps <= radius]
