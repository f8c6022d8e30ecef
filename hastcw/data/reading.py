"""From the data that a user names to `Samples`: for training, for embedding and for prediction."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from hastcw.data.arrays import as_array, read_arrays
from hastcw.data.cache import image_digests
from hastcw.data.decoding import Picture, in_memory
from hastcw.data.folders import check_encoding, class_labels, find_images, read_class_folders, read_every_folder
from hastcw.data.image_table import read_image_table
from hastcw.data.samples import SPLITS, Samples
from hastcw.data.splitting import with_splits
from hastcw.errors import HastcwError, listing, refuse, warn
from hastcw.terminal import say


def read_samples(
    data: Any, *, seed: int = 0, labels: Any = None, columns: Any = None, skip_unmatched: bool = False
) -> Samples:
    """A folder, a table or arrays in their splits, with no photo opened. `seed` divides a set that has no splits."""
    data = _located(data, labels)
    source = str(data) if isinstance(data, Path) else "The data"
    found = read_class_folders(data) if _is_folder(data) else _read_rows(data)
    if "train" not in found.splits:
        raise HastcwError(f"{source} has no training {found.noun}s. Give some rows the split `train`.")
    if not found.label_names:
        raise HastcwError(f"{source} has no label for any training {found.noun}. Give each its class.")
    if not found.nesting:
        found = _named_as_in([[label] for label in found.label_names], found)
    known = set(found.label_names)
    pairs = zip(found.labels, found.splits, strict=True)
    strays = list({f"{label} (in {split})": 0 for labels, split in pairs for label in labels if label not in known})
    if not skip_unmatched:
        refuse(
            f"{source} has classes without a training {found.noun}",
            strays,
            "Name and place each as in training, or add it to training, or leave it out with --skip-unmatched.",
        )
    elif strays:
        warn(f"These classes have no training {found.noun}, and are left out: {listing(strays)}")
    return with_splits(found.only(known), seed, source)


def read_labelled(data: Any, nesting: Sequence[Sequence[str]], *, labels: Any = None, columns: Any = None) -> Samples:
    """Every sample, labelled as a set with this `nesting` labelled its own. Any other class keeps its own name."""
    data = _located(data, labels)
    found = read_every_folder(data, nesting) if _is_folder(data) else _named_as_in(nesting, _read_rows(data))
    found = replace(found, splits=("",) * len(found))
    return found if found.has_features else found.take({id_: row for row, id_ in enumerate(found.ids)}.values())


def read_inputs(data: Any, *, features: bool, skip_unreadable: bool = False) -> Samples:
    """What to predict, with its order and repeats kept: rows of `features`, or else photos."""
    given = [data] if isinstance(data, str | os.PathLike | Image.Image) else data
    if features:
        return _feature_inputs(given)
    if hasattr(given, "shape") and as_array(given, "pixels").dtype.kind not in "OU":
        given = [given]
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise HastcwError(f"This model takes photos, not a {type(data).__name__}. Give files, folders or images.")
    pictures = tuple(picture for one in given for picture in _pictures(one))
    if not pictures:
        raise HastcwError("There is no image to predict. Give image files, or folders that hold some.")
    ids = tuple(str(one if isinstance(one, Path) else number) for number, one in enumerate(pictures))
    return readable(Samples(pictures, ids, ((),) * len(ids), ("",) * len(ids), None, None, []), skip_unreadable)


def readable(samples: Samples, skip_unreadable: bool = False) -> Samples:
    """Without the files that cannot be decoded. They are all listed: in an error, or in a warning if skipped."""
    digests, faults = image_digests(samples.files)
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
        more = "samples from at least two groups" if kept.groups else f"at least two {kept.noun}s"
        raise HastcwError(f"{samples.root or 'The data'} has no {kept.noun} to test on. Give each class {more}.")
    if untested := sorted(set(kept.label_names).difference(*test.labels)):
        warn(f"These classes have no test {kept.noun}, so the scores say nothing of them: {listing(untested)}")
    if kept.has_features:
        return kept
    digests = image_digests(map(Path, kept.ids))[0]
    contents = {split: {digests[Path(path)]: path for path in kept.split(split).ids} for split in SPLITS}
    for earlier, later in combinations(SPLITS, 2):
        twins = [f"{path} = {contents[earlier][d]}" for d, path in contents[later].items() if d in contents[earlier]]
        if twins:
            count = f"{len(twins):,} images are" if len(twins) > 1 else "An image is"
            warn(f"{count} in both {earlier} and {later}, which flatters the scores: {listing(twins, 3)}")
    return kept


def _located(data: Any, labels: Any) -> Any:
    """A path made absolute and checked, or the arrays as they are."""
    if not isinstance(data, str | os.PathLike):
        return data if labels is None else {**data, "labels": labels} if isinstance(data, Mapping) else (data, labels)
    path = Path(data).expanduser().absolute()
    if not path.exists() or (path.is_file() and path.suffix.lower() not in (".csv", ".tsv", ".txt", ".npz")):
        fault = "is neither a folder nor a table nor an .npz file" if path.exists() else "does not exist"
        raise HastcwError(
            f"{data} {fault}. Give a folder of class folders, a CSV file of path and label, or an .npz of x and labels."
        )
    check_encoding(path)
    return path


def _is_folder(data: Any) -> bool:
    return isinstance(data, Path) and data.is_dir()


def _read_rows(data: Any) -> Samples:
    """A table or arrays. A sample whose group is blank is a group of its own."""
    is_table = isinstance(data, Path) and data.suffix.lower() != ".npz"
    found = read_image_table(data) if is_table else read_arrays(data)
    if bare := found.labels.count(()):
        say(f'{bare:,} of {len(found):,} {found.noun}s have no label. They are kept, as the class "none of these".')
    if not found.groups or not any(found.groups):
        return replace(found, groups=None)
    if alone := found.groups.count(""):
        warn(f"{alone:,} of {len(found):,} {found.noun}s have no group, so each counts as a group of its own.")
    return replace(found, groups=tuple(group or f"only {found.ids[row]}" for row, group in enumerate(found.groups)))


def _named_as_in(nesting: Sequence[Sequence[str]], samples: Samples) -> Samples:
    """With each label spelt as the one class in `nesting` that it can be."""
    classes = set(zip(samples.labels, samples.splits, strict=True))
    written = [{(label,) for own, its in classes if its == split for label in own} for split in SPLITS]
    label_of = class_labels(nesting, *written)
    labels = tuple(tuple(sorted({label_of[label,] for label in own})) for own in samples.labels)
    return replace(samples, labels=labels, nesting=[list(folder) for folder in nesting])


def _feature_inputs(given: Any) -> Samples:
    if not (isinstance(given, list | tuple) and given and isinstance(given[0], str | os.PathLike | Image.Image)):
        return read_arrays(given, labelled=False)
    if others := [one for one in given if not str(one).lower().endswith(".npz")]:
        raise HastcwError(f"This model takes rows of features, not {listing(others, 3)}. Give an .npz file with `x`.")
    parts = [read_arrays(_located(path, None), labelled=False) for path in given]
    if len(parts) == 1:
        return parts[0]
    if len(widths := {np.shape(part.inputs)[1] for part in parts}) > 1:
        raise HastcwError(f"The rows of {listing(given)} differ in width ({listing(widths)}). Give one kind at a time.")
    ids = [f"{path}:{id_}" for path, part in zip(given, parts, strict=True) for id_ in part.ids]
    return read_arrays({"x": np.concatenate([np.asarray(part.inputs) for part in parts]), "ids": ids}, labelled=False)


def _pictures(given: Any) -> Sequence[Picture]:
    if not isinstance(given, str | os.PathLike):
        return in_memory(given if isinstance(given, Image.Image) else as_array(given, "pixels"))
    path = Path(given).expanduser()
    if path.suffix.lower() == ".npz":
        raise HastcwError(f"This model takes photos, not the rows of features in {path}. Give image files or folders.")
    return find_images(path) if path.is_dir() else [path]
