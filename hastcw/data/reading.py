"""From the data that a user names to `Samples`: for training, for embedding and for prediction."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

from hastcw.data.cache import image_digests
from hastcw.data.folders import check_encoding, class_labels, find_images, read_class_folders, read_every_folder
from hastcw.data.image_table import read_image_table
from hastcw.data.samples import SPLITS, Samples
from hastcw.data.splitting import with_splits
from hastcw.errors import HastcwError, listing, refuse, warn


def read_samples(data: Any, *, seed: int = 0, columns: Any = None, skip_unmatched: bool = False) -> Samples:
    """A folder or a table in its splits, with no photo opened. `seed` divides a set that has no splits."""
    source = _located(data)
    found = read_class_folders(source) if source.is_dir() else read_image_table(source)
    if "train" not in found.splits:
        raise HastcwError(f"{source} has no training images. Give some rows the split `train`.")
    if not source.is_dir():
        found = _named_as_in([[label] for label in found.label_names], found)
    known = set(found.label_names)
    pairs = zip(found.labels, found.splits, strict=True)
    strays = list({f"{label} (in {split})": 0 for labels, split in pairs for label in labels if label not in known})
    if not skip_unmatched:
        refuse(
            f"{source} has classes without a training image",
            strays,
            "Name and place each as in training, or add training images, or leave it out with --skip-unmatched.",
        )
    elif strays:
        warn(f"These classes have no training image, and are left out: {listing(strays)}")
    return with_splits(found.only(known), seed, str(source))


def read_labelled(data: Any, nesting: Sequence[Sequence[str]], *, columns: Any = None) -> Samples:
    """Every sample, labelled as a set with this `nesting` labelled its own. Any other class keeps its own name."""
    source = _located(data)
    found = read_every_folder(source, nesting) if source.is_dir() else _named_as_in(nesting, read_image_table(source))
    once = {id_: row for row, id_ in enumerate(found.ids)}
    return replace(found, splits=("",) * len(found)).take(once.values())


def read_inputs(data: Any, *, features: bool, skip_unreadable: bool = False) -> Samples:
    """What to predict: one or many image files or folders, with their order and repeats kept."""
    paths = [Path(path).expanduser() for path in ([data] if isinstance(data, str | os.PathLike) else data)]
    files = [file for path in paths for file in (find_images(path) if path.is_dir() else [path])]
    if not files:
        raise HastcwError("There is no image to predict. Give image files, or folders that hold some.")
    return readable(Samples.of_files([(file, (), "") for file in files], None), skip_unreadable)


def readable(samples: Samples, skip_unreadable: bool = False) -> Samples:
    """Without the files that cannot be decoded. They are all listed: in an error, or in a warning if skipped."""
    digests, faults = image_digests(one for one in samples.inputs if isinstance(one, Path))
    if not faults:
        return samples
    heading = f"{len(faults):,} of {len(faults) + len(digests):,} images cannot be read"
    kept = samples.take(row for row, one in enumerate(samples.inputs) if not isinstance(one, Path) or one in digests)
    if not kept:
        refuse(heading, faults, "Mend or replace them.")
    if not skip_unreadable:
        refuse(heading, faults, "Mend or remove them, or go on without them with --skip-unreadable.")
    warn("\n  - ".join([f"{heading}, and are skipped:", *faults]))
    return kept


def checked(samples: Samples, skip_unreadable: bool = False) -> Samples:
    """`readable` for a set to train on, with a warning of what would flatter its scores or narrow them."""
    kept = readable(samples, skip_unreadable)
    emptied = sorted(set(samples.label_names) - set(kept.label_names))
    refuse("These classes have no training image that can be read", emptied, "Mend their images, or remove them.")
    if not (test := kept.split("test")):
        raise HastcwError(f"{samples.root} has no image to test on. Give each class at least two images.")
    if untested := sorted(set(kept.label_names).difference(*test.labels)):
        warn(f"These classes have no test image, so the scores say nothing of them: {listing(untested)}")
    digests = image_digests(map(Path, kept.ids))[0]
    contents = {split: {digests[Path(path)]: path for path in kept.split(split).ids} for split in SPLITS}
    for earlier, later in combinations(SPLITS, 2):
        twins = [f"{path} = {contents[earlier][d]}" for d, path in contents[later].items() if d in contents[earlier]]
        if twins:
            count = f"{len(twins):,} images are" if len(twins) > 1 else "An image is"
            warn(f"{count} in both {earlier} and {later}, which flatters the scores: {listing(twins, 3)}")
    return kept


def _located(source: str | Path) -> Path:
    path = Path(source).expanduser().absolute()
    if not path.exists() or (path.is_file() and path.suffix.lower() not in (".csv", ".tsv", ".txt")):
        fault = "is neither a folder nor a table" if path.exists() else "does not exist"
        raise HastcwError(f"{source} {fault}. Give a folder of class folders, or a CSV file of path and label.")
    check_encoding(path)
    return path


def _named_as_in(nesting: Sequence[Sequence[str]], samples: Samples) -> Samples:
    """With each label spelt as the one class in `nesting` that it can be."""
    written = [{(label,) for labels in samples.split(split).labels for label in labels} for split in SPLITS]
    label_of = class_labels(nesting, *written)
    labels = tuple(tuple(label_of[label,] for label in own) for own in samples.labels)
    return replace(samples, labels=labels, nesting=[list(folder) for folder in nesting])
