"""How the time of `hastcw check` grows with the photos, and how many planted copies it finds.

    python evaluation/checking_speed.py PHOTOS --sizes 500 5000

Each set is that many photos from below PHOTOS, of which one in twenty is another's copy, resized by 0.3 to 1.5 and
saved as JPEG at quality 70. The cache starts empty. Times are CPU seconds, added over the threads. The search for
pairs is then timed alone, on sets too large to have photos for, whose signatures are blends of the real ones.
"""

import argparse
import os
import shutil
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tables import heading, row

from hastcw import check
from hastcw.data.cache import image_signatures
from hastcw.data.decoding import open_image
from hastcw.data.duplicates import PHOTO_RADIUS, near_pairs
from hastcw.data.files import find_images

RANDOM = np.random.default_rng(0)


def lay_out(photos: list[Path], size: int, folder: Path) -> set[frozenset[str]]:
    """Write a set of one class, and return its planted pairs."""
    folder.mkdir(parents=True)
    chosen = RANDOM.choice(len(photos), size - size // 20, replace=False)
    files = [Path(shutil.copy(photos[at], folder / f"{at}{photos[at].suffix}")) for at in chosen]
    planted = set()
    for file in files[: size // 20]:
        photo, scale, copy = open_image(file), RANDOM.uniform(0.3, 1.5), folder / f"{file.stem} copy.jpg"
        photo.resize((round(photo.width * scale), round(photo.height * scale))).save(copy, quality=70)
        planted.add(frozenset([str(file), str(copy)]))
    return planted


def time_search(signatures: np.ndarray, size: int) -> None:
    points = sum(signatures[RANDOM.integers(len(signatures), size=size)].astype(np.float32) for _ in range(4)) / 4
    points[:, :-3] /= np.linalg.norm(points[:, :-3], axis=1, keepdims=True)
    copies, width = size // 20, points.shape[1]
    points[-copies:] = points[:copies] + RANDOM.normal(0, PHOTO_RADIUS / 2 / np.sqrt(width), (copies, width))
    start = time.process_time()
    pairs = near_pairs(points, PHOTO_RADIUS)
    found = np.count_nonzero(pairs[:, 1] - pairs[:, 0] == size - copies)
    print(f"{size:,} signatures: {time.process_time() - start:.2f} s, {found:,} of {copies:,} copies")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[500, 5000])
    parser.add_argument("--signatures", type=int, nargs="*", default=[20_000, 200_000])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    photos = find_images(arguments.photos)
    with TemporaryDirectory() as scratch:
        os.environ["HASTCW_CACHE"] = f"{scratch}/cache"
        heading("photos", "seconds", "again", "copies found", "other pairs")
        for size in arguments.sizes:
            root = Path(scratch, str(size))
            planted = lay_out(photos, size, root / "photos")
            times = [time.process_time()]
            for _ in range(2):
                found = set(map(frozenset, check(root).duplicates))
                times.append(time.process_time())
            first, again = np.diff(times)
            hits = f"{len(found & planted)} of {len(planted)}"
            row(f"{size:,}", f"{first:.2f}", f"{again:.2f}", hits, f"{len(found - planted)}")
        for size in arguments.signatures:
            time_search(image_signatures(find_images(root)), size)


if __name__ == "__main__":
    main()
