"""Labels and groups as people type and export them: what is mended, and what is pointed out."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from hastcw.data.columns import NO_LABEL, Columns
from hastcw.data.samples import Samples, caseless, label_set, one_spelling, tidy
from hastcw.errors import HastcwError, listing, warn
from hastcw.terminal import say


def without_missing(samples: Samples, keep: Iterable[str]) -> Samples:
    """Without `NA` and its like, unless they are to be kept, and without the samples that had no other label."""
    labels = set().union(*samples.labels)
    if not (missing := sorted(NO_LABEL.intersection(labels).difference(keep))):
        return samples
    kept = samples.only(labels.difference(missing))
    remedy = f"If it is one, give --columns keep={missing[0]}."
    if not kept:
        raise HastcwError(f"{samples.source} has no label but {missing[0]!r}, which is no class. {remedy}")
    lost = f"{len(samples) - len(kept):,} {samples.noun}s that have no other label are left out"
    warn(f"{samples.source}: {listing(map(repr, missing))} means no label, and is no class. {lost}. {remedy}")
    return kept


def with_clean_labels(samples: Samples, keep: Iterable[str]) -> Samples:
    """For labels that were typed or exported: without `NA`, in one Unicode form, and with what is doubtful named."""
    samples = without_missing(samples, keep)
    spelt = one_spelling(label for own in samples.labels for label in own)
    samples = replace(samples, labels=tuple(label_set(map(spelt.__getitem__, own)) for own in samples.labels))
    source, labels = samples.source, set(spelt.values())
    if bare := samples.labels.count(()):
        say(f'{bare:,} of {len(samples):,} {samples.noun}s have no label. They are kept, as the class "none of these".')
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
    return sorted({repr(label) for label, own in ways if len(own) > 1 and known.issuperset(own)})


def with_whole_groups(samples: Samples, columns: Columns) -> Samples:
    """`Plant 1` and `plant 1` are one group, as are `7` and `7.0`. A sample with none is a group of its own."""
    missing = NO_LABEL.difference(columns.names.get("keep", ()))
    first: dict[str, str] = {}
    groups = [
        "" if group in missing else first.setdefault(caseless(tidy(group)).removesuffix(".0"), group)
        for group in samples.groups or ()
    ]
    if columns.ignores("group") or not any(groups):
        return replace(samples, groups=None)
    if alone := groups.count(""):
        say(f"{alone:,} of {len(samples):,} {samples.noun}s have no group, so each counts as a group of its own.")
    return replace(samples, groups=tuple(group or f"only {samples.ids[row]}" for row, group in enumerate(groups)))
