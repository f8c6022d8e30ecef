"""A tiny image set that a tiny network can learn in a second, for tests that need a real run."""

import networkx as nx
import numpy as np
from PIL import Image

import hastcw
from hastcw.training.loop import Trainer
from tests.trees import as_networkx

COLOURS = {
    "Fruit/Apple/Fuji": (220, 40, 40),
    "Fruit/Apple/Melrose": (220, 140, 40),
    "Fruit/Pear/Anjou": (140, 220, 40),
    "Fruit/Pear/Bosc": (140, 100, 100),
    "Weed/Snake Weed": (40, 40, 220),
    "Weed/Parkinsonia": (40, 160, 220),
}
SIZES = {"train": 12, "val": 3, "test": 5}
_SMALL = {"backbone": "small-cnn", "image_size": 16, "batch_size": 24, "learning_rate": 0.01, "precision": "float32"}
HEAD = _SMALL | {"epochs": 12, "dimensions": 16}
SOLVED = {"backbone": "small-cnn", "image_size": 16}
FINE_TUNED = _SMALL | {"epochs": 3, "fine_tune": True, "hidden": 32, "dimensions": 16, "learning_rate": 1e-3}
INSIDE = _SMALL | {"epochs": 6, "layers": ["bn3", "bn2"]}
ARRAYS = {"epochs": 15, "batch_size": 64, "hidden": 32, "dimensions": 16, "learning_rate": 0.01, "precision": "float32"}


def write_images(folder, colours=COLOURS, sizes=SIZES, suffix=".png"):
    """Each class is a colour under noise."""
    random = np.random.default_rng(0)
    for split, count in sizes.items():
        for path, colour in colours.items():
            (folder / split / path).mkdir(parents=True)
            for number in range(count):
                pixels = random.normal(colour, 25, (18, 18, 3)).clip(0, 255).astype(np.uint8)
                Image.fromarray(pixels).save(folder / split / path / f"{number}{suffix}")
    return folder


def train(images, out, mode=HEAD, tree=None, **settings):
    return hastcw.train(images, tree, out=out, device="cpu", **mode | settings)


def stopping(after):
    """A `Trainer._descend` at which Ctrl-C comes, once that share of the steps is done."""
    descend = Trainer._descend

    def stop(trainer, loss):
        if trainer.schedule.last_epoch > after * trainer.steps:
            raise KeyboardInterrupt
        descend(trainer, loss)

    return stop


def clusters(tree, label_sets, width=24, noise=0.5, seed=0):
    """Rows of features: noise around the sum of one fixed direction for each concept that a sample falls under."""
    directions = dict(zip(tree.ids, np.random.default_rng(0).normal(size=(len(tree), width)), strict=True))
    graph = as_networkx(tree)
    lines = [set().union(*({id_} | nx.ancestors(graph, id_) for id_ in own)) for own in label_sets]
    centres = [sum((directions[id_] for id_ in tree.ids if id_ in line), np.zeros(width)) for line in lines]
    return np.random.default_rng([1, seed]).normal(centres, noise).astype(np.float32)
