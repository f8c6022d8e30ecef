"""What to look at first: the mistakes that a model makes again and again, with the samples that show them."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.stats import beta

from hastcw.errors import plural
from hastcw.explain.study import Study

MOST = 5
SHOWN = 4
_SHARED = 2

Confusion = tuple[int | None, int | None]
"""The label that is missed, and the one that is given wrongly. With several labels, only one of them."""


@dataclass(frozen=True)
class Finding:
    title: str
    words: str
    rows: list[int]
    """All the samples with this mistake."""
    likeness: int | None
    """A sample that rightly has the label which was given, or else missed, to compare them with."""


def findings(study: Study) -> list[Finding]:
    """The surest habits first: by the lower 95% bound of a mistake's share of its label. No label leads two.

    The bound lets a rare class that is always missed come before a large one that sometimes is, and keeps the single
    mistake of a tiny class from coming first.
    """
    confusions, (_, totals) = _confusions(study), study.label_tally
    claims = study.tree.membership.labels[study.predicted].sum(0)
    sizes = {pair: int(claims[pair[1]] if pair[0] is None else totals[pair[0]]) for pair in confusions}
    wrong = np.array([len(rows) for rows in confusions.values()])
    bounds = dict(zip(confusions, beta.ppf(0.025, wrong, [*sizes.values()] - wrong + 1), strict=True))
    chosen: dict[int | None, Confusion] = {}
    for pair in sorted(confusions, key=lambda pair: -bounds[pair]):
        if study.several_labels or pair[::-1] not in chosen.values():
            chosen.setdefault(pair[1] if pair[0] is None else pair[0], pair)
    return [
        Finding(
            *_worded(study, pair, len(confusions[pair]), sizes[pair], len(confusions.get(pair[::-1], ()))),
            confusions[pair],
            _likeness(study, pair),
        )
        for pair in [*chosen.values()][:MOST]
    ]


def spread_out(rows: list[int]) -> list[int]:
    """A few at even steps, since neighbouring files are often shots of one object."""
    return [int(part[0]) for part in np.array_split(rows, min(SHOWN, len(rows)))]


def _confusions(study: Study) -> dict[Confusion, list[int]]:
    confusions: dict[Confusion, list[int]] = defaultdict(list)
    for row in np.flatnonzero(study.labels != study.predicted).tolist():
        true, given = (set(study.labels_of(classes[row])) for classes in (study.labels, study.predicted))
        if study.several_labels:
            for pair in [*((label, None) for label in true - given), *((None, label) for label in given - true)]:
                confusions[pair].append(row)
        else:
            confusions[true.pop(), given.pop()].append(row)
    return dict(confusions)


def _worded(study: Study, pair: Confusion, count: int, size: int, reverse: int) -> tuple[str, str]:
    (missed, given), names, noun = pair, study.names, study.noun
    if missed is None:
        assert given is not None
        return (
            f"{names[given]} is found where the labels lack it",
            f"In {count:,} of the {size:,} {noun}s where it is found. Check if their labels are incomplete.",
        )
    share = f"In {count:,} of its {plural(size, f'held-out {noun}')}"
    if given is None:
        return f"{names[missed]} is missed", f"{share}. If it is really there, train on more like these."
    shared = sorted(set(study.over([missed])) & set(study.over([given])))
    lowest = [names[one] for one in shared if study.tree.membership.is_under(np.array(shared), one).sum() == 1]
    kinship = " and ".join(lowest[-_SHARED:])
    if kinship and study.tree.relations.are_brothers(np.array(missed), np.array(given)):
        advice = f"Both fall under {kinship}. Train on more {noun}s that tell them apart, or merge them if none can."
    else:
        apart = f"Their lowest shared concept is {kinship}" if kinship else "They share no concept"
        advice = f"{apart}. Check these labels, then train on more {noun}s like these."
    if reverse:
        share += f", and the reverse in {reverse:,}"
    return f"{names[missed]} is taken for {names[given]}", f"{share}. {advice}"


def _likeness(study: Study, pair: Confusion) -> int | None:
    label = pair[0] if pair[1] is None else pair[1]
    rows = np.flatnonzero((study.labels == label) & (study.predicted == label))
    return int(rows[len(rows) // 2]) if len(rows) else None
