"""Photos kept in class folders, flat or nested: the split and the class of each, and the tree of the nesting."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from hastcw.data.columns import Columns
from hastcw.data.decoding import IMAGE_SUFFIXES
from hastcw.data.files import Folders, only_images, regrouped, walk
from hastcw.data.image_table import gives_labels, read_image_tables
from hastcw.data.layout import FOLD, Place, places, split_named
from hastcw.data.samples import SPLIT_CALLED, SPLITS, Samples, caseless, label_set
from hastcw.errors import HastcwError, listing, refuse, warn
from hastcw.formats.paths import NamePath, graph_from_paths, path_ids
from hastcw.graph.concept_graph import ConceptGraph
from hastcw.graph.names import fold
from hastcw.terminal import say

# Other stray files are passed over in silence, but whoever keeps one of these among photos means it as a photo.
_UNREAD_PICTURES = {".arw", ".cr2", ".cr3", ".dcm", ".dng", ".heic", ".heif", ".jxl", ".nef", ".psd", ".raw", ".svg"}
_LABEL_FILES = {".csv", ".json", ".jsonl", ".mat", ".ods", ".parquet", ".tsv", ".xls", ".xlsx", ".xml"}
_LABEL_WORDS = ("annot", "class", "fold", "label", "list", "meta", "split", "truth")


def read_class_folders(root: Path, columns: Columns) -> Samples:
    """The images of each split, labelled by their folders or by tables among them. With no splits, all are `train`."""
    files = walk(root)
    if listed := _from_tables(root, files, columns):
        return listed
    images = only_images(files)
    found = _places(images)
    _check_layout(root, images, found)
    _check_for_empty_classes(root, files, found)
    if loose := [path for folder, place in found.items() if not place.names for path in images[folder]]:
        names = listing((path.relative_to(root) for path in loose), 3)
        warn(f"{root}: these images are in no class folder, and are left out: {names}")
    classes = {split: {f: at.names for f, at in found.items() if at.split == split and at.names} for split in SPLITS}
    splits = {split: regrouped(images, names) for split, names in classes.items()}
    label_of = class_labels(*splits.values())
    rows = [(path, (label_of[f],), split) for split, part in splits.items() for f in part for path in part[f]]
    samples = replace(Samples.of_files(rows, root), nesting=[list(folder) for folder in splits["train"]])

    folds = {path: name for f, at in found.items() for name in _folds_of(f, at) for path in images[f]}
    if folds:
        names = listing(sorted(set(folds.values())))
        say(f"{root}: these folders are folds, not classes, and each stays in one split: {names}")
    return replace(samples, groups=tuple(folds.get(path, "") for path in samples.files))


def read_every_folder(root: Path, nesting: Sequence[Sequence[str]], columns: Columns) -> Samples:
    """Every image in a whole set, a split, a branch or one class, labelled as in a set with this `nesting`."""
    files = walk(root)
    if listed := _from_tables(root, files, columns):
        return named_as_in(nesting, listed)
    known = set(class_labels(nesting).values())
    images = only_images(files)
    found = _places(images)
    parts: dict[str, dict[Path, NamePath]] = defaultdict(dict)
    for folder, paths in images.items():
        part, names = found.get(folder, ("", folder))
        if names == folder and folder[1:] and folder[0].casefold() in SPLIT_CALLED:
            part, names = folder[0], folder[1:]
        parts[part] |= dict.fromkeys(paths, names or (folder if known.intersection(folder) else (root.name,)))
    if not parts:
        raise HastcwError(f"{root} holds no image. These kinds are read: {' '.join(sorted(IMAGE_SUFFIXES))}")
    rows = []
    for classes in parts.values():
        label_of = class_labels(nesting, set(classes.values()))
        # In `test/Plum`, only the folders above tell whose `healthy` this is.
        in_full = {place: path.parent.parts for path, place in classes.items() if label_of[place] not in known}
        placed = class_labels(nesting, in_full.values())
        label_of |= {place: placed[full] for place, full in in_full.items() if placed[full] in known}
        rows += [(path, (label_of[place],), "") for path, place in classes.items()]
    return Samples.of_files(rows, root)


def read_folders(path: Path) -> ConceptGraph:
    """The nesting of the folders that hold images: those of the training split, if there are splits."""
    files = walk(path)
    if listed := _from_tables(path, files, Columns.of("group=none")):
        return graph_from_paths([(label,) for label in listed.label_names])
    found = _places(only_images(files)).values()
    if folders := dict.fromkeys(place.names for place in found if place.split == "train" and place.names):
        return graph_from_paths(list(folders))
    raise HastcwError(f"{path} has no folders of images. Put each class's images in a folder named for the class.")


def named_as_in(nesting: Sequence[Sequence[str]], samples: Samples) -> Samples:
    """With each label spelt as the one class in `nesting` that it can be."""
    classes = set(zip(samples.labels, samples.splits, strict=True))
    written = [{(label,) for labels, split in classes if split == name for label in labels} for name in SPLITS]
    label_of = class_labels(nesting, *written)
    labels = tuple(label_set(label_of[label,] for label in given) for given in samples.labels)
    return replace(samples, labels=labels, nesting=[list(folder) for folder in nesting])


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
        called[caseless(folder[-1])].append(folder)

    others = [[tuple(folder) for folder in split] for split in other_splits]
    for split in others:
        split_ids, present = path_ids(split), set(split)
        for folder in present.difference(labels):
            namesakes = called[caseless(folder[-1])]
            same = [known for known in namesakes if known == folder] or [
                known for known in namesakes if known not in present and _same_branch(known, folder)
            ]
            if len(same) == 1:
                labels[folder] = ids[same[0]]
            else:
                labels[folder] = "/".join(folder) if namesakes else split_ids[folder]
    return {folder: labels[folder] for split in (folders, *others) for folder in split}


def _same_branch(a: NamePath, b: NamePath) -> bool:
    """Whether one path is the other with some levels left out."""
    shorter, longer = sorted([a, b], key=len)
    return set(map(caseless, shorter)) <= set(map(caseless, longer))


def _places(images: Folders) -> dict[NamePath, Place]:
    """With no split folders, the whole set is `train`. Folds that hold classes, or lie in them, are no classes."""
    found = places(images) or {folder: Place("train", folder) for folder in images}
    unfolded = {
        f: Place(split, tuple(n for n in names if not FOLD.fullmatch(n))) for f, (split, names) in found.items()
    }
    folds = {name for place in found.values() for name in place.names if FOLD.fullmatch(name)}
    return unfolded if len(folds) > 1 and len({place.names for place in unfolded.values()}) > 1 else found


def _folds_of(folder: NamePath, place: Place) -> list[str]:
    return [name for name in folder if FOLD.fullmatch(name) and name not in place.names]


def _check_layout(root: Path, images: Folders, found: dict[NamePath, Place]) -> None:
    """Every folder that is left out, or that looks like a split and is none, is named."""
    splits_of = defaultdict(set)
    for folder, place in found.items():
        for name in _folds_of(folder, place):
            splits_of[name].add(place.split)
    if len(splits_of) > 1 and (divided := [name for name, splits in splits_of.items() if len(splits) > 1]):
        raise HastcwError(f"{root} holds several ways to split one set: {listing(divided)}. Give one of them alone.")
    if all(folder == place.names for folder, place in found.items()):
        held_out = {folder[0]: 0 for folder in images if folder[1:] and folder[0].casefold() in SPLIT_CALLED}
        faults = [f"{name}/ holds class folders, so it looks like a split" for name in held_out]
        refuse(f"{root} has no train/ folder", faults, "Name the training folder train, or give that folder alone.")
    used = _with_those_above(found)
    if others := [folder for folder in _with_those_above(images) if folder not in used and folder[:-1] in used]:
        warn(f"{root} has split folders. These are in none, and are left out: {listing(map('/'.join, others))}")
    if loose := [path.relative_to(root) for f in images if f in used and f not in found for path in images[f]]:
        warn(f"{root} has split folders. These images are in none, and are left out: {listing(loose, 3)}")
    classes = _with_those_above(place.names for place in found.values() if place.split == "train")
    if alike := [names for names in classes if names and (split_named(names[-1]) or FOLD.fullmatch(names[-1]))]:
        tell = warn if any(names[:-1] in alike for names in classes) else say
        tell(f"{root}: these folders are named like splits, but are read as classes: {listing(map('/'.join, alike))}")


def _with_those_above(folders: Iterable[NamePath]) -> dict[NamePath, None]:
    return {folder[:depth]: None for folder in folders for depth in range(len(folder) + 1)}


def _check_for_empty_classes(root: Path, files: Folders, found: dict[NamePath, Place]) -> None:
    """A folder without images among the training classes is an empty one, unless it has a use, like `annotations/`."""
    training = {folder: place.names for folder, place in found.items() if place.split == "train" and place.names}
    if not training:
        fault = "its images are in no class folder" if found else "it holds no image"
        refuse(f"{root} is not an image set", [fault], "Put each class's images in a folder named for the class.")
    with_images, with_files = _with_those_above(only_images(files)), _with_those_above(f for f in files if files[f])
    among_classes = {
        folder[:-up]
        for folder, names in training.items()
        for up in range(1, len(names) + 1)
        if folder[-up] == names[-up]
    }
    bare = [folder for folder in files if folder not in with_images and folder[:-1] in among_classes]
    faults = [f"{'/'.join(folder)} holds no image" for folder in bare if folder not in with_files]
    refuse(f"{root} has empty classes", faults, "Add images, or remove the folder, or start its name with a dot.")
    if bare:
        warn(f"{root}: these folders hold files but no image, so they are not classes: {listing(map('/'.join, bare))}")


def _from_tables(root: Path, files: Folders, columns: Columns) -> Samples | None:
    """The samples that Hugging Face's metadata lists, or with `columns` any one table or one for each split."""
    every = [file for paths in files.values() for file in paths]
    tables = [file for file in every if file.suffix.lower() in (".csv", ".tsv", ".jsonl", ".xlsx")]
    metadata = [file for file in tables if file.stem.lower() == "metadata"]
    used = (metadata or tables) if columns.need_table else list(filter(gives_labels, metadata))
    one_for_each_split = used and all(split_named(file.stem) for file in used)
    if columns.need_table and len({file.name for file in used}) != 1 and not one_for_each_split:
        held = listing(file.relative_to(root) for file in used) or "none"
        raise HastcwError(f"--columns names the columns of one table, and {root} holds {held}. Give the table itself.")
    if not used and (parquet := [file for file in every if file.name.lower() == "metadata.parquet"]):
        raise HastcwError(f"{parquet[0]} cannot be read. Save it as metadata.csv, or rename it to go by the folders.")
    _warn_of_unread(root, [file for file in every if file not in used])
    if not used:
        return None

    listed, images = read_image_tables(used, root, columns), only_images(files)
    found = _places(images)
    place_of = {path: place for folder, place in found.items() for path in images[folder]}
    names = listing((file.relative_to(root) for file in used), 3)
    if not columns.need_table and _repeats_folders(listed, place_of):
        say(f"{root}: {names} says what the folders say, so the folders are read.")
        return None
    say(f"{root}: the labels come from {names}, not from the folders.")
    present = set(listed.files)
    if unlisted := [path.relative_to(root) for paths in images.values() for path in paths if path not in present]:
        warn(f"{root}: {len(unlisted):,} images are not in {names}, and are left out: {listing(unlisted, 3)}")
    return listed


def _repeats_folders(listed: Samples, place_of: dict[Path, Place]) -> bool:
    """Whether each label is its folder's name or number, and the table adds no splits or groups."""
    rows = zip(listed.files, listed.labels, listed.splits, strict=True)
    pairs = {(labels, split, place_of.get(path, Place("", ()))) for path, labels, split in rows}
    if any(listed.groups or ()):
        return False
    if any(len(labels) != 1 or split != place.split or not place.names for labels, split, place in pairs):
        return False
    names = {(labels[0], place.names[-1]) for labels, _, place in pairs}
    is_one_to_one = len(names) == len(dict(names)) == len({name for _, name in names})
    is_numbered = is_one_to_one and all(label.isdecimal() for label, _ in names)
    return is_numbered or all(fold(label) == fold(name) for label, name in names)


def _warn_of_unread(root: Path, files: Sequence[Path]) -> None:
    if pictures := [file.relative_to(root) for file in files if file.suffix.lower() in _UNREAD_PICTURES]:
        warn(f"{root}: these pictures are left out until they are converted to JPEG or PNG: {listing(pictures, 3)}")
    stems = {file.stem for file in files if file.suffix.lower() in IMAGE_SUFFIXES}

    def may_hold_labels(file: Path) -> bool:
        if file.suffix.lower() != ".txt":
            return file.suffix.lower() in _LABEL_FILES
        return bool(file.stem in stems or split_named(file.stem) or any(w in file.stem.lower() for w in _LABEL_WORDS))

    if unused := [file.relative_to(root) for file in files if may_hold_labels(file)]:
        names = listing(sorted(unused, key=lambda file: len(file.parts)), 5)
        say(f"{root}: these files may hold labels or splits, and are not used: {names}. Give one as CSV to use it.")
