from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hastcw.data.splitting import split_by_class


def labelled(counts, root="photos"):
    return {Path(root, label, f"{n}.jpg"): label for label, count in counts.items() for n in range(count)}


@pytest.mark.parametrize(
    ("count", "sizes"), [(1, [1, 0, 0]), (2, [1, 0, 1]), (3, [1, 1, 1]), (5, [3, 1, 1]), (100, [60, 20, 20])]
)
def test_a_class_is_split_60_20_20(count, sizes):
    splits = split_by_class(labelled({"a": count, "b": 7}), seed=0)
    assert [Counter(splits[split].values())["a"] for split in ("train", "val", "test")] == sizes


@given(st.dictionaries(st.sampled_from("abcdef"), st.integers(1, 30)), st.integers(0, 9))
def test_every_image_is_in_just_one_split_and_every_class_is_trained(counts, seed):
    splits = split_by_class(labelled(counts), seed)
    assert sorted(pair for split in splits.values() for pair in split.items()) == sorted(labelled(counts).items())
    assert set(splits["train"].values()) == set(counts)


def test_only_the_seed_changes_a_classs_split():
    def tested(labels, seed):
        return {path.name for path, label in split_by_class(labels, seed)["test"].items() if label == "b"}

    elsewhere = dict(reversed(labelled({"a": 9, "b": 30}, root="moved").items()))
    assert tested(labelled({"b": 30}), 0) == tested(elsewhere, 0) != tested(elsewhere, 1)
