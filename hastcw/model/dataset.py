"""Samples matched to a tree: what every way of fitting a model starts from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from hastcw.data.reading import copies
from hastcw.data.samples import REVIEWED, UNLABELLED, Samples
from hastcw.data.splitting import folds, with_copies_grouped
from hastcw.data.trees import Sources, all_labels, tree_for_classes
from hastcw.graph.relations import TOP
from hastcw.graph.tree import ConceptTree
from hastcw.labels import label_space
from hastcw.labels.space import LabelSpace
from hastcw.training.config import Config

Split = tuple[np.ndarray, np.ndarray]
"""The rows to learn from, and those that are held out."""


def enough_of(splits: Sequence[Split], samples: int) -> list[Split]:
    """The first few, which together hold out so many samples, if there are that many."""
    return list(splits[: int(np.searchsorted(np.cumsum([len(held_out) for _, held_out in splits]), samples)) + 1])


def takes_unseen(config: Config, options: Mapping[str, Any]) -> bool:
    """Whether classes without training samples were asked for. `options` are those of `load_tree`."""
    return config.classes == "all" or (config.is_solved and bool(options.get("keep")))


def matched_tree(samples: Samples, sources: Sources | None, config: Config, options: Mapping[str, Any]) -> ConceptTree:
    """The sources, or else the samples' own nesting, pruned to their labels. `options` are those of `load_tree`."""
    labels = dict.fromkeys([*samples.label_names, *(label for labels in samples.labels for label in labels)])
    unseen: Any = "leaves" if config.classes == "all" else "kept" if config.is_solved else None
    sources = samples.graph() if sources is None else sources
    tree = tree_for_classes(sources, labels or None, config.coarse_labels, unseen, **options)
    config.check(len(tree.axes))
    return tree


@dataclass(frozen=True, eq=False)
class Dataset:
    samples: Samples
    space: LabelSpace
    truth: list[list[str]]
    """Each sample's concept ids."""
    labels: np.ndarray
    """The position of each sample's class. It is TOP for an unlabelled one, and in the test split."""
    copies: list[tuple[int, int]]
    """The pairs of samples that are the same or nearly so."""

    @classmethod
    def of(cls, samples: Samples, tree: ConceptTree, pairs: list[tuple[int, int]] | None = None) -> Self:
        """The tree has a concept for every label. It gains the combinations of labels that are learned from."""
        ids = all_labels(tree)
        truth = [[ids[label] for label in labels] for labels in samples.labels]
        rows = [row for row, split in enumerate(samples.splits) if split not in ("test", UNLABELLED)]
        tree, labels = tree.with_combinations(truth[row] for row in rows), np.full(len(samples), TOP)
        labels[rows] = tree.positions(truth[row] for row in rows)
        return cls(samples, label_space(tree), truth, labels, copies(samples) if pairs is None else pairs)

    @property
    def tree(self) -> ConceptTree:
        return self.space.tree

    @cached_property
    def unseen(self) -> list[str]:
        """The ids of the classes that no sample outside the test split has."""
        seen = {id_ for ids, label in zip(self.truth, self.labels, strict=True) if label != TOP for id_ in ids}
        return [id_ for id_ in self.tree.classes if id_ not in seen]

    @cached_property
    def grouped(self) -> Samples:
        """With copies in one group, unless only one of them is a test sample."""
        tested = [split == "test" for split in self.samples.splits]
        return with_copies_grouped(self.samples, [(a, b) for a, b in self.copies if tested[a] == tested[b]])

    def rows(self, *splits: str) -> np.ndarray:
        return np.flatnonzero(np.isin(self._splits, splits))

    def folds(self, rows: np.ndarray, count: int, seed: int, *, or_fewer: bool = False) -> list[Split]:
        """Of these rows. Groups and copies stay in one fold."""
        samples = self.grouped.take(rows)
        if or_fewer and (count := min(count, len(set(samples.groups or rows)))) < 2:
            return []
        numbers = folds(samples, count, seed)
        return [(rows[numbers != number], rows[numbers == number]) for number in np.unique(numbers)]

    def judged(self, learned: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        """The held-out rows that a model of the learned ones can get right: their labels are classes that it saw."""
        labels, is_class = self.tree.membership.labels, np.zeros(len(self.tree), bool)
        is_class[self.space.classes] = True
        seen = is_class & (labels[self.labels[learned[self.labels[learned] != TOP]]].sum(0) > 0)
        held_out = self.representative(held_out)
        return held_out[labels[self.labels[held_out]] @ ~seen == 0]

    def representative(self, rows: np.ndarray) -> np.ndarray:
        """Those that have exact labels, and were not chosen for being hard."""
        return rows[(self.labels[rows] != TOP) & ~self.is_coarse[rows] & (self._splits[rows] != REVIEWED)]

    def apart_from(self, rows: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        """The rows less those held out, and less the reviewed ones that are copies of those or share their groups."""
        rows = np.setdiff1d(rows, held_out)
        if REVIEWED not in self._splits or not (groups := with_copies_grouped(self.samples, self.copies).groups):
            return rows
        numbers = np.unique(groups, return_inverse=True)[1]
        return rows[(self._splits[rows] != REVIEWED) | ~np.isin(numbers[rows], numbers[held_out])]

    @cached_property
    def is_coarse(self) -> np.ndarray:
        return np.isin(self.labels, self.space.positions(self.tree.coarse_labels.values()))

    @cached_property
    def _splits(self) -> np.ndarray:
        return np.array(self.samples.splits, str)
