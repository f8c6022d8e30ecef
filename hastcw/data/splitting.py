"""Divide a set that comes without splits."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from random import Random

from hastcw.data.samples import SPLITS, Samples
from hastcw.terminal import say

_HELD_OUT = 0.2


def with_splits(samples: Samples, seed: int, source: str) -> Samples:
    """With a test split, whichever splits were given, and in the order train, val, test."""
    splits = samples.splits
    if set(splits) <= {"train"}:
        say(f"{source} has no val or test images, so each class is split 60/20/20 with seed {seed}.")
        splits = _split_by_class(samples, seed)
    elif "test" not in splits:
        say(f"{source} has no test images, so val serves as the test split, and no epoch is chosen by it.")
        splits = tuple("test" if split == "val" else split for split in splits)
    return replace(samples, splits=splits).take(sorted(range(len(samples)), key=lambda row: SPLITS.index(splits[row])))


def _split_by_class(samples: Samples, seed: int) -> tuple[str, ...]:
    """Each class 60/20/20, whatever the other classes hold and wherever the set lies.

    A class's first image goes to training, its second to the test and its third to validation.
    """
    classes = defaultdict(list)
    for row in sorted(range(len(samples)), key=lambda row: Path(samples.ids[row]).parts):
        classes[samples.labels[row][0]].append(row)
    split_of: dict[int, str] = {}
    for label, rows in classes.items():
        Random(f"{seed} {label}".encode(errors="surrogateescape")).shuffle(rows)
        val = round(_HELD_OUT * len(rows))
        test = max(val, min(1, len(rows) - 1))
        split_of |= zip(rows, ["test"] * test + ["val"] * val + ["train"] * (len(rows) - test - val), strict=True)
    return tuple(split_of[row] for row in range(len(samples)))
