"""Image files for tests."""

from pathlib import Path
from zlib import crc32

import numpy as np
from PIL import Image


def noise(seed, width=12, height=10):
    return Image.fromarray(np.random.default_rng(seed).integers(256, size=(height, width, 3), dtype=np.uint8))


def write_pictures(root, counts):
    """For each folder in `counts`, that many pictures, no two alike. Returns their paths."""
    paths = []
    for folder, count in counts.items():
        Path(root, folder).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            paths.append(Path(root, folder, f"{number}.png"))
            noise([crc32(folder.encode()), number]).save(paths[-1])
    return paths
