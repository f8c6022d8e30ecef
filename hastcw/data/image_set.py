"""Labelled images in their splits, from class folders or a table."""

from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Self

from hastcw.data.digests import image_digests
from hastcw.data.folders import IMAGE_SUFFIXES, check_encoding, class_labels
from hastcw.data.image_folders import read_every_folder, read_split_folders
from hastcw.data.image_table import read_image_table
from hastcw.data.splitting import split_by_class
from hastcw.errors import HastcwError, listing, refuse, warn
from hastcw.formats.paths import graph_from_paths
from hastcw.graph.concept_graph import ConceptGraph
from hastcw.terminal import say

Nesting = list[list[str]]
"""For each training class, the names of the folders that lead down to it. A label in a table is a single name."""


@dataclass(frozen=True)
class LabelledImages:
    """Image files, and the class label of each."""

    paths: tuple[Path, ...]
    labels: tuple[str, ...]

    @classmethod
    def of(cls, labels: Mapping[Path, str]) -> Self:
        return cls(tuple(labels), tuple(labels.values()))

    def __len__(self) -> int:
        return len(self.paths)

    def only(self, classes: Collection[str]) -> Self:
        """The images of these classes."""
        wanted = set(classes)
        return self.of({path: label for path, label in zip(self.paths, self.labels, strict=True) if label in wanted})

    def among(self, paths: Container[Path]) -> Self:
        """The images that have one of these paths."""
        return self.of({path: label for path, label in zip(self.paths, self.labels, strict=True) if path in paths})


@dataclass(frozen=True)
class ImageSet:
    """The three splits. With no `val`, there is nothing to choose an epoch by."""

    train: LabelledImages
    val: LabelledImages | None
    test: LabelledImages
    root: Path
    """The folder that was given, or the one that the table is in."""
    nesting: Nesting
    """Of every class that was found, even if `only` has since left it out. `read_all_images` takes it."""

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels of the training images, each once."""
        return tuple(dict.fromkeys(self.train.labels))

    def graph(self) -> ConceptGraph:
        """The nesting of the training folders. A class's label is its id there."""
        return graph_from_paths(self.nesting)

    def only(self, classes: Collection[str]) -> Self:
        """The same splits, with the images of these classes alone."""
        val = self.val.only(classes) if self.val else None
        return replace(self, train=self.train.only(classes), val=val or None, test=self.test.only(classes))


def read_image_set(source: str | Path, seed: int = 0, *, skip_unmatched: bool = False) -> ImageSet:
    """List the images in a folder or a table, without opening any. `seed` divides a set that has no splits."""
    source = _located(source)
    found = read_split_folders(source) if source.is_dir() else read_image_table(source)
    if "train" not in found:
        raise HastcwError(f"{source} has no training images. Give some rows the split `train`.")
    folders = {split: dict.fromkeys(images.values()) for split, images in found.items()}
    training = folders.pop("train")
    label_of = class_labels(training, *folders.values())
    known = {label_of[folder] for folder in training}
    strays = [f"{'/'.join(f)} (in {split})" for split in folders for f in folders[split] if label_of[f] not in known]
    if not skip_unmatched:
        refuse(
            f"{source} has classes without a training image",
            strays,
            "Name and place each as in training, or add training images, or leave it out with --skip-unmatched.",
        )
    elif strays:
        warn(f"These classes have no training image, and are left out: {listing(strays)}")

    splits = {
        split: {path: label_of[folder] for path, folder in images.items() if label_of[folder] in known}
        for split, images in found.items()
    }
    if len(splits) == 1:
        say(f"{source} has no val or test images, so each class is split 60/20/20 with seed {seed}.")
        splits = split_by_class(splits["train"], seed)
    elif "test" not in splits:
        say(f"{source} has no test images, so val serves as the test split, and no epoch is chosen by it.")
        splits["test"] = splits.pop("val")
    train, val, test = (LabelledImages.of(splits.get(split, {})) for split in ("train", "val", "test"))
    root = source if source.is_dir() else source.parent
    return ImageSet(train, val or None, test, root, [list(folder) for folder in training])


def read_all_images(source: str | Path, nesting: Sequence[Sequence[str]]) -> LabelledImages:
    """Every image under a folder or in a table, labelled as an image set with this `nesting` labelled its own.

    The folder may be a whole set, a split, a branch or one class. A class that is not in `nesting` keeps its own name.
    """
    source = _located(source)
    found = read_every_folder(source) if source.is_dir() else read_image_table(source)
    known = set(class_labels(nesting).values())
    labels: dict[Path, str] = {}
    for images in found.values():
        folders = set(images.values())
        label_of = class_labels(nesting, folders)
        if source.is_dir():
            # In `test/Plum`, only the folders above tell whose `healthy` this is.
            in_full = {folder: path.parent.parts for path, folder in images.items() if label_of[folder] not in known}
            placed = class_labels(nesting, in_full.values())
            label_of |= {folder: placed[full] for folder, full in in_full.items() if placed[full] in known}
        labels |= {path: label_of[folder] for path, folder in images.items()}
    if not labels:
        raise HastcwError(f"{source} holds no image. These kinds are read: {' '.join(sorted(IMAGE_SUFFIXES))}")
    return LabelledImages.of(labels)


def readable(images: LabelledImages, skip_unreadable: bool = False) -> LabelledImages:
    """The images that can be decoded. The others are all listed: in an error, or in a warning if they are skipped."""
    return images.among(_digests(images.paths, skip_unreadable))


def check_images(image_set: ImageSet, skip_unreadable: bool = False) -> ImageSet:
    """`readable` for a whole set, with a warning of what would flatter its scores or narrow them."""
    splits = {"train": image_set.train, "val": image_set.val or LabelledImages((), ()), "test": image_set.test}
    digests = _digests([path for images in splits.values() for path in images.paths], skip_unreadable)
    train, val, test = (images.among(digests) for images in splits.values())
    checked = replace(image_set, train=train, val=val or None, test=test)

    emptied = sorted(set(image_set.classes) - set(checked.classes))
    refuse("These classes have no training image that can be read", emptied, "Mend their images, or remove them.")
    if not test:
        raise HastcwError(f"{image_set.root} has no image to test on. Give each class at least two images.")
    if untested := sorted(set(checked.classes) - set(test.labels)):
        warn(f"These classes have no test image, so the scores say nothing of them: {listing(untested)}")
    _warn_of_leaks({"train": train, "val": val, "test": test}, digests)
    return checked


def _located(source: str | Path) -> Path:
    path = Path(source).expanduser().absolute()
    if not path.exists() or (path.is_file() and path.suffix.lower() not in (".csv", ".tsv", ".txt")):
        fault = "is neither a folder nor a table" if path.exists() else "does not exist"
        raise HastcwError(f"{source} {fault}. Give a folder of class folders, or a CSV file of path and label.")
    check_encoding(path)
    return path


def _digests(paths: Sequence[Path], skip_unreadable: bool) -> dict[Path, str]:
    digests, faults = image_digests(paths)
    heading = f"{len(faults):,} of {len(faults) + len(digests):,} images cannot be read"
    if not digests:
        refuse(heading, faults, "Mend or replace them.")
    if not skip_unreadable:
        refuse(heading, faults, "Mend or remove them, or go on without them with --skip-unreadable.")
    if faults:
        warn("\n  - ".join([f"{heading}, and are skipped:", *faults]))
    return digests


def _warn_of_leaks(splits: Mapping[str, LabelledImages], digests: Mapping[Path, str]) -> None:
    contents = {split: {digests[path]: path for path in images.paths} for split, images in splits.items()}
    for earlier, later in combinations(splits, 2):
        twins = [f"{path} = {contents[earlier][d]}" for d, path in contents[later].items() if d in contents[earlier]]
        if twins:
            count = f"{len(twins):,} images are" if len(twins) > 1 else "An image is"
            warn(f"{count} in both {earlier} and {later}, which flatters the scores: {listing(twins, 3)}")
