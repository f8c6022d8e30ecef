"""Photos kept in class folders, flat or nested: the split and the class of each, and the tree of the nesting."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from hastcw.data.decoding import IMAGE_SUFFIXES
from hastcw.data.samples import SPLIT_CALLED, SPLITS, Samples
from hastcw.errors import HastcwError, listing, refuse, warn
from hastcw.formats.paths import NamePath, graph_from_paths, path_ids
from hastcw.graph.concept_graph import ConceptGraph

Folders = dict[NamePath, list[Path]]
"""Each folder, as names from the top, with the files that lie directly in it. The top itself is `()`."""

_SYSTEM_FOLDERS = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN"}
# Other stray files are passed over in silence, but whoever keeps one of these among photos means it as a photo.
_UNREAD_PICTURES = {".arw", ".cr2", ".cr3", ".dcm", ".dng", ".heic", ".heif", ".jxl", ".nef", ".psd", ".raw", ".svg"}


def read_class_folders(root: Path) -> Samples:
    """The images of each split, labelled by their folders. A set without splits is all `train`."""
    files = _walk(root)
    _warn_of_unread_pictures(root, files)
    images = _images(files)
    tops = _split_tops(images)
    if not tops["train"]:
        held_out = {folder[0]: 0 for folder in images if folder[1:] and folder[0].casefold() in SPLIT_CALLED}
        faults = [f"{name}/ holds class folders, so it looks like a split" for name in held_out]
        refuse(f"{root} has no train/ folder", faults, "Name the training folder train, or give that folder alone.")
    elif others := {folder[0]: 0 for folder in images if folder and folder[:1] not in tops.values()}:
        warn(f"{root} holds train/, so its folders are splits. These are not, and are left out: {listing(others)}")
    _check_for_empty_classes(root.joinpath(*tops["train"]), _below(tops["train"], files))
    splits = {split: _below(top, images) for split, top in tops.items()}
    for folders in splits.values():
        if loose := folders.pop((), None):
            names = listing((path.name for path in loose), 3)
            warn(f"{loose[0].parent}: these images are in no class folder, and are left out: {names}")
    label_of = class_labels(*splits.values())
    rows = [(path, (label_of[f],), split) for split, part in splits.items() for f in part for path in part[f]]
    return replace(Samples.of_files(rows, root), nesting=[list(folder) for folder in splits["train"]])


def read_every_folder(root: Path, nesting: Sequence[Sequence[str]]) -> Samples:
    """Every image in a whole set, a split, a branch or one class, labelled as in a set with this `nesting`."""
    files = _walk(root)
    _warn_of_unread_pictures(root, files)
    parts: dict[str, dict[Path, NamePath]] = defaultdict(dict)
    for folder, images in _images(files).items():
        part, place = (folder[0], folder[1:]) if folder[1:] and folder[0].casefold() in SPLIT_CALLED else ("", folder)
        parts[part] |= dict.fromkeys(images, place or (root.name,))
    if not parts:
        raise HastcwError(f"{root} holds no image. These kinds are read: {' '.join(sorted(IMAGE_SUFFIXES))}")
    known = set(class_labels(nesting).values())
    rows = []
    for places in parts.values():
        label_of = class_labels(nesting, set(places.values()))
        # In `test/Plum`, only the folders above tell whose `healthy` this is.
        in_full = {place: path.parent.parts for path, place in places.items() if label_of[place] not in known}
        placed = class_labels(nesting, in_full.values())
        label_of |= {place: placed[full] for place, full in in_full.items() if placed[full] in known}
        rows += [(path, (label_of[place],), "") for path, place in places.items()]
    return Samples.of_files(rows, root)


def read_folders(path: Path) -> ConceptGraph:
    """The nesting of the folders that hold images: those of the training split, if there are splits."""
    return graph_from_paths(class_folders(path))


def class_folders(path: Path) -> list[NamePath]:
    """The folders that hold images themselves, as names from the top: in the training split, if there are splits."""
    images = _images(_walk(path))
    if folders := [folder for folder in _below(_split_tops(images)["train"], images) if folder]:
        return folders
    raise HastcwError(f"{path} has no folders of images. Put each class's images in a folder named for the class.")


def find_images(folder: Path) -> list[Path]:
    """Every image file under a folder, in the same order on any machine."""
    return [image for images in _images(_walk(folder)).values() for image in images]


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


def _walk(top: Path) -> Folders:
    """Hidden entries are passed over. Links are followed, unless they lead back up."""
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
        # A broken link counts as a file, so that it is reported when it is read.
        found[names] = [folder / e.name for e in entries if e.is_file() or (e.is_symlink() and not e.is_dir())]
        pending += [((*names, entry.name), (*above, real)) for entry in reversed(entries) if entry.is_dir()]
    return found


def _images(files: Folders) -> Folders:
    """Only the images, and only the folders that hold some."""
    images = {folder: [file for file in own if file.suffix.lower() in IMAGE_SUFFIXES] for folder, own in files.items()}
    return {folder: own for folder, own in images.items() if own}


def _below(top: NamePath, folders: Folders) -> Folders:
    return {folder[len(top) :]: files for folder, files in folders.items() if folder[: len(top)] == top}


def _split_tops(images: Folders) -> dict[str, NamePath]:
    """The folder of each split that has images. Unless `train` is one of them, the whole set is `train`."""
    names = {folder[0].casefold(): folder[:1] for folder in reversed(images) if folder}
    found = {split: names[name] for name, split in reversed(SPLIT_CALLED.items()) if name in names}
    tops = {split: found[split] for split in SPLITS if split in found}
    # Beside `bus` and `car`, a `train` without class folders of its own is a class.
    is_split = "train" in tops and (any(_below(tops["train"], images)) or len(tops) == len(names))
    return tops if is_split else {"train": ()}


def _check_for_empty_classes(top: Path, files: Folders) -> None:
    """A folder without images is an empty class, unless it has another use, as `annotations/` has."""
    peopled = {folder[:depth] for folder in _images(files) for depth in range(len(folder) + 1)}
    if not any(peopled):
        fault = "its images are in no class folder" if peopled else "it holds no image"
        refuse(f"{top} is not an image set", [fault], "Put each class's images in a folder named for the class.")
    bare = [folder for folder in files if folder not in peopled and folder[:-1] in peopled]
    faults = [f"{'/'.join(folder)} holds no image" for folder in bare if not any(_below(folder, files).values())]
    refuse(f"{top} has empty classes", faults, "Add images, or remove the folder, or start its name with a dot.")
    if bare:
        warn(f"{top}: these folders hold files but no image, so they are not classes: {listing(map('/'.join, bare))}")


def _warn_of_unread_pictures(top: Path, files: Folders) -> None:
    if unread := [f.relative_to(top) for own in files.values() for f in own if f.suffix.lower() in _UNREAD_PICTURES]:
        warn(f"{top}: these pictures are left out until they are converted to JPEG or PNG: {listing(unread, 3)}")
