import shutil

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hastcw
from hastcw import ConceptTree, HastcwError, HastcwWarning
from hastcw.data.trees import tree_for_classes
from hastcw.labels import label_space
from hastcw.labels.coarse import narrowed_labels
from tests.tiny import ARRAYS, HEAD, INSIDE, clusters, train
from tests.trees import as_networkx, orchard, random_graphs

CLASSES = ["Fuji", "Melrose", "Anjou", "Bosc", "Mango", "Snake Weed", "Parkinsonia"]


def mostly_coarse(each=20, exact=2):
    """Features, the true classes, and labels of which only the first few of each class are exact."""
    tree, truth = orchard(), CLASSES * each
    labels = [name if row < exact * len(CLASSES) else tree[name].parent for row, name in enumerate(truth)]
    return clusters(tree, zip(truth)), truth, labels


def test_coarse_labels_are_narrowed_to_the_classes_that_made_the_samples():
    x, truth, labels = mostly_coarse()
    tree = tree_for_classes(orchard(), labels, coarse=True)
    assert [tree.ids[at] for at in narrowed_labels(x, tree.positions(labels), label_space(tree))] == truth


@given(graph=random_graphs(min_size=3), data=st.data())
def test_whatever_the_features_a_label_is_narrowed_only_to_a_class_under_it(graph, data):
    labels = data.draw(st.lists(st.sampled_from(graph.ids), min_size=2, max_size=25))
    below = {label: nx.descendants(as_networkx(graph), label) & set(labels) for label in labels}
    tree = tree_for_classes(graph, labels, coarse=True)
    assert set(tree.coarse_labels) == {label for label in labels if below[label]}
    assert ConceptTree.from_json(tree.to_json()) == tree

    x = np.random.default_rng(0).integers(2, size=(len(labels), 3)).astype(np.float32)  # many rows are the same
    for label, at in zip(labels, narrowed_labels(x, tree.positions(labels), label_space(tree)), strict=True):
        assert not below[tree.ids[at]]
        assert tree.ids[at] in (below[label] or {label})


def test_two_coarse_labels_for_one_concept_make_no_classes():
    labels = {"apple?": "Apple", "some apple": "Apple", "fuji": "Fuji", "melrose": "Melrose", "bosc": "Bosc"}
    tree = tree_for_classes(orchard(), labels, coarse=True, labels=labels)
    assert set(tree.classes) == {"Fuji", "Melrose", "Bosc"}
    assert tree.coarse_labels == {"apple?": "Apple", "some apple": "Apple"}


def test_without_the_flag_a_coarse_label_is_a_class_and_the_flag_is_named(tmp_path, capsys):
    x, _, labels = mostly_coarse(8, 5)
    assert "Apple" in train((x, labels), tmp_path, ARRAYS, orchard(), epochs=1).tree.classes
    assert "--coarse-labels" in capsys.readouterr().err


def test_drawn_splits_put_every_coarse_sample_in_training(tmp_path):
    x, truth, labels = mostly_coarse(20, 5)
    run = train((x, labels), tmp_path, ARRAYS, orchard(), coarse_labels=True)
    assert run.record.sizes == {"train": 7 * 18, "val": 7, "test": 7}
    assert sorted(run.tree.classes) == sorted(CLASSES)
    assert [answer.predicted for answer in run.predict(clusters(orchard(), zip(truth), seed=1))] == truth
    with pytest.warns(HastcwWarning, match="coarse and cannot be scored"):
        assert len(run.embed((x, labels)).z) == 7 * 5


@pytest.mark.parametrize("mode", [HEAD, INSIDE], ids=["head", "inside"])
def test_photos_beside_class_folders_are_coarse_and_held_out_ones_stay_out(colour_images, tmp_path, mode):
    images = shutil.copytree(colour_images, tmp_path / "images")
    for photo in [*images.glob("train/Fruit/*/*/[2-9].png"), *images.glob("test/Fruit/*/*/0.png")]:
        photo.rename(photo.parent.with_name(f"{photo.parent.name}-{photo.name}"))
    run = train(images, tmp_path / "run", mode, coarse_labels=True)
    assert run.record.sizes == {"train": 72, "val": 18, "test": 26}
    assert set(run.tree.coarse_labels) == {"Apple", "Pear"}
    assert run.score()["top1"] > 0.8


def test_several_labels_are_refused(tmp_path):
    x, _, labels = mostly_coarse(10, 5)
    labels[:5] = ["Fuji|Bosc"] * 5
    with pytest.raises(HastcwError, match="need one label a sample"):
        train((x, labels), tmp_path, ARRAYS, orchard(), coarse_labels=True)


def test_the_estimator_answers_with_exact_classes_only():
    x, truth, labels = mostly_coarse()
    model = hastcw.ConceptClassifier(orchard(), settings=ARRAYS | {"coarse_labels": True}).fit(x, labels)
    assert model.classes_.tolist() == sorted(CLASSES)
    assert model.predict(x).tolist() == truth
