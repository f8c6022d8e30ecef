"""Images a second from file to normalised tensor, beside torchvision's usual pipeline and a ResNet18's appetite.

    python evaluation/decoding_speed.py PHOTOS

PHOTOS is a folder of JPEG files with a short side of about 256. They are also saved enlarged to 12 megapixels, to
stand for a phone's. Each figure is the best of three passes, with the files in the system's cache.
"""

import argparse
import os
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from PIL import Image
from tables import heading, row
from torch import Tensor
from torch.utils.data import DataLoader
from torchvision.datasets.folder import pil_loader
from torchvision.transforms import v2

from hastcw.data.files import find_images
from hastcw.encoders.backbones import load_backbone
from hastcw.encoders.backbones.folding import folded
from hastcw.encoders.transforms import Crop, Preprocessing, image_batches

BATCH = 16
PREPROCESSING = Preprocessing()
CROPS: dict[Crop, list[v2.Transform]] = {
    None: [v2.Resize(256), v2.CenterCrop(224)],
    "resized": [v2.RandomResizedCrop(224, scale=(0.35, 1)), v2.RandomHorizontalFlip()],
}


def ours(paths: Sequence[Path], crop: Crop) -> Iterable[Tensor]:
    batches = [range(len(paths))[start : start + BATCH] for start in range(0, len(paths), BATCH)]
    return image_batches(paths, batches, PREPROCESSING, crop=crop)


def collate(paths: Sequence[Path], crop: Crop) -> Tensor:
    scale = v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(PREPROCESSING.mean, PREPROCESSING.std)
    transform = v2.Compose([*CROPS[crop], *scale])
    return torch.stack([transform(pil_loader(path)) for path in paths])


def torchvisions(paths: Any, crop: Crop) -> Iterable[Tensor]:
    return DataLoader(paths, BATCH, collate_fn=partial(collate, crop=crop), num_workers=min(8, os.cpu_count() or 1))


def rate(batches: Callable[[], Iterable[Tensor]]) -> float:
    rates = []
    for _ in range(3):
        start = time.perf_counter()
        rates.append(sum(map(len, batches())) / (time.perf_counter() - start))
    return max(rates)


def enlarged(paths: Sequence[Path], folder: Path) -> list[Path]:
    for number, path in enumerate(paths):
        pil_loader(path).resize((4000, 3000), Image.Resampling.BICUBIC).save(folder / f"{number}.jpg", quality=90)
    return find_images(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--images", type=int, default=1024)
    arguments = parser.parse_args()
    small = find_images(arguments.photos)[: arguments.images]

    heading("photos", "crop", "hastcw", "torchvision", "ratio")
    with TemporaryDirectory() as folder:
        for kind, paths in ("256 px", small), ("12 megapixels", enlarged(small[:: 4 * BATCH], Path(folder)) * 4):
            for crop in CROPS:
                speed, rival = (rate(partial(loader, paths, crop)) for loader in (ours, torchvisions))
                row(kind, crop or "centre", f"{speed:,.0f}", f"{rival:,.0f}", f"{speed / rival:.1f}")

    network, some = load_backbone("resnet18.a1_in1k").requires_grad_(False), small[: len(small) // 8]
    quicker, decoded = folded(network), list(ours(some, None))
    published, alone = rate(lambda: map(network, decoded)), rate(lambda: map(quicker, decoded))
    fed = rate(lambda: map(quicker, ours(some, None)))
    print(f"\nResNet18 forward: {published:,.0f} as published, {alone:,.0f} folded, {fed:,.0f} folded and from files.")


if __name__ == "__main__":
    main()
