"""Which samples teach, which calibrate, and which are only scored."""

import numpy as np
import pytest

import hastcw
from hastcw import ConceptClassifier, HastcwError, HastcwWarning
from tests.tiny import clusters
from tests.trees import orchard

LABELS = np.array(orchard().classes * 12)
X = clusters(orchard(), LABELS[:, None])
NOISE = np.random.default_rng(0).normal(size=(120, 100))


def test_with_no_splits_every_sample_is_scored_and_then_learned(tmp_path):
    labels = np.arange(120) % 4
    run = hastcw.train((NOISE, labels), out=tmp_path)
    assert run.latents.paths.tolist() == [str(row) for row in range(120)]
    assert run.score()["top1"] < 0.4
    assert run.training_data.learned.all()
    assert run.embed((NOISE, labels)).trained_on.all()


def test_the_validation_split_is_learned_from_and_the_test_split_never(tmp_path):
    split = np.repeat(["train", "val", "test"], 28)

    def weights(name, changed):
        x = X + (split == changed)[:, None] * NOISE[:84, :24]
        run = hastcw.train({"x": x, "labels": LABELS, "split": split}, orchard(), out=tmp_path / name)
        return run.fitted.head.slopes, run.record.files

    (slopes, files), (val_slopes, _), (_, test_files) = (weights(name, name) for name in ("none", "val", "test"))
    assert not np.allclose(slopes, val_slopes, rtol=0.1)
    assert {name for name in files if files[name] != test_files[name]} == {"latents.npz"}


@pytest.mark.parametrize("kind", ["copies", "groups"])
def test_what_belongs_together_stays_in_one_fold(kind):
    owners = np.arange(240) % 60
    x, labels = NOISE[owners], owners % 4  # which nothing but a twin can tell
    if kind == "groups":
        x = x + np.random.default_rng(1).normal(0, 0.3, x.shape)
    held_out = ConceptClassifier().fit(x, labels, owners if kind == "groups" else None).held_out_
    assert (held_out.predicted == held_out.labels).mean() < 0.45


def test_a_class_with_one_sample_is_learned():
    rows = np.flatnonzero((LABELS != "Mango") | (np.arange(len(LABELS)) < 7))
    model = ConceptClassifier(orchard()).fit(X[rows], LABELS[rows])
    assert model.score(X[LABELS == "Mango"], LABELS[LABELS == "Mango"]) > 0.9


def test_one_sample_of_every_class_gives_a_model_that_promises_nothing():
    with pytest.warns(HastcwWarning, match="not calibrated, and there is no guarantee"):
        model = ConceptClassifier(orchard()).fit(X[:7], LABELS[:7])
    assert model.score(X, LABELS) > 0.9
    with pytest.raises(HastcwError, match="calibrated on none"):
        model.answer(X, guarantee=0.8)


def test_a_validation_split_of_one_group_guarantees_nothing(tmp_path):
    split = np.repeat(["train", "val"], [14, 70])
    groups = np.where(split == "val", "one patient", np.arange(84).astype(str))
    run = hastcw.train({"x": X, "labels": LABELS, "split": split, "groups": groups}, orchard(), out=tmp_path)
    with pytest.raises(HastcwError, match="on 70, which are worth 1"):
        run.predict(X, guarantee=0.8)


def test_embedding_the_training_data_scores_only_what_is_new(tmp_path):
    model = ConceptClassifier(orchard()).fit(X[:42], LABELS[:42])
    assert model.embed((X, LABELS)).trained_on.tolist() == [True] * 42 + [False] * 42


def test_copies_count_as_one_sample():
    rows = np.random.default_rng(0).permutation(140) % 14
    model = ConceptClassifier(orchard()).fit(X[rows], LABELS[rows])
    assert len(set(model.held_out_.groups)) == 14
    with pytest.raises(HastcwError, match="on 140, which are worth 14"):
        model.answer(X, guarantee=0.9)


def test_the_scores_name_the_classes_that_they_leave_out(tmp_path):
    groups = np.where(LABELS == "Mango", "one tree", np.arange(84).astype(str))
    run = hastcw.train({"x": X, "labels": LABELS, "groups": groups}, orchard(), out=tmp_path)
    assert run.score().notes["classes"] == "1 class could not be held out, and the scores leave them out: Mango"


def test_a_few_samples_that_are_all_answered_rightly_do_not_make_every_answer_certain():
    assert ConceptClassifier().fit([[0], [1], [9], [10]], [0, 0, 1, 1]).fitted_.head.temperature > 0.7


def test_samples_of_one_class_teach_beside_the_concepts_words():
    words, x = np.eye(3, 4), np.random.default_rng(0).normal([0, 0.1, 0, 1], 0.02, (6, 4))
    tree = hastcw.ConceptTree(hastcw.Concept(name, name) for name in "abc")
    model = ConceptClassifier(tree, classes="all").fit(x, ["a"] * 6, concept_ids=[*"abc"], concept_x=words)
    assert model.predict([*x[:2], *words]).tolist() == [*"aaabc"]


def test_a_feature_that_was_constant_has_no_say():
    x = clusters(orchard(), LABELS[:, None], width=100) * (np.arange(100) > 0)
    model = ConceptClassifier(orchard()).fit(x, LABELS)
    assert model.fitted_.summary.solver["scaling"] == "unit"
    np.testing.assert_allclose(model.predict_proba(x + 1000 * (np.arange(100) == 0)), model.predict_proba(x))
