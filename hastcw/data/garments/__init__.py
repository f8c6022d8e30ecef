"""The demo's data: 5,000 images of Fashion-MNIST, and a tree of its ten classes.

Fashion-MNIST was made and labelled by Zalando Research (Xiao, Rasul and Vollgraf, 2017). Its licence is in LICENSE,
beside this file. `evaluation/garment_sample.py` makes the sample.
"""

from pathlib import Path

import numpy as np
from PIL import Image

TREE = Path(__file__).with_name("tree.yaml")
SAMPLE = Path(__file__).with_name("sample.npz")
"""For each split, grey images (classes, images, 28, 28), in the order of `CLASSES`."""
CLASSES = ("T-shirt", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot")


def write_images(folder: str | Path) -> Path:
    """Lay the sample out as `train/`, `val/` and `test/` class folders of PNG files, and return the folder."""
    folder = Path(folder)
    with np.load(SAMPLE) as sample:
        for split, classes in sample.items():
            for name, images in zip(CLASSES, classes, strict=True):
                (folder / split / name).mkdir(parents=True, exist_ok=True)
                for number, pixels in enumerate(images):
                    Image.fromarray(pixels).save(folder / split / name / f"{number:03}.png")
    return folder
