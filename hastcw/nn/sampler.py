"""Batches that hold brothers and cousins, however many classes there are."""

import math
from collections.abc import Iterator

import numpy as np
from torch import Tensor
from torch.utils.data import Sampler

from hastcw.errors import HastcwError
from hastcw.graph.tree import ConceptTree, check_is_tree
from hastcw.nn.batches import check_positions


class TreeBatchSampler(Sampler[list[int]]):
    """A DataLoader's `batch_sampler` for labels given as tree positions. Each image comes exactly once an epoch.

    Only the order is chosen. Brothers' images are paired, cousins' pairs are joined into fours, and the fours are
    shuffled. So class frequencies are untouched, and a batch still draws on many branches. The order depends on the
    seed and the epoch alone. Each pass moves on to the next epoch, unless `set_epoch` says otherwise.

    A concept with several parents goes under one of them, drawn anew for each epoch, so that it meets all its brothers.
    A sample with several labels is paired with one of the same set.
    """

    _parents: np.ndarray | None = None
    """Those of each class, unless there is no choice."""

    def __init__(self, labels: Tensor, tree: ConceptTree, batch_size: int, *, seed: int = 0) -> None:
        check_is_tree(tree)
        if batch_size < 1:
            raise HastcwError(f"batch_size is {batch_size}, not 1 or more.")
        check_positions(labels, len(tree.membership))
        self.batch_size, self.seed, self.epoch = batch_size, seed, 0
        self._labels = labels.cpu().numpy()
        self._brotherhoods, self._clans = _families(tree.relations.parent, self._labels)
        if tree.relations.parents.shape[1] > 1:
            self._parents = tree.relations.parents

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return math.ceil(len(self._labels) / self.batch_size)

    def __iter__(self) -> Iterator[list[int]]:
        random = np.random.default_rng([self.seed, self.epoch])
        self.epoch += 1
        brotherhoods, clans = self._brotherhoods, self._clans
        if (parents := self._parents) is not None:
            drawn = random.integers(1 + (parents != parents[:, :1]).sum(1))  # a short row repeats its first entry
            brotherhoods, clans = _families(parents[np.arange(len(parents)), drawn], self._labels)
        images = np.arange(len(self._labels))
        pairs = _couple(images, self._labels, brotherhoods, random)
        fours = _couple(pairs, brotherhoods, clans, random)
        order = np.lexsort((pairs, random.permutation(len(images))[fours]))
        for start in range(0, len(order), self.batch_size):
            yield order[start : start + self.batch_size].tolist()


def _families(parent: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each label, a number that it shares with its brothers, and one that it shares with its cousins too."""
    grandparent = np.where(parent >= 0, parent[parent.clip(0)], parent - 1)
    return _first_alike(parent)[labels], _first_alike(grandparent)[labels]


def _first_alike(values: np.ndarray) -> np.ndarray:
    """For each entry, the index of the first with its value, which names their group."""
    _, first, group = np.unique(values, return_index=True, return_inverse=True)
    return first[group]


def _couple(units: np.ndarray, kinds: np.ndarray, families: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Join units two by two within a family, of different kinds where it can. All arrays have one entry an image.

    Each kind's units are spaced evenly along a line, from a random start, so neighbours on it tend to differ in kind.
    """
    _, first, unit_of_image = np.unique(units, return_index=True, return_inverse=True)
    kinds, families = kinds[first], families[first]
    sizes = np.bincount(kinds)
    places = (_ranks(kinds, random.random(len(kinds))) + random.random(len(sizes))[kinds]) / sizes[kinds]
    couples = families * len(kinds) + _ranks(families, places) // 2
    return np.unique(couples, return_inverse=True)[1][unit_of_image]


def _ranks(groups: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Each entry's rank by key within its group."""
    order = np.lexsort((keys, groups))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks
