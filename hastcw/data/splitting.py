"""Divide a set that comes without splits."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from random import Random

_HELD_OUT = 0.2


def split_by_class(labels: Mapping[Path, str], seed: int) -> dict[str, dict[Path, str]]:
    """Each class 60/20/20 into `train`, `val` and `test`, whatever the other classes hold and wherever the set lies.

    A class's first image goes to training, its second to the test and its third to validation.
    """
    classes = defaultdict(list)
    for path in sorted(labels, key=lambda path: path.parts):
        classes[labels[path]].append(path)
    split_of: dict[Path, str] = {}
    for label, paths in classes.items():
        Random(f"{seed} {label}".encode(errors="surrogateescape")).shuffle(paths)
        val = round(_HELD_OUT * len(paths))
        test = max(val, min(1, len(paths) - 1))
        split_of |= zip(paths, ["test"] * test + ["val"] * val + ["train"] * (len(paths) - test - val), strict=True)
    return {
        split: {path: label for path, label in labels.items() if split_of[path] == split}
        for split in ("train", "val", "test")
    }
