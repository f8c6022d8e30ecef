"""A frozen backbone's features of photos."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hastcw.data.cache import image_digests
from hastcw.data.decoding import Picture, map_ahead
from hastcw.encoders.cache import SHARD, Features, cached_rows
from hastcw.encoders.transforms import Preprocessing
from hastcw.errors import refuse
from hastcw.terminal import say, track

# Raise it when a change to decoding, cropping or the shards makes old features wrong.
_VERSION = 2
# On a CPU, the maps of a larger batch overflow the caches, and are paged in afresh for each layer.
_CPU_BATCH = 8
# An accelerator needs work enough to fill it, and the memory of a batch goes with its pixels.
_ACCELERATOR_PIXELS = 128 * 224**2
_LONG = 120
"""Seconds, from which an extraction says beforehand how long it will take."""


@torch.inference_mode()
def extracted(
    pictures: Sequence[Picture],
    extract: Callable[[Tensor], Tensor],
    preprocessing: Preprocessing,
    device: torch.device | str,
    mirrored: bool = False,
    advice: str = "",
) -> Iterator[Tensor]:
    """The pictures' features, batch by batch. `extract` takes images (N, 3, H, W) on `device` to (N, width).

    The `advice` follows the forecast of a long wait.
    """
    fitting = min(math.ceil(_ACCELERATOR_PIXELS / preprocessing.image_size**2), SHARD)
    size = _CPU_BATCH if torch.device(device).type == "cpu" else fitting
    parts = [pictures[start : start + size] for start in range(0, len(pictures), size)]
    batches = map_ahead(lambda part: [np.asarray(preprocessing.view(picture)) for picture in part], parts)
    if len(parts) > 1:
        batches = track(batches, f"Features of {len(pictures):,} {'mirrored ' if mirrored else ''}images", len(parts))
    for number, views in enumerate(batches):
        started = time.perf_counter()
        features: dict[int, Tensor] = {}
        for shape in {view.shape for view in views}:
            rows = [row for row, view in enumerate(views) if view.shape == shape]
            images = preprocessing.normalise(np.stack([views[row] for row in rows])).to(device)
            features.update(zip(rows, extract(images.flip(-1) if mirrored else images), strict=True))
        found = torch.stack([features[row] for row in range(len(views))]).float().cpu()
        # The first batch is slower than the others.
        if number == 1 and (seconds := (time.perf_counter() - started) * len(parts)) > _LONG:
            say(f"These {len(pictures):,} images will take about {seconds / 60:.0f} minutes. {advice}".strip())
        yield found


def cached_features(
    paths: Sequence[Path],
    extract: Callable[[Tensor], Tensor],
    preprocessing: Preprocessing,
    *,
    fingerprint: str,
    device: torch.device | str,
    mirrored: bool = False,
    shared: bool = False,
    advice: str = "",
) -> Features:
    """The features of each image, or of its mirror image. Only those not in the cache are computed.

    `fingerprint` must change whenever the answers of `extract` would.
    """
    digest_of, faults = image_digests(paths)
    refuse("Some images cannot be read", faults)
    digests = [bytes.fromhex(digest_of[path]) for path in paths]
    work = partial(
        extracted, extract=extract, preprocessing=preprocessing, device=device, mirrored=mirrored, advice=advice
    )
    key = _VERSION, fingerprint, preprocessing.model_dump(), mirrored
    return cached_rows(dict(zip(digests, paths, strict=True)), digests, work, key, shared=shared)
