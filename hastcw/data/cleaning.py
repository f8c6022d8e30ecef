"""Labels and groups as people type and export them: what is mended, and what is pointed out."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from hastcw.data.columns import NO_LABEL, Columns
from hastcw.data.samples import UNLABELLED, Samples, caseless, label_set, one_spelling, tidy
from hastcw.errors import listing, plural, warn
from hastcw.terminal import say


def known_labels(
    written: Sequence[tuple[str, ...]], blank: Sequence[bool], keep: Collection[str]
) -> tuple[tuple[tuple[str, ...], ...], np.ndarray]:
    """Each sample's labels without `NA` and its like, and a mask of the unlabelled samples.

    A sample is unlabelled if it has no label but those, or if it is `blank` and no sample has two labels.
    """
    missing = NO_LABEL.intersection(set().union(*written)).difference(keep)
    known = tuple(tuple(label for label in labels if label not in missing) for labels in written)
    unlabelled = np.array([bool(old) and not new for old, new in zip(written, known, strict=True)], dtype=bool)
    if missing:
        warn(
            f"{listing(map(repr, sorted(missing)))} means no label, and leaves {plural(unlabelled.sum(), 'sample')} "
            f"unlabelled. If it is a class, give --columns keep={min(missing)}."
        )
    if all(len(labels) < 2 for labels in known):
        unlabelled |= np.array(blank, dtype=bool)
    return known, unlabelled


def with_clean_labels(samples: Samples) -> Samples:
    """For labels that were typed or exported: in one Unicode form, and with what is doubtful named."""
    spelt = one_spelling(label for labels in samples.labels for label in labels)
    samples = replace(samples, labels=tuple(label_set(map(spelt.__getitem__, labels)) for labels in samples.labels))
    source, labels, total = samples.source, set(spelt.values()), plural(len(samples), samples.noun)
    if unlabelled := samples.splits.count(UNLABELLED):
        say(f"Unlabelled: {unlabelled:,} of {total}. They are no class, and are never scored.")
    if bare := samples.labels.count(()) - unlabelled:
        say(f'{bare:,} of {total} have no label. They are kept, as the class "none of these".')
    spellings = defaultdict(list)
    for label in sorted(labels):
        spellings[label.casefold()].append(label)
    if alike := [" and ".join(map(repr, group)) for group in spellings.values() if len(group) > 1]:
        warn(f"{source}: these labels differ only in letter case. Spell them alike if they are one: {listing(alike)}")
    if lists := _lists_among(labels):
        warn(f"{source}: each of these is one label: {listing(lists, 3)}. Join several by |, in a column `labels`.")
    return samples


def _lists_among(labels: Collection[str]) -> list[str]:
    """The labels that are other labels joined by something other than `|`, such as `scab rust` or `['a', 'b']`."""

    def parts(label: str, mark: str) -> list[str]:
        return [part.strip("[]'\" ") for part in re.split(mark, label)]

    known = {label.strip("[]'\" ") for label in labels}
    ways = ((label, parts(label, mark)) for label in labels for mark in ("[,;+]", " "))
    return sorted({repr(label) for label, names in ways if len(names) > 1 and known.issuperset(names)})


def with_whole_groups(samples: Samples, columns: Columns) -> Samples:
    """`Plant 1` and `plant 1` are one group, as are `7` and `7.0`. A sample with none is a group of its own."""
    missing = (NO_LABEL | {"None"}).difference(columns.keep)
    first: dict[str, str] = {}
    groups = [
        "" if group in missing else first.setdefault(caseless(tidy(group)).removesuffix(".0"), group)
        for group in samples.groups or ()
    ]
    if columns.ignores("group") or not any(groups):
        return replace(samples, groups=None)
    if alone := groups.count(""):
        say(f"{alone:,} of {plural(len(samples), samples.noun)} have no group, so each counts as a group of its own.")
    return replace(samples, groups=tuple(group or f"only {samples.ids[row]}" for row, group in enumerate(groups)))
