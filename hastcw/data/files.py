"""The files below a folder, in the same order on any machine."""

import os
from collections.abc import Mapping
from pathlib import Path

from hastcw.data.decoding import IMAGE_SUFFIXES
from hastcw.data.samples import one_spelling
from hastcw.errors import HastcwError
from hastcw.formats.paths import NamePath
from hastcw.outputs import RUN_CHECKPOINT, RUN_LOCK, RUN_RECORD

Folders = dict[NamePath, list[Path]]
"""Each folder, as names from the top, with the files that lie directly in it. The top itself is `()`."""

_SYSTEM_FOLDERS = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN"}


def walk(top: Path) -> Folders:
    """Hidden entries and run folders are passed over. Links are followed, unless they lead back up."""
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
    found = _without_runs(top, found)
    spelt = one_spelling(name for names in found for name in names)
    return regrouped(found, {names: tuple(spelt[name] for name in names) for names in found})


def _without_runs(top: Path, found: Folders) -> Folders:
    """Less the folders that training wrote to, and those that only lead to them. No image is left out."""
    images, marks = only_images(found), (RUN_RECORD, RUN_CHECKPOINT, RUN_LOCK)
    runs = {names for names in found if names not in images and any(top.joinpath(*names, m).exists() for m in marks)}
    if not runs:
        return found
    ways = {names[:depth] for names in runs for depth in range(1, len(names))}
    others = [names for names in found if names not in runs and (found[names] or names not in ways)]
    kept = {()} | {names[: depth + 1] for names in others for depth in range(len(names))}
    return {names: paths for names, paths in found.items() if names in kept}


def regrouped(files: Folders, new_names: Mapping[NamePath, NamePath]) -> Folders:
    """The folders that have a new name, under that name. Those that get the same one are merged."""
    merged: Folders = {}
    for folder, name in new_names.items():
        merged.setdefault(name, []).extend(files[folder])
    return merged


def only_images(files: Folders) -> Folders:
    """Only the images that `predict --explain` did not draw, and only the folders that hold some."""
    images = {folder: list(filter(_is_image, paths)) for folder, paths in files.items()}
    return {folder: paths for folder, paths in images.items() if paths}


def _is_image(file: Path) -> bool:
    return file.suffix.lower() in IMAGE_SUFFIXES and not file.name.endswith(".explained.png")


def find_images(folder: Path) -> list[Path]:
    return [image for images in only_images(walk(folder)).values() for image in images]


def is_utf8(path: Path) -> bool:
    return os.fsencode(path).decode(errors="replace") == str(path)


def check_encoding(folder: Path) -> None:
    """A folder's name is saved as text, in trees and runs."""
    if not is_utf8(folder):
        shown = os.fsencode(folder).decode(errors="backslashreplace")
        raise HastcwError(f"The name of {shown} is not UTF-8, as happens with some zip files. Rename the folder.")
