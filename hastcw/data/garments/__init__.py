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


def write_few_labels(folder: Path, tree: ConceptTree, count: int, exact: int) -> Path:
    """Beside the images of `write_images`, a table of the test split and of `count` training images of each class.

    The first `exact` of those keep their label, and the others get its parent.
    """
    rows: list[tuple[object, ...]] = [("path", "label", "split")]
    with np.load(SAMPLE) as sample:
        tested = sample["test"].shape[1]
    for name in CLASSES:
        labels = [name] * exact + [tree[name].parent] * (count - exact)
        rows += [(f"train/{name}/{number:03}.png", label, "train") for number, label in enumerate(labels)]
        rows += [(f"test/{name}/{number:03}.png", name, "test") for number in range(tested)]
    with (folder / FEW_LABELS).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return folder / FEW_LABELS
