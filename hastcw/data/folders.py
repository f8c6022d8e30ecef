"""Folders of images: which files are images, which class each is of, and the tree that the nesting gives."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from hastcw.errors import HastcwError
from hastcw.formats.paths import NamePath, graph_from_paths, path_ids
from hastcw.graph.concept_graph import ConceptGraph

IMAGE_SUFFIXES = frozenset(
    {
        ".avif",
        ".bmp",
        ".gif",
        ".jfif",
        ".jp2",
        ".jpe",
        ".jpeg",
        ".jpg",
        ".pgm",
        ".png",
        ".ppm",
        ".tif",
        ".tiff",
        ".webp",
    }
)
SPLIT_NAMES = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}
_SYSTEM_FOLDERS = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN"}


def read_folders(path: Path) -> ConceptGraph:
    """The nesting of the folders that hold images: those of the training split, if there are splits."""
    return graph_from_paths(class_folders(path))


def class_folders(path: Path) -> list[NamePath]:
    """The folders that hold images themselves, as names from the top: in the training split, if there are splits."""
    top = split_folders(path).get("train", path)
    folders = [folder for folder, images in images_by_folder(top).items() if folder and images]
    if not folders:
        raise HastcwError(f"{top} has no folders of images. Put each class's images in a folder named for the class.")
    return folders


def split_folders(path: Path) -> dict[str, Path]:
    """The folders of the splits `train`, `val` and `test` that exist. There are none unless `train` is one."""
    folders = {entry.name.casefold(): entry for entry in sorted(path.iterdir(), reverse=True) if entry.is_dir()}
    splits = {
        split: folders[name] for split, names in SPLIT_NAMES.items() for name in reversed(names) if name in folders
    }
    if "train" not in splits:
        return {}
    # Beside `bus` and `car`, a `train` without class folders of its own is a class.
    flat = not any(images for folder, images in images_by_folder(splits["train"]).items() if folder)
    others = (entry for name, entry in folders.items() if entry not in splits.values() and not name.startswith("."))
    return {} if flat and any(map(find_images, others)) else splits


def find_images(folder: Path) -> list[Path]:
    """Every image file under a folder, in the same order on any machine."""
    return [image for images in images_by_folder(folder).values() for image in images]


def images_by_folder(top: Path) -> dict[NamePath, list[Path]]:
    """Each folder under `top`, as names from there, with the images that lie directly in it. `top` itself is `()`.

    Hidden entries and files of other kinds are passed over. Links are followed, unless they lead back up.
    """
    found = {}
    pending: list[tuple[NamePath, tuple[Path, ...]]] = [((), ())]
    while pending:
        names, above = pending.pop()
        folder = top.joinpath(*names)
        check_encoding(folder)
        real = folder.resolve()
        if any(ancestor.is_relative_to(real) for ancestor in above):
            continue
        with os.scandir(folder) as scan:
            visible = (e for e in scan if not e.name.startswith(".") and e.name not in _SYSTEM_FOLDERS)
            entries = sorted(visible, key=lambda entry: entry.name)
        # A broken link counts as an image, so that it is reported when it is read.
        files = (folder / e.name for e in entries if e.is_file() or (e.is_symlink() and not e.is_dir()))
        found[names] = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
        pending += [((*names, entry.name), (*above, real)) for entry in reversed(entries) if entry.is_dir()]
    return found


def check_encoding(folder: Path) -> None:
    """A folder's name is saved as text, in trees and runs."""
    shown = os.fsencode(folder).decode(errors="backslashreplace")
    if shown != str(folder):
        raise HastcwError(f"The name of {shown} is not UTF-8, as happens with some zip files. Rename the folder.")


def class_labels(training: Iterable[Sequence[str]], *other_splits: Iterable[Sequence[str]]) -> dict[NamePath, str]:
    """The label of each class folder, given as names from the top of its split: its id in `graph_from_paths`.

    Other splits may nest a class more or less deeply, so their folders take the label of the one training folder
    of the same name that they can be.

    >>> class_labels([("Vegetables", "Morel")], [("Vegetables", "Mushroom", "Morel")])
    {('Vegetables', 'Morel'): 'Morel', ('Vegetables', 'Mushroom', 'Morel'): 'Morel'}
    """
    folders = [tuple(folder) for folder in training]
    ids = path_ids(folders)
    labels = {folder: ids[folder] for folder in folders}
    called = defaultdict(list)
    for folder in ids:
        called[folder[-1].casefold()].append(folder)

    others = [[tuple(folder) for folder in split] for split in other_splits]
    for split in others:
        own_ids, present = path_ids(split), set(split)
        for folder in present.difference(labels):
            namesakes = called[folder[-1].casefold()]
            same = [known for known in namesakes if known == folder] or [
                known for known in namesakes if known not in present and _same_branch(known, folder)
            ]
            labels[folder] = ids[same[0]] if len(same) == 1 else "/".join(folder) if namesakes else own_ids[folder]
    return {folder: labels[folder] for split in (folders, *others) for folder in split}


def _same_branch(a: NamePath, b: NamePath) -> bool:
    """Whether one path is the other with some levels left out."""
    shorter, longer = sorted([a, b], key=len)
    return set(map(str.casefold, shorter)) <= set(map(str.casefold, longer))
