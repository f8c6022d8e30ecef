"""The files below a folder, in the same order on any machine."""

import os
from collections.abc import Mapping
from pathlib import Path

from hastcw.data.decoding import IMAGE_SUFFIXES
from hastcw.data.samples import one_spelling
from hastcw.errors import HastcwError
from hastcw.formats.paths import NamePath

Folders = dict[NamePath, list[Path]]
"""Each folder, as names from the top, with the files that lie directly in it. The top itself is `()`."""

_SYSTEM_FOLDERS = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN"}


def walk(top: Path) -> Folders:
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
    spelt = one_spelling(name for names in found for name in names)
    return regrouped(found, {names: tuple(spelt[name] for name in names) for names in found})


def regrouped(files: Folders, new_names: Mapping[NamePath, NamePath]) -> Folders:
    """The folders that have a new name, under that name. Those that get the same one are merged."""
    merged: Folders = {}
    for folder, name in new_names.items():
        merged.setdefault(name, []).extend(files[folder])
    return merged


def only_images(files: Folders) -> Folders:
    """Only the images, and only the folders that hold some."""
    images = {folder: [file for file in own if file.suffix.lower() in IMAGE_SUFFIXES] for folder, own in files.items()}
    return {folder: own for folder, own in images.items() if own}


def find_images(folder: Path) -> list[Path]:
    return [image for images in only_images(walk(folder)).values() for image in images]


def check_encoding(folder: Path) -> None:
    """A folder's name is saved as text, in trees and runs."""
    shown = os.fsencode(folder).decode(errors="backslashreplace")
    if shown != str(folder):
        raise HastcwError(f"The name of {shown} is not UTF-8, as happens with some zip files. Rename the folder.")
