"""Divide samples into splits or folds, so that each has its share of every label and no group is parted."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

import networkx as nx
import numpy as np

from hastcw.data.samples import SPLITS, Samples
from hastcw.errors import HastcwError, listing, warn
from hastcw.terminal import say, silence

_HELD_OUT = 0.2
_SHARES = {"train": 3, "test": 1, "val": 1}
"""In the order in which they get a rare label."""


def with_splits(samples: Samples, seed: int) -> Samples:
    """With a test split, whichever splits were given, and in the order train, val, test."""
    splits, source = samples.splits, samples.source
    if drawn := set(splits) <= {"train"}:
        whole = ", with each group kept whole" if samples.groups else ""
        say(f"{source} has no val or test split, so each class is split 60/20/20 with seed {seed}{whole}.")
        if samples.groups or any(len(labels) != 1 for labels in samples.labels):
            names = list(_SHARES)
            splits = tuple(names[part] for part in _deal(samples, list(_SHARES.values()), seed, for_training=True))
        else:
            splits = _split_by_class(samples, seed)
    else:
        check_groups(samples)
    if "test" not in splits and "val" in splits:
        say(f"{source} has no test split, so val serves as the test split, and no epoch is chosen by it.")
        splits = tuple("test" if split == "val" else split for split in splits)
    order = sorted(range(len(samples)), key=lambda row: SPLITS.index(splits[row]))
    return replace(samples, splits=splits, drawn=drawn).take(order)


def with_copies_grouped(samples: Samples, pairs: Sequence[tuple[int, int]]) -> Samples:
    """With the groups of each pair of copies joined. A copy on the other side would vouch for its twin."""
    if not pairs:
        return samples
    groups = samples.groups or tuple(map(str, range(len(samples))))
    joined: nx.utils.UnionFind[str] = nx.utils.UnionFind()
    for one, other in pairs:
        joined.union(groups[one], groups[other])
    first = {joined[group]: group for group in reversed(groups)}  # whichever way the sets were joined
    return replace(samples, groups=tuple(first[joined[group]] for group in groups))


def with_copies_together(samples: Samples, pairs: Sequence[tuple[int, int]], seed: int) -> Samples:
    """Drawn splits, drawn again if they part any of these pairs of copies."""
    if not samples.drawn or all(samples.splits[one] == samples.splits[other] for one, other in pairs):
        return samples
    with silence():
        return with_splits(with_copies_grouped(samples.all_in("train"), pairs), seed)


def only_for_training(samples: Samples, labels: Collection[str], scored: Collection[str] = ("val", "test")) -> Samples:
    """With no sample in the `scored` splits of these labels, which cannot be scored.

    Where the splits were drawn they join the training split, unless that would part a group. The others are left out.
    """
    if not labels:
        return samples
    rows, keys = range(len(samples)), samples.groups or range(len(samples))
    held_out = {row for row in rows if samples.splits[row] in scored}
    unscored = {row for row in held_out if any(label in labels for label in samples.labels[row])}
    staying = {keys[row] for row in held_out - unscored}
    lost = {row for row in unscored if not samples.drawn or keys[row] in staying}
    if lost:
        say(f"Held-out {samples.noun}s with a coarse label cannot be scored, so {len(lost):,} are left out.")
    splits = tuple("train" if row in unscored else split for row, split in enumerate(samples.splits))
    return replace(samples, splits=splits).take(row for row in rows if row not in lost)


def folds(samples: Samples, k: int, seed: int = 0) -> np.ndarray:
    """Each sample's fold, from 0, whatever its split. With fewer than `k` groups, each is a fold."""
    most, kind = (len(set(samples.groups)), "groups") if samples.groups else (len(samples), "samples")
    if min(k, most) < 2:
        raise HastcwError(f"Cross-validation needs at least 2 folds and 2 {kind}, not {k} and {most}.")
    if most < k:
        warn(f"There are only {most} {kind}, so there are {most} folds, not {k}.")
    return np.array(_deal(samples, [1] * min(k, most), seed, for_training=False))


def _split_by_class(samples: Samples, seed: int) -> tuple[str, ...]:
    """Each class 60/20/20, whatever the other classes hold and wherever the set lies.

    A class's first sample goes to training, its second to the test and its third to validation.
    """
    classes = defaultdict(list)
    for row in _in_order(samples):
        classes[samples.labels[row][0]].append(row)
    split_of: dict[int, str] = {}
    for label, rows in classes.items():
        Random(f"{seed} {label}".encode(errors="surrogateescape")).shuffle(rows)
        val = round(_HELD_OUT * len(rows))
        test = max(val, min(1, len(rows) - 1))
        split_of |= zip(rows, ["test"] * test + ["val"] * val + ["train"] * (len(rows) - test - val), strict=True)
    return tuple(split_of[row] for row in range(len(samples)))


def _deal(samples: Samples, shares: Sequence[int], seed: int, *, for_training: bool) -> list[int]:
    """Each sample's part, by iterative stratification of whole groups.

    The rarest label is dealt first, each of its groups to the part that has the least of it for its share.
    `for_training`, the first part gets every label, and ties go to the earlier part instead of the emptier one.
    """
    members = defaultdict(list)
    for row in _in_order(samples):
        members[samples.groups[row] if samples.groups else row].append(row)
    groups = list(members.values())
    Random(seed).shuffle(groups)
    # Large groups go first, while there is room to make up for them. Among those of about one size, the seed decides.
    groups.sort(key=lambda rows: -len(rows).bit_length())
    counts = [Counter(label for row in rows for label in samples.labels[row] or [""]) for rows in groups]
    holders = defaultdict(list)
    for group, labels in enumerate(counts):
        for label in labels:
            holders[label].append(group)

    waiting = Counter({label: len(having) for label, having in holders.items()})
    held: list[Counter[str]] = [Counter() for _ in shares]
    sizes = [0] * len(shares)

    def best_part(group: int, label: str) -> int:
        if for_training and any(waiting[one] == 1 and not held[0][one] for one in counts[group]):
            return 0

        def fullness(part: int) -> tuple[bool, float, int]:
            has = held[part][label]
            load = (2 * has + counts[group][label]) / shares[part]
            return (False, load, has) if for_training else (sizes[part] > 0, load, sizes[part])

        return min(range(len(shares)), key=fullness)

    part_of: dict[int, int] = {}
    for label in sorted(holders, key=lambda label: len(holders[label])):
        for group in holders[label]:
            if groups[group][0] not in part_of:
                part = best_part(group, label)
                part_of |= dict.fromkeys(groups[group], part)
                held[part].update(counts[group])
                sizes[part] += len(groups[group])
                waiting.subtract(counts[group].keys())
    return [part_of[row] for row in range(len(samples))]


def _in_order(samples: Samples) -> list[int]:
    """By id, so that the order in which a table lists them does not count."""
    return sorted(range(len(samples)), key=lambda row: Path(samples.ids[row]).parts)


def check_groups(samples: Samples) -> None:
    """Refuse given splits that part a group."""
    spread = defaultdict(set)
    for group, split in zip(samples.groups or (), samples.splits, strict=False):
        if split in SPLITS:
            spread[group].add(split)
    if parted := [f"{group!r} ({', '.join(sorted(splits))})" for group, splits in spread.items() if len(splits) > 1]:
        raise HastcwError(
            f"{samples.source}: these groups lie in several splits, which flatters scores: {listing(parted, 5)}.\n"
            "Move each into one split. Or have the splits made anew with --columns split=none, or ignore the groups "
            "with --columns group=none."
        )
