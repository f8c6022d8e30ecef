from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hastcw.data.samples import Samples
from hastcw.data.splitting import folds, with_splits
from hastcw.errors import HastcwError, HastcwWarning


def labelled(counts, root="photos"):
    rows = [(Path(root, label, f"{n}.jpg"), (label,), "train") for label, count in counts.items() for n in range(count)]
    return Samples.of_files(rows, None)


def split(samples, seed=0):
    return with_splits(samples, seed)


@pytest.mark.parametrize(
    ("count", "sizes"), [(1, [1, 0, 0]), (2, [1, 0, 1]), (3, [1, 1, 1]), (5, [3, 1, 1]), (100, [60, 20, 20])]
)
def test_a_class_is_split_60_20_20(count, sizes):
    splits = Counter(split(labelled({"a": count, "b": 7})).only(["a"]).splits)
    assert [splits[name] for name in ("train", "val", "test")] == sizes


@given(st.dictionaries(st.sampled_from("abcdef"), st.integers(1, 30), min_size=1), st.integers(0, 9))
def test_every_image_is_in_just_one_split_and_every_class_is_trained(counts, seed):
    found = split(labelled(counts), seed)
    assert sorted(found.ids) == sorted(labelled(counts).ids)
    assert [(path.parent.name,) for path in found.inputs] == list(found.labels)
    assert set(found.label_names) == set(counts)


def test_only_the_seed_changes_a_classs_split():
    def tested(samples, seed):
        return {path.name for path in split(samples, seed).split("test").only(["b"]).inputs}

    elsewhere = labelled({"a": 9, "b": 30}, root="moved").take(reversed(range(39)))
    assert tested(labelled({"b": 30}), 0) == tested(elsewhere, 0) != tested(elsewhere, 1)


def rows(labels, groups=None):
    count, labels = len(labels), tuple(tuple(sorted(own)) for own in labels)
    groups = groups and tuple(map(str, groups))
    return Samples(np.zeros((count, 1)), tuple(map(str, range(count))), labels, ("train",) * count, groups, None, [])


tagged = st.lists(st.tuples(st.sets(st.sampled_from("abcdefgh"), max_size=4), st.integers(0, 12)), min_size=1)


@given(tagged, st.booleans(), st.integers(0, 9))
def test_every_label_is_trained_and_no_group_is_parted(given, grouped, seed):
    labels, groups = zip(*given, strict=True)
    found = split(rows(labels, groups if grouped else None), seed)
    assert set(found.label_names) == set().union(*labels)
    assert not grouped or len(set(zip(found.groups, found.splits, strict=True))) == len(set(groups))


def test_each_label_is_split_60_20_20_where_nearly_every_combination_is_unique():
    ones = np.random.default_rng(0).random((1000, 40)) < np.linspace(0.02, 0.3, 40)
    found = split(rows([map(str, np.flatnonzero(row)) for row in ones]))
    for name, share in ("train", 0.6), ("test", 0.2):
        part = ones[list(map(int, found.split(name).ids))]
        assert part.sum(0) / ones.sum(0) == pytest.approx(share, abs=0.08)


def test_the_seed_chooses_the_groups_that_are_tested():
    samples = rows(["a"] * 40, [number // 2 for number in range(40)])
    first, second = (set(split(samples, seed).split("test").groups) for seed in (0, 1))
    assert len(first) == len(second) == 4
    assert first != second


def test_folds_share_each_class_evenly_and_keep_groups_whole():
    fold = folds(rows(["a"] * 30 + ["b"] * 10, [number // 2 for number in range(40)]), 5)
    assert (np.bincount(fold[:30]).tolist(), np.bincount(fold[30:]).tolist()) == ([6] * 5, [2] * 5)
    assert (fold[::2] == fold[1::2]).all()


def test_no_fold_is_empty():
    with pytest.warns(HastcwWarning, match="only 3 groups"):
        assert sorted(folds(rows("abc", "pqr"), 5)) == [0, 1, 2]
    with pytest.raises(HastcwError, match="2 groups"):
        folds(rows("abc", "ppp"), 5)
