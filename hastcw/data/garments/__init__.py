"""The demo's data: 5,000 images of Fashion-MNIST, and a tree of its ten classes.

Fashion-MNIST was made and labelled by Zalando Research (Xiao, Rasul and Vollgraf, 2017). Its licence is in LICENSE,
beside this file. `evaluation/garment_sample.py` makes the sample.
"""

import csv
from pathlib import Path

import numpy as np
from PIL import Image

from hastcw.graph.tree import ConceptTree

TREE = Path(__file__).with_name("tree.yaml")
SAMPLE = Path(__file__).with_name("sample.npz")
"""For each split, grey images (classes, images, 28, 28), in the order of `CLASSES`."""
CLASSES = ("T-shirt", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot")
FEW_LABELS = "few-labels.csv"
_LIKE_A_TEST_IMAGE = "train/Trouser/256.png"
"""Fashion-MNIST has a near-duplicate of it in the test split."""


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


def write_few_labels(folder: Path, tree: ConceptTree, exact: int) -> Path:
    """Beside the images of `write_images`, a table of the training and test splits.

    The first `exact` training images of each class keep their label, and the others get its parent.
    """
    with np.load(SAMPLE) as sample:
        rows = [
            (f"{split}/{name}/{number:03}.png", name if split == "test" or number < exact else tree[name].parent, split)
            for split in ("train", "test")
            for name, images in zip(CLASSES, sample[split], strict=True)
            for number in range(len(images))
        ]
    with (folder / FEW_LABELS).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("path", "label", "split"), *(row for row in rows if row[0] != _LIKE_A_TEST_IMAGE)])
    return folder / FEW_LABELS
