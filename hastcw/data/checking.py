"""What `train` would see in a data set, and what is wrong with it, without a model."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from hastcw.data.cache import image_digests
from hastcw.data.columns import ColumnSpecs
from hastcw.data.label_map import Labels, read_label_map
from hastcw.data.reading import check_splits, copies, in_splits, read_unsplit, warn_of_copies, without_untrained
from hastcw.data.samples import SPLITS, UNLABELLED
from hastcw.data.trees import Sources, load_tree, tree_for_classes
from hastcw.errors import HastcwError
from hastcw.graph.matching import match_labels


@dataclass(frozen=True)
class Entry:
    path: str
    """A photo's absolute path. A row's id, or else its number."""
    labels: list[str]
    split: str
    group: str | None


@dataclass(frozen=True, repr=False)
class Findings:
    samples: list[Entry]
    """Those that can be used, in the splits that `train` would give them."""
    duplicates: list[tuple[str, str]]
    """Pairs of paths, first those that lie in two splits."""
    unreadable: list[str]
    """Each file that cannot be decoded, with the reason."""
    unmatched: list[str]
    """The labels that mean no single concept of the tree, or that training lacks."""
    problems: list[str]
    """Each reason for which `train` would stop, with its remedy."""

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        """For each label, its samples in each split. Those that are "none of these" are under `""`."""
        labelled = (entry for entry in self.samples if entry.split != UNLABELLED)
        counted = Counter((label, entry.split) for entry in labelled for label in entry.labels or [""])
        return {label: {split: counted[label, split] for split in SPLITS} for label, _ in sorted(counted)}

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"duplicates": [list(pair) for pair in self.duplicates]}

    def __repr__(self) -> str:
        return f"Findings({', '.join(f'{len(found):,} {name}' for name, found in vars(self).items())})"


def check(
    data: Any,
    tree: Sources | None = None,
    *,
    columns: ColumnSpecs | None = None,
    seed: int = 0,
    labels: Labels | None = None,
    skip_unmatched: bool = False,
    **tree_options: Any,
) -> Findings:
    """Read a data set as `train` would, and list all that is wrong with it. No backbone is loaded.

    Args:
        data: A folder of photos, a table of photos, an `.npz` file, or arrays as `train` takes them.
        tree: Sources as `load_tree` takes them, to match the labels against.
        columns: Which of a table's columns hold what, such as `["path=id", "label=kind"]`.
        seed: Divides a set that has no splits, as in `train`.
        labels, skip_unmatched, tree_options: As in `load_tree`.
    """
    if labels is not None and not isinstance(data, str | os.PathLike | tuple | Mapping):
        data, labels = (data, labels), None  # beside a bare array, these can only be its rows' labels
    found = read_unsplit(data, columns=columns)
    problems = []
    unmatched = sorted(set().union(*found.labels).difference(found.label_names))
    try:
        found = without_untrained(found, skip_unmatched)
    except HastcwError as fault:
        problems.append(str(fault))
    found = in_splits(found.only(found.label_names), seed)

    # With `parents` given, the edges that a whole ontology would lose are not worth a warning.
    keep, parents = tree_options.pop("keep", None), tree_options.pop("parents", None)
    whole = load_tree(found.graph() if tree is None else tree, parents=parents or "one", **tree_options)
    label_map = None if labels is None else read_label_map(labels)
    unmatched += [match.label for match in match_labels(whole, found.label_names, label_map) if len(match.found) != 1]
    try:
        pruned = tree_for_classes(whole, found.label_names, keep=keep, labels=label_map, skip_unmatched=skip_unmatched)
        found = found.only(pruned.labels)
    except HastcwError as fault:
        problems.append(str(fault))

    sound, unreadable = image_digests(found.files)
    kept = found.take(row for row, path in enumerate(found.files) if path in sound) if unreadable else found
    if unreadable:
        heading = f"{len(unreadable):,} of {len(found):,} images cannot be read:"
        problems.append(
            "\n  - ".join([heading, *unreadable]) + "\nMend or remove them, or train with --skip-unreadable."
        )
    try:
        check_splits(kept, found.label_names)
    except HastcwError as fault:
        problems.append(str(fault))

    pairs = sorted(copies(kept), key=lambda pair: kept.splits[pair[0]] == kept.splits[pair[1]])
    warn_of_copies(kept, pairs)
    columns_of = kept.ids, map(list, kept.labels), kept.splits, kept.groups or [None] * len(kept)
    entries = [Entry(*row) for row in zip(*columns_of, strict=True)]
    return Findings(entries, [(kept.ids[a], kept.ids[b]) for a, b in pairs], unreadable, unmatched, problems)
