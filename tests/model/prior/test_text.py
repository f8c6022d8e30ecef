"""The concepts' words in the prior, with an encoder of the user's own whose truth is known."""

import numpy as np
import pytest

import hastcw
from hastcw import ConceptClassifier, HastcwError
from tests.trees import nested

TREE = nested({f"f{family}": [f"c{family}.{kind}" for kind in range(5)] for family in range(8)})
CLASSES = np.array(TREE.classes)
RANDOM = np.random.default_rng(0)
CENTRES = np.repeat(RANDOM.normal(0, 0.5, (8, 80)), 5, axis=0) + RANDOM.normal(size=(40, 80))
WORDS = {"concept_ids": CLASSES, "concept_x": RANDOM.normal(CENTRES, 1.5)}


def drawn(count, classes=slice(None)):
    numbers = np.repeat(np.arange(40)[classes], count)
    return np.random.default_rng(count).normal(CENTRES[numbers], 2.2), CLASSES[numbers]


NEW, TRUTH = drawn(25)


def nearest_text():
    vectors = WORDS["concept_x"] / np.linalg.norm(WORDS["concept_x"], axis=1, keepdims=True)
    return CLASSES[(NEW @ vectors.T).argmax(1)]


@pytest.mark.filterwarnings("ignore::hastcw.HastcwWarning")
def test_no_label_gives_the_nearest_text_and_one_a_class_beats_both_sources(tmp_path):
    data = {"x": NEW, "labels": TRUTH, "split": ["test"] * len(NEW)} | WORDS
    run = hastcw.train(data, TREE, out=tmp_path, classes="all")
    assert run.latents.predicted.tolist() == nearest_text().tolist()
    with pytest.raises(HastcwError, match="calibrated on none"):
        run.predict(NEW, guarantee=0.8)
    both, alone = (ConceptClassifier(TREE).fit(*drawn(1), **words).score(NEW, TRUTH) for words in (WORDS, {}))
    assert both > max(alone, run.score()["top1"]) + 0.05


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.filterwarnings("ignore::hastcw.HastcwWarning")
def test_text_that_says_nothing_does_no_harm(count):
    noise = WORDS | {"concept_x": np.random.default_rng(99).normal(size=(40, 80))}
    misled, alone = (ConceptClassifier(TREE).fit(*drawn(count), **words).score(NEW, TRUTH) for words in (noise, {}))
    assert misled > alone - 0.01


def test_classes_with_no_samples_compete_fairly_and_are_named(tmp_path):
    is_seen = np.arange(40) % 5 != 0
    x, labels = drawn(15, is_seen)
    split = ["train"] * len(x) + ["test"] * len(NEW)
    data = {"x": np.vstack([x, NEW]), "labels": [*labels, *TRUTH], "split": split} | WORDS
    run = hastcw.train(data, TREE, out=tmp_path, classes="all")
    scores, unseen = run.score(), np.isin(TRUTH, CLASSES[~is_seen])
    assert scores["top1_unseen"] == (run.latents.predicted == TRUTH)[unseen].mean() > (nearest_text() == TRUTH).mean()
    assert scores["top1_seen"] > 0.7
    assert scores.notes["classes"].startswith("8 classes had no training samples: c0.0, c1.0")
    assert all(one.unseen == (one.predicted in CLASSES[~is_seen]) for one in run.predict(NEW))


def test_keep_makes_a_class_of_a_leaf_and_not_of_a_concept_above_classes(tmp_path):
    x, labels = drawn(5, slice(1, 8))
    run = hastcw.train({"x": x, "labels": labels} | WORDS, TREE, out=tmp_path, keep=["c7.0", "f0"])
    assert (run.record.unseen, len(run.tree.classes)) == (["c7.0"], 8)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ({"concept_ids": CLASSES}, "go together"),
        ({"concept_ids": CLASSES, "concept_x": CENTRES[:, :5]}, "of the 80 features"),
        ({"concept_ids": ["other"], "concept_x": CENTRES[:1]}, "None of the `concept_ids`"),
    ],
)
def test_concept_vectors_that_do_not_fit_are_refused(words, cause):
    with pytest.raises(HastcwError, match=cause):
        ConceptClassifier(TREE).fit(*drawn(2), **words)
