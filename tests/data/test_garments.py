from collections import Counter

import hastcw
from hastcw.data import garments
from hastcw.data.decoding import open_image
from hastcw.data.reading import read_samples


def test_the_sample_is_a_balanced_image_set_whose_classes_are_the_trees_leaves(tmp_path):
    found = read_samples(garments.write_images(tmp_path))
    leaves = hastcw.load_tree(garments.TREE).classes
    for split, count in ("train", 350), ("val", 50), ("test", 100):
        assert Counter(label for (label,) in found.split(split).labels) == dict.fromkeys(leaves, count)
    assert open_image(found.inputs[0]).size == (28, 28)


def test_the_sample_is_small_and_keeps_its_credit():
    assert garments.SAMPLE.stat().st_size < 2_500_000
    assert "Zalando SE" in garments.SAMPLE.with_name("LICENSE").read_text()
