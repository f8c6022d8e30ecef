import json
from hashlib import sha256

import numpy as np

from hastcw.data.reading import read_samples
from hastcw.data.samples import Samples
from tests.data.pictures import write_pictures


def rows(x, labels):
    count = len(labels)
    return Samples(np.float32(x), tuple(map(str, range(count))), labels, ("train",) * count, tuple("pqrs"), None, [])


def test_only_drops_the_samples_that_lose_every_label_and_keeps_those_that_had_none():
    kept = rows([[0], [1], [2], [3]], (("a", "b"), ("b",), (), ("a",))).only(["a"])
    assert (kept.ids, kept.labels, kept.groups) == (("0", "2", "3"), (("a",), (), ("a",)), ("p", "r", "s"))
    assert kept.inputs.tolist() == [[0], [2], [3]]


def test_the_contents_of_photos_are_what_stored_checkpoints_hashed(tmp_path):
    a, b, c = (sha256(p.read_bytes()).hexdigest() for p in write_pictures(tmp_path, {"train/x": 2, "test/x": 1}))
    assert json.dumps(read_samples(tmp_path).contents()) == json.dumps([[["x", "x"], [a, b]], [["x"], [c]]])


def test_the_contents_of_arrays_follow_their_numbers():
    labels = (("a",), ("b",), (), ("a", "b"))
    first, same, other = (json.dumps(rows([[0], [1], [2], [last]], labels).contents()) for last in (3, 3, 4))
    assert first == same != other
