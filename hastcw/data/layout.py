"""Which of a set's folders are splits or folds, and not classes. It goes by names alone, and opens no file."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from hastcw.data.samples import SPLIT_CALLED
from hastcw.formats.paths import NamePath

FOLD = re.compile(r"(.*[\W_])?(k?fold|cv|split)[\W_]*\d+", re.IGNORECASE)
_SPLIT_WORD = re.compile(
    rf"(?<![^\W\d_])({'|'.join(SPLIT_CALLED)})(?:sets?|data|dataset|images|imgs)?(?![^\W\d_])", re.IGNORECASE
)


class Place(NamedTuple):
    split: str
    names: NamePath
    """The class's folders, from the top down."""


def split_named(name: str) -> str | None:
    """The split that a folder's or a column's name speaks of.

    >>> [split_named(name) for name in ("leaf_train", "val2017", "TestSet", "train_val", "valley", "train_test_split")]
    ['train', 'val', 'test', 'train', None, None]
    """
    named = {SPLIT_CALLED[word.casefold()] for word in _SPLIT_WORD.findall(_spaced(name))}
    return "train" if named == {"train", "val"} else named.pop() if len(named) == 1 else None


def places(folders: Iterable[NamePath]) -> dict[NamePath, Place]:
    """The place of each folder of images that lies in a split. Empty if the set has no split folders."""
    folders = list(folders)
    below: dict[NamePath, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for folder in folders:
        for depth, name in enumerate(folder):
            below[folder[:depth]][name].update(folder[depth + 1 :])
    splits = {parent: _splits_among(children, is_top=not parent) for parent, children in below.items()}
    # Where the splits lie inside the classes, a class may lack one, and a whole set may have only `train`.
    usual = {name: place for found in splits.values() for name, place in found.items()}
    if not usual and folders[1:] and all("train" in map(str.casefold, folder) for folder in folders if folder):
        usual = {name: Place("train", ()) for folder in folders for name in folder if name.casefold() == "train"}
    for parent, children in below.items():
        if not splits[parent] and children.keys() <= usual.keys():
            splits[parent] = {name: usual[name] for name in children}

    found = {}
    for folder in folders:
        depth = next((depth for depth in range(len(folder)) if splits[folder[:depth]]), len(folder))
        if folder[depth:] and (place := splits[folder[:depth]].get(folder[depth])):
            end = depth + 1
            # Unzipping often gives `leaf_train/leaf_train/`.
            while folder[end + 1 :] and len(below[folder[:end]]) == 1 and split_named(folder[end]) == place.split:
                end += 1
            found[folder] = place.split, folder[:depth] + place.names, folder[end:]
    levels = zip(*(above for _, above, _ in found.values()), strict=False)
    wrapper = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return {folder: Place(split, above[wrapper:] + rest) for folder, (split, above, rest) in found.items()}


def _splits_among(children: dict[str, set[str]], *, is_top: bool) -> dict[str, Place]:
    """The splits among sister folders, each of which is given with the names of all the folders below it.

    `bullet_train` and `test_tube` are classes: a split has a sister that is named alike, or has the same classes.
    """
    order = list(SPLIT_CALLED)
    ranked = sorted(children, key=lambda name: order.index(name.casefold()) if _is_plain(name) else len(order))
    named = {name: split for name in ranked if (split := split_named(name))}
    training = [name for name, split in named.items() if split == "train"]

    def partners(train: str) -> list[str]:
        held_out = [name for name, split in named.items() if split != "train"]
        stem = _stem(train).casefold()
        alike = [name for name in held_out if _stem(name).casefold() == stem or (children[train] and _is_plain(name))]
        return alike + [name for name in held_out if children[name] & children[train]]

    paired = [name for name in training if partners(name)]
    stems = {_stem(name).casefold(): _stem(name) for name in training}
    if len(paired) > 1 and len(stems) > 1 and "" not in stems:  # cats_train, cats_test, dogs_train, dogs_test
        stem_of = {name: stems.get(_stem(name).casefold()) for name in named}
        return {name: Place(named[name], (stem,)) for name, stem in stem_of.items() if stem}
    if is_top and training and _is_plain(training[0]):
        # Beside `bus` and `car`, a `train` without class folders of its own is a class.
        all_are_splits = len(named) == len(children) == 1 + len(partners(training[0]))
        paired = training if children[training[0]] or all_are_splits else []
    if not paired:
        return {}
    first = {named[name]: name for name in reversed([paired[0], *partners(paired[0])])}
    return {name: Place(split, ()) for split, name in first.items()}


def _is_plain(name: str) -> bool:
    return name.casefold() in SPLIT_CALLED


def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)


def _stem(name: str) -> str:
    """What is left of the name without its word for a split."""
    return _SPLIT_WORD.sub("", _spaced(name)).strip(" _-.")
