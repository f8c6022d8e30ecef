"""Time the report of a large run, and weigh it: 25,000 test photos under a tree of 1,000 concepts.

    python evaluation/report_scale.py PHOTOS --out FOLDER [--runs 2]

PHOTOS is any folder of real photos. They are cut into different crops, so that they compress as real ones do, and
tinted by class, so that there is something to learn. A small untrained backbone keeps the training short.
"""

import argparse
import re
import time
from pathlib import Path

import numpy as np
from PIL import Image

import hastcw

BRANCHING = 10, 9, 10
"""10 + 90 + 900 concepts."""
PHOTOS = {"train": 3, "test": 28}
SIDE = 160


def write_photos(source: Path, folder: Path) -> None:
    rng = np.random.default_rng(0)
    files = rng.permutation(sorted(source.rglob("*.jpg")))[:500]
    originals = [np.asarray(Image.open(file).convert("RGB").resize((2 * SIDE, 2 * SIDE))) for file in files]
    tints = [rng.normal(0, 30 / level, (*BRANCHING[:level], 3)) for level in (1, 2, 3)]
    for number, (a, b, c) in enumerate(np.ndindex(*BRANCHING)):
        tint = tints[0][a] + tints[1][a, b] + tints[2][a, b, c]
        for split, count in PHOTOS.items():
            leaf = folder / split / f"Order {a}" / f"Family {a}.{b}" / f"Species {a}.{b}.{c}"
            leaf.mkdir(parents=True)
            for photo, (top, left) in enumerate(rng.integers(SIDE, size=(count, 2))):
                crop = originals[number % len(originals)][top : top + SIDE, left : left + SIDE]
                Image.fromarray((crop + tint).clip(0, 255).astype(np.uint8)).save(leaf / f"{photo}.jpg", quality=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--runs", type=int, choices=[1, 2], default=2)
    arguments = parser.parse_args()
    images, page = arguments.out / "images", arguments.out / "report.html"
    if not images.exists():
        write_photos(arguments.photos, images)
    settings = {"backbone": "small-cnn", "image_size": 16, "epochs": 2, "resume": True}
    runs = [hastcw.train(images, out=arguments.out / m, method=m, **settings) for m in ("tree", "cw")[: arguments.runs]]

    start = time.perf_counter()
    hastcw.report(runs, page)
    seconds = time.perf_counter() - start
    photos = set(re.findall(r"data:image/webp[^\"]+", page.read_text(encoding="utf-8")))
    print(f"{len(runs)} runs of {len(runs[0].tree):,} concepts and {len(runs[0].latents.z):,} test photos")
    print(f"{seconds:.0f} s, {page.stat().st_size / 1e6:.1f} MB, {len(photos):,} different photos")


if __name__ == "__main__":
    main()
