"""An image set kept as class folders, flat or nested."""

from pathlib import Path

from hastcw.data.folders import SPLIT_NAMES, find_images, images_by_folder, split_folders
from hastcw.errors import listing, refuse, warn
from hastcw.formats.paths import NamePath

# Other stray files are passed over in silence, but whoever keeps one of these among photos means it as a photo.
_UNREAD_PICTURES = {".arw", ".cr2", ".cr3", ".dcm", ".dng", ".heic", ".heif", ".jxl", ".nef", ".psd", ".raw", ".svg"}


def read_split_folders(root: Path) -> dict[str, dict[Path, NamePath]]:
    """For each split that has images, the class folder of each image. A set without splits is all `train`."""
    tops = split_folders(root)
    others = [name for name in _visible(root) if root / name not in tops.values() and _has_images(root / name)]
    if not tops:
        _refuse_splits_without_training(root)
    elif others:
        warn(f"{root} holds train/, so its folders are splits. These are not, and are left out: {listing(others)}")
    splits = {}
    for split, top in (tops or {"train": root}).items():
        folders = images_by_folder(top)
        _warn_of_unread_pictures(top, folders)
        if split == "train":
            _check_for_empty_classes(top, folders)
        if loose := folders.pop(()):
            warn(f"{top}: these images are in no class folder, and are left out: {listing((p.name for p in loose), 3)}")
        splits[split] = {image: folder for folder, images in folders.items() for image in images}
    return {split: images for split, images in splits.items() if images}


def read_every_folder(root: Path) -> dict[str, dict[Path, NamePath]]:
    """Every image's folder, as names from the top of its split. `""` holds the images that are in no split."""
    spellings = {name for names in SPLIT_NAMES.values() for name in names}
    folders = images_by_folder(root)
    _warn_of_unread_pictures(root, folders)
    parts: dict[str, dict[Path, NamePath]] = {}
    for folder, images in folders.items():
        in_split = len(folder) > 1 and folder[0].casefold() in spellings
        part, place = (folder[0], folder[1:]) if in_split else ("", folder)
        parts.setdefault(part, {}).update(dict.fromkeys(images, place or (root.name,)))
    return parts


def _refuse_splits_without_training(root: Path) -> None:
    held_out = {*SPLIT_NAMES["val"], *SPLIT_NAMES["test"]}
    faults = [
        f"{name}/ holds class folders, so it looks like a split"
        for name in _visible(root)
        if name.casefold() in held_out and _has_class_folders(root / name)
    ]
    refuse(f"{root} has no train/ folder", faults, "Name the training folder train, or give that folder alone.")


def _check_for_empty_classes(top: Path, folders: dict[NamePath, list[Path]]) -> None:
    """A folder without images is an empty class, unless it has another use, as `annotations/` has."""
    peopled = {folder[:depth] for folder, images in folders.items() if images for depth in range(len(folder) + 1)}
    if not any(peopled):
        fault = "its images are in no class folder" if peopled else "it holds no image"
        refuse(f"{top} is not an image set", [fault], "Put each class's images in a folder named for the class.")
    bare = [folder for folder in folders if folder not in peopled and folder[:-1] in peopled]
    empty = [folder for folder in bare if not any(file.is_file() for file in top.joinpath(*folder).rglob("[!.]*"))]
    faults = [f"{'/'.join(folder)} holds no image" for folder in empty]
    refuse(f"{top} has empty classes", faults, "Add images, or remove the folder, or start its name with a dot.")
    if bare:
        warn(f"{top}: these folders hold files but no image, so they are not classes: {listing(map('/'.join, bare))}")


def _warn_of_unread_pictures(top: Path, folders: dict[NamePath, list[Path]]) -> None:
    files = (Path(*folder, name) for folder in folders for name in _visible(top.joinpath(*folder)))
    if unread := [file for file in files if file.suffix.lower() in _UNREAD_PICTURES]:
        warn(f"{top}: these pictures are left out until they are converted to JPEG or PNG: {listing(unread, 3)}")


def _visible(folder: Path) -> list[str]:
    return sorted(entry.name for entry in folder.glob("[!.]*") if entry.name != "__MACOSX")


def _has_class_folders(folder: Path) -> bool:
    return any(_has_images(folder / name) for name in _visible(folder))


def _has_images(path: Path) -> bool:
    return path.is_dir() and bool(find_images(path))
