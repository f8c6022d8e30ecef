"""From the data that a user names to `Samples`: for training, for embedding and for prediction."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations
from pathlib import Path
from typing import Any

import networkx as nx
from PIL import Image

from hastcw.data.arrays import as_array, feature_names, has_texts, read_arrays
from hastcw.data.cache import image_digests, image_signatures
from hastcw.data.cells import SUFFIX, are_cells, read_cells
from hastcw.data.cleaning import with_clean_labels, with_whole_groups
from hastcw.data.columns import Columns, ColumnSpecs
from hastcw.data.decoding import Picture, in_memory
from hastcw.data.duplicates import PHOTO_RADIUS, near_pairs, repeated_rows
from hastcw.data.files import check_encoding, find_images
from hastcw.data.folders import named_as_in, read_class_folders, read_every_folder
from hastcw.data.image_table import TABLE_SUFFIXES, listed_images, read_image_tables
from hastcw.data.layout import split_named
from hastcw.data.measurements import holds_measurements, measurements_in, read_frame, read_measurements, warn_of_ids
from hastcw.data.samples import SPLITS, UNLABELLED, UNLABELLED_TEST, Kind, Samples, caseless
from hastcw.data.splitting import with_splits
from hastcw.data.text_table import holds_texts, read_text_table
from hastcw.data.tones import Tones
from hastcw.errors import HastcwError, listing, plural, refuse, warn
from hastcw.formats.added_columns import has_added
from hastcw.formats.table import frame_table
from hastcw.outputs import note_inputs
from hastcw.terminal import say

_DATA_SUFFIXES = (*TABLE_SUFFIXES, ".npz", SUFFIX)


def read_samples(
    data: Any, *, seed: int = 0, columns: ColumnSpecs | None = None, skip_unmatched: bool = False
) -> Samples:
    """A folder, a table or arrays in their splits, with no photo opened. `seed` divides a set that has no splits."""
    return in_splits(without_untrained(read_unsplit(data, columns=columns), skip_unmatched), seed)


def in_splits(samples: Samples, seed: int) -> Samples:
    """`with_splits` for the labelled samples, and the unlabelled ones after them."""
    if not (unlabelled := samples.split(UNLABELLED)):
        return with_splits(samples, seed)
    labelled = samples.take(row for row, split in enumerate(samples.splits) if split != UNLABELLED)
    return with_splits(labelled, seed).followed_by(unlabelled)


def read_unsplit(data: Any, *, columns: ColumnSpecs | None = None, needs_labels: bool = True) -> Samples:
    """A set to train on, as it is given. If it has no splits, all of it is `train`."""
    data, roles = _located(data), Columns.of(columns)
    found = read_class_folders(data, roles) if _is_folder(data) else _read_rows(data, roles, needs_labels or None)
    found = replace(found, source=str(data)) if isinstance(data, Path) else found
    if roles.ignores("split"):
        found = found.all_in("train")
    found = _without_unlabelled_test(with_whole_groups(found, roles))
    if is_listed := not found.nesting:
        found = with_clean_labels(found)
    if needs_labels and "train" not in found.splits and any(found.labels):
        raise HastcwError(f"{found.source} has no training {found.noun}s. Give some rows the split `train`.")
    if needs_labels and not found.label_names:
        raise HastcwError(f"{found.source} has no label for any training {found.noun}. Give each its class.")
    if is_listed:
        found = named_as_in([[label] for label in found.label_names], found)
    if isinstance(data, Path) and data.is_file() and split_named(data.stem) == "train" and not found.is_divided:
        beside = sorted(file.name for file in data.parent.iterdir() if file.suffix == data.suffix)
        if held_out := [name for name in beside if split_named(name) in ("val", "test")]:
            warn(f"{listing(held_out)} beside {data} is not used. To test on it, join the files and add a `split`.")
    return found


def _without_unlabelled_test(samples: Samples) -> Samples:
    """They cannot be scored, and nothing of the test split or of its groups may be learned from."""
    rows = list(zip(samples.splits, samples.groups or range(len(samples)), strict=True))
    tested = {group for split, group in rows if split in ("test", UNLABELLED_TEST)}
    kept = [row for row, (split, group) in enumerate(rows) if split in SPLITS or group not in tested]
    if len(kept) == len(samples):
        return samples
    say(f"Left out as unlabelled test data: {plural(len(samples) - len(kept), samples.noun)}.")
    return samples.take(kept)


def without_untrained(samples: Samples, skip_unmatched: bool) -> Samples:
    """Without the labels that only held-out samples have. They are refused, unless they may be skipped."""
    known = set(samples.label_names)
    pairs = zip(samples.labels, samples.splits, strict=True)
    strays = list({f"{label} (in {split})": 0 for labels, split in pairs for label in labels if label not in known})
    if not strays:
        return samples
    if not skip_unmatched:
        refuse(
            f"{samples.source} has classes without a training {samples.noun}",
            strays,
            "Name and place each as in training, or add it to training, or leave it out with --skip-unmatched.",
        )
    warn(f"These classes have no training {samples.noun}, and are left out: {listing(strays)}")
    return samples.only(known)


def read_labelled(
    data: Any, nesting: Sequence[Sequence[str]], *, columns: ColumnSpecs | Columns | None = None
) -> Samples:
    """Every sample, labelled as a set with this `nesting` labelled its own. Any other class keeps its own name.

    Arrays need have no labels. The split is `unlabelled`, or else empty.
    """
    data, roles = _located(data), Columns.of(columns)
    roles = replace(roles, names={**roles.names, "keep": [*roles.keep, *(folder[-1] for folder in nesting)]})
    if _is_folder(data):
        found = read_every_folder(data, nesting, roles)
    else:
        found = named_as_in(nesting, _read_rows(data, roles, labelled=None))
    found = replace(found.all_in(""), source=str(data) if isinstance(data, Path) else found.source)
    if found.kind == "photos":  # a table may list one photo in two splits
        found = found.take({id_: row for row, id_ in enumerate(found.ids)}.values())
    return with_whole_groups(found, roles)


def read_inputs(
    data: Any,
    kind: Kind,
    *,
    columns: ColumnSpecs | Columns | None = None,
    skip_unreadable: bool = False,
    tones: Tones | None = None,
) -> Samples:
    """What to predict, with its order and repeats kept. The cache gets none of it."""
    roles = Columns.of(columns)
    if kind == "texts":
        return _text_inputs(data, roles)
    if kind == "arrays":
        return _feature_inputs([data] if isinstance(data, str | os.PathLike | Image.Image) else data, roles)
    pictures = pictures_in(data, roles, tones)
    note_inputs(*(one for one in pictures if isinstance(one, Path)))
    ids = tuple(str(one if isinstance(one, Path) else number) for number, one in enumerate(pictures))
    return readable(Samples.to_predict(pictures, ids), skip_unreadable, remember=False)


def pictures_in(data: Any, columns: Columns, tones: Tones | None) -> tuple[Picture, ...]:
    given = [data] if isinstance(data, str | os.PathLike | Image.Image) else data
    if hasattr(given, "shape") and as_array(given, "pixels").dtype.kind not in "OU":
        given = [given]
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise HastcwError(f"This model takes photos, not a {type(data).__name__}. Give files, folders or images.")
    pictures = tuple(picture for one in given for picture in _pictures(one, columns, tones))
    if not pictures:
        raise HastcwError("There is no image to predict. Give image files, or folders that hold some.")
    return pictures


def readable(samples: Samples, skip_unreadable: bool = False, *, remember: bool = True) -> Samples:
    """Without the files that cannot be decoded. They are all listed: in an error, or in a warning if skipped."""
    digests, faults = image_digests(samples.files, remember=remember)
    if not faults:
        return samples
    heading = f"{len(faults):,} of {len(faults) + len(digests):,} images cannot be read"
    kept = samples.take(row for row, one in enumerate(samples.each) if not isinstance(one, Path) or one in digests)
    if not kept:
        refuse(heading, faults, "Mend or replace them.")
    if not skip_unreadable:
        refuse(heading, faults, "Mend or remove them, or go on without them with --skip-unreadable.")
    warn("\n  - ".join([f"{heading}, and are skipped:", *faults]))
    return kept


def check_splits(samples: Samples, labels: Collection[str], *, tested: bool = True) -> None:
    """Each of these labels must be left in training and, if the set is to be `tested`, something in the test."""
    emptied = sorted(set(labels) - set(samples.label_names))
    refuse("These classes have no training image that can be read", emptied, "Mend their images, or remove them.")
    if not tested:
        return
    if not (test := samples.split("test")):
        more = "samples from at least two groups" if samples.groups else f"at least two {samples.noun}s"
        raise HastcwError(f"{samples.source} has no {samples.noun} to test on. Give each class {more}.")
    if untested := sorted(set(labels).difference(*test.labels)):
        warn(f"These classes have no test {samples.noun}, so the scores say nothing of them: {listing(untested)}")


def copies(samples: Samples) -> list[tuple[int, int]]:
    """The pairs of samples that are the same or nearly so, by their numbers."""
    if len(samples) < 2:
        return []
    if samples.kind == "arrays":
        return [(a, b) for a, b in repeated_rows(samples.rows).tolist()]
    if samples.kind == "texts":  # which differ only in letter case, spacing and punctuation
        first: dict[str, int] = {}
        wordings = (" ".join(re.findall(r"\w+", caseless(text))) or text for text in samples.texts)
        return [(earlier, row) for row, text in enumerate(wordings) if (earlier := first.setdefault(text, row)) < row]
    return [(a, b) for a, b in near_pairs(image_signatures(samples.files), PHOTO_RADIUS).tolist()]


def warn_of_copies(samples: Samples, pairs: Sequence[tuple[int, int]]) -> None:
    sets = [sorted(rows) for rows in nx.connected_components(nx.from_edgelist(pairs))]
    ids, splits, noun = samples.ids, samples.splits, samples.noun
    for earlier, later in combinations(SPLITS, 2):
        twins = []
        for rows in sets:
            if originals := [row for row in rows if splits[row] == earlier]:
                twins += [f"{ids[row]} = {ids[originals[0]]}" for row in rows if splits[row] == later]
        if twins:
            count = f"{len(twins):,} {noun}s are" if len(twins) > 1 else f"One {noun} is"
            warn(
                f"{count} in both {earlier} and {later} as duplicates or near-duplicates, which flatters the scores: "
                f"{listing(twins, 3)}. Remove the copies, or give them one group."
            )
    if inside := [f"{ids[b]} = {ids[a]}" for a, b in pairs if splits[a] == splits[b]]:
        say(f"Pairs of near-duplicates within one split: {len(inside):,}, such as {inside[0]}")


def _located(data: Any) -> Any:
    """A path made absolute and checked, or the arrays as they are."""
    if not isinstance(data, str | os.PathLike):
        return data
    path = Path(data).expanduser().absolute()
    if not path.exists() or (path.is_file() and path.suffix.lower() not in _DATA_SUFFIXES):
        fault = "is neither a folder nor a table nor an .h5ad or .npz file" if path.exists() else "does not exist"
        raise HastcwError(
            f"{data} {fault}. Give a folder of class folders, a table of photos, texts or measurements, an .h5ad, or "
            "an .npz of x and labels."
        )
    check_encoding(path)
    return path


def _is_folder(data: Any) -> bool:
    return isinstance(data, Path) and data.is_dir()


def _read_rows(data: Any, columns: Columns, labelled: bool | None = True) -> Samples:
    if isinstance(data, Path) and data.suffix.lower() in TABLE_SUFFIXES:
        if holds_texts(data, columns):
            return read_text_table(data, columns, labelled)
        if not holds_measurements(data, columns):
            return read_image_tables([data], data.parent, columns)
    return _read_features(data, columns, labelled)


def _read_features(data: Any, columns: Columns, labelled: bool | None) -> Samples:
    if are_cells(data):
        return read_cells(data, columns, labelled)
    if isinstance(data, Path) and data.suffix.lower() in TABLE_SUFFIXES:
        return read_measurements(data, columns, labelled)
    is_frame = hasattr(data, "iloc") and data.ndim == 2 and feature_names(data)
    if is_frame and has_added(is_frame) and not has_texts(data):
        return measurements_in(frame_table(data).without_problems(), columns, labelled)
    if is_frame and (columns.features or columns.need_table or (labelled and not has_texts(data))):
        return read_frame(data, columns, labelled)
    if labelled and isinstance(data, tuple) and hasattr(data[0], "select_dtypes"):
        warn_of_ids(data[0])
    return read_arrays(data, labelled=labelled, columns=columns)


def _text_inputs(data: Any, columns: Columns) -> Samples:
    """A string in a list is always a text. One that stands alone may name a table, as a `Path` does anywhere."""
    if isinstance(data, str | os.PathLike):
        data = [as_input(data) if isinstance(data, str) else data]
    if not (isinstance(data, list | tuple) and any(isinstance(one, os.PathLike) for one in data)):
        return read_arrays(list(data) if isinstance(data, tuple) else data, labelled=False)
    if others := [
        one for one in data if isinstance(one, os.PathLike) and Path(one).suffix.lower() not in TABLE_SUFFIXES
    ]:
        raise HastcwError(f"This model takes texts, not {listing(others, 3)}. Give texts, or a table of them.")
    parts = (
        read_arrays([one], labelled=False) if isinstance(one, str) else read_text_table(_located(one), columns, False)
        for one in data
    )
    return reduce(Samples.followed_by, parts)


def as_input(word: str) -> str | Path:
    """For a model of texts: a path if the word names a file or a folder, or ends as a data file's name does."""
    is_path = os.path.exists(word) or word.lower().endswith((*_DATA_SUFFIXES, ".json", ".xls", ".parquet"))  # noqa: PTH110
    return Path(word) if is_path else word


def _feature_inputs(given: Any, columns: Columns) -> Samples:
    if not (isinstance(given, list | tuple) and given and isinstance(given[0], str | os.PathLike | Image.Image)):
        return _read_features(given, columns, False)
    if others := [one for one in given if not str(one).lower().endswith(_DATA_SUFFIXES)]:
        raise HastcwError(
            f"This model takes rows of features, not {listing(others, 3)}. Give a table, an .h5ad, or an .npz with `x`."
        )
    parts = [_read_features(_located(path), columns, False) for path in given]
    if len(parts) == 1:
        return parts[0]
    if len(widths := {part.width for part in parts}) > 1:
        raise HastcwError(f"The rows of {listing(given)} differ in width ({listing(widths)}). Give one kind at a time.")
    if len({part.feature_names for part in parts}) > 1 or any(part.origin for part in parts):
        raise HastcwError(f"The columns or the scales of {listing(given)} may differ. Give one file at a time.")
    ids = tuple(f"{path}:{id_}" for path, part in zip(given, parts, strict=True) for id_ in part.ids)
    return replace(reduce(Samples.followed_by, parts), ids=ids)


def _pictures(given: Any, columns: Columns, tones: Tones | None) -> Sequence[Picture]:
    if not isinstance(given, str | os.PathLike):
        return in_memory(given if isinstance(given, Image.Image) else as_array(given, "pixels"), tones)
    path = Path(given).expanduser()
    if path.suffix.lower() == ".npz":
        raise HastcwError(f"This model takes photos, not the rows of features in {path}. Give image files or folders.")
    if path.suffix.lower() in TABLE_SUFFIXES and path.is_file():
        return listed_images(path, columns)
    return find_images(path) if path.is_dir() else [path]
