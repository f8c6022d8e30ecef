from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hastcw.data.samples import Samples
from hastcw.data.splitting import with_splits


def labelled(counts, root="photos"):
    rows = [(Path(root, label, f"{n}.jpg"), (label,), "train") for label, count in counts.items() for n in range(count)]
    return Samples.of_files(rows, None)


def split(samples, seed=0):
    return with_splits(samples, seed, "photos")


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
