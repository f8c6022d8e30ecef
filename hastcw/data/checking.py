"""What `train` would see in a data set, and what is wrong with it, without a model."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from hastcw.data.cache import image_digests
from hastcw.data.columns import ColumnSpecs
from hastcw.data.label_map import Labels, read_label_map
from hastcw.data.reading import (
    check_splits,
    copies,
    in_splits,
    read_unsplit,
    readable,
    warn_of_copies,
    without_untrained,
)
from hastcw.data.samples import SPLITS, UNLABELLED
from hastcw.data.splitting import with_copies_grouped
from hastcw.data.trees import Sources, load_tree, tree_for_classes
from hastcw.errors import HastcwError
from hastcw.graph.matching import match_labels
from hastcw.terminal import say, silence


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
    """Those that can be used, in the splits that were given, or else in those that a trained method would draw."""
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
    classes: Literal["labelled", "all"] = "labelled",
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
        classes: As in `train`.
        seed: Divides a set that has no splits, as in `train` with a trained method.
        labels, skip_unmatched, tree_options: As in `load_tree`.
    """
    if labels is not None and not isinstance(data, str | os.PathLike | tuple | Mapping):
        data, labels = (data, labels), None  # beside a bare array, these can only be its rows' labels
    keep = tree_options.pop("keep", None)
    takes_unseen = classes == "all" or bool(keep)
    found = read_unsplit(data, columns=columns, needs_labels=not takes_unseen)
    problems = []

    @contextmanager
    def noting_problems() -> Iterator[None]:
        try:
            yield
        except HastcwError as fault:
            problems.append(str(fault))

    strays = sorted(set().union(*found.labels).difference(found.label_names))
    names, unmatched = ([*found.label_names, *strays], []) if takes_unseen else ([*found.label_names], strays)
    with noting_problems():
        found = found if takes_unseen else without_untrained(found, skip_unmatched)
    with nullcontext() if found.is_divided else silence():
        found = in_splits(found.only(names), seed)
    if found.drawn:
        say(
            f"{found.source} has no splits, so the default method cross-validates and then learns from all of it. "
            "The splits shown are those that a trained method would draw."
        )

    whole = load_tree(found.graph() if tree is None else tree, **tree_options)
    label_map = None if labels is None else read_label_map(labels)
    unmatched += [match.label for match in match_labels(whole, names, label_map) if len(match.found) != 1]
    with noting_problems():
        options: dict[str, Any] = {"keep": keep, "labels": label_map, "skip_unmatched": skip_unmatched}
        pruned = tree_for_classes(whole, names or None, unseen="leaves" if classes == "all" else "kept", **options)
        found = found.only(pruned.labels)

    sound, unreadable = image_digests(found.files)
    kept = found
    if unreadable:
        kept = found.take(row for row, path in enumerate(found.files) if path in sound)
        with noting_problems():
            readable(found)
    with noting_problems():
        check_splits(kept, found.label_names, tested=not found.drawn)

    pairs = copies(kept)
    if found.drawn and any(kept.splits[a] != kept.splits[b] for a, b in pairs):
        with silence():
            redrawn = in_splits(with_copies_grouped(kept.all_in("train"), pairs), seed)
        kept = replace(redrawn, groups=kept.groups and redrawn.groups)
        pairs = copies(kept)
    pairs.sort(key=lambda pair: kept.splits[pair[0]] == kept.splits[pair[1]])
    warn_of_copies(kept, pairs)
    columns_of = kept.ids, map(list, kept.labels), kept.splits, kept.groups or [None] * len(kept)
    entries = [Entry(*row) for row in zip(*columns_of, strict=True)]
    return Findings(entries, [(kept.ids[a], kept.ids[b]) for a, b in pairs], unreadable, unmatched, problems)
