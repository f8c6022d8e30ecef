"""What the default method is for, on data whose truth is known."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits, load_wine, make_circles
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hastcw
from hastcw import ConceptClassifier
from hastcw.data.trees import tree_for_classes
from hastcw.labels import label_space
from hastcw.model.prior.drift import Drift
from hastcw.model.prior.knowledge import Knowledge
from tests.tiny import clusters
from tests.trees import diseases, nested, orchard, random_graphs

FAMILIES = nested({f"f{family}": [f"c{family}.{kind}" for kind in range(6)] for family in range(8)})


def drawn(tree, count, seed=0, **options):
    labels = np.repeat(tree.classes, count)
    return clusters(tree, labels[:, None], seed=seed, **options), labels


def test_the_ontology_pays_with_few_labels_and_a_false_one_costs_nothing():
    (x, y), (new, truth) = (drawn(FAMILIES, count, seed=count, width=40, noise=2.5) for count in (2, 30))
    other = dict(zip(FAMILIES.classes, np.random.default_rng(0).permutation(FAMILIES.classes), strict=True))
    swap = np.vectorize(other.get)
    flat = ConceptClassifier().fit(x, y).score(new, truth)
    assert flat > make_pipeline(StandardScaler(), LogisticRegression()).fit(x, y).score(new, truth) - 0.01
    assert ConceptClassifier(FAMILIES).fit(x, y).score(new, truth) > flat + 0.015
    assert ConceptClassifier(FAMILIES).fit(x, swap(y)).score(new, swap(truth)) > flat - 0.01


@pytest.mark.parametrize("load", [load_wine, load_digits])
def test_it_is_level_with_logistic_regression_on_measurements(load):
    x, new, y, truth = train_test_split(*load(return_X_y=True), train_size=100, random_state=0)
    rival = make_pipeline(StandardScaler(), LogisticRegression()).fit(x, y)
    assert ConceptClassifier().fit(x, y).score(new, truth) > rival.score(new, truth) - 0.02


def test_it_finds_the_few_features_that_tell_among_much_noise():
    random, labels = np.random.default_rng(0), np.arange(800) % 6
    x = random.normal(np.pad(random.normal(0, 0.9, (6, 20)), ((0, 0), (0, 980)))[labels])
    assert LogisticRegression().fit(x[:200], labels[:200]).score(x[200:], labels[200:]) < 0.8
    assert ConceptClassifier().fit(x[:200], labels[:200]).score(x[200:], labels[200:]) > 0.9


def test_a_kernel_lift_is_taken_where_no_line_parts_the_classes():
    x, new, y, truth = train_test_split(*make_circles(600, noise=0.08, factor=0.5, random_state=0), random_state=0)
    assert ConceptClassifier().fit(x, y).score(new, truth) > 0.95


@given(random_graphs(min_size=2), st.data())
def test_the_evidence_adds_up_to_the_solved_weights_wherever_the_classes_sit(graph, data):
    labels = data.draw(st.lists(st.sampled_from(graph.ids), min_size=2, unique=True))
    space = label_space(tree_for_classes(graph, labels))
    known = Knowledge(space, None, np.zeros(len(labels), bool))
    weights = np.random.default_rng(0).normal(size=(len(labels), 3))
    logits = space.logits(known.evidence_weights(weights, Drift(known.ancestors, 1, 2)).T).T
    np.testing.assert_allclose(logits - logits[0], weights - weights[0], atol=1e-9)


def test_a_class_above_other_classes_is_told_from_them():
    labels = np.repeat(["Fruit", "Apple", "Fuji", "Melrose", "Bosc", "Snake Weed"], 10)
    x = np.random.default_rng(0).normal(5 * np.repeat(np.eye(6), 10, axis=0), 0.5)
    assert ConceptClassifier(orchard()).fit(x, labels).predict_proba(x).max(1).min() > 0.9


def test_probabilities_are_calibrated():
    (x, y), (new, truth) = drawn(orchard(), 60, noise=3), drawn(orchard(), 300, seed=1, noise=3)
    model = ConceptClassifier(orchard()).fit(x, y)
    probabilities = model.predict_proba(new)
    assert probabilities.max(1).mean() == pytest.approx(model.score(new, truth), abs=0.04)
    rival = make_pipeline(StandardScaler(), LogisticRegression(C=0.1)).fit(x, y)
    assert log_loss(truth, probabilities) < log_loss(truth, rival.predict_proba(new)) + 0.02


@pytest.mark.parametrize("tree", [orchard(), diseases()], ids=["one parent", "several"])
def test_latents_follow_the_tree_and_keep_a_class_together(tree):
    (x, y), (new, truth) = drawn(tree, 10), drawn(tree, 10, seed=1)
    model = ConceptClassifier(tree).fit(x, y)
    scores = hastcw.score(model.transform(new), truth, model.tree_, axes=model.tree_.axes)
    assert min(scores["cpcc"], scores["axis_auc"], scores["r_precision"]) > 0.9


@pytest.mark.parametrize("are_alike", [True, False], ids=["of the same classes", "of something else"])
def test_unlabelled_samples_are_learned_from_only_where_they_help(are_alike):
    random, kinds = np.random.default_rng(0), np.arange(3000) % 20
    x, labels = random.normal(random.normal(0, 0.45, (20, 100))[kinds]), kinds.astype(str)
    others = x[80:2000] if are_alike else random.normal(random.normal(0, 0.45, (20, 100))[kinds[80:2000]])
    alone = ConceptClassifier().fit(x[:80], labels[:80]).score(x[2000:], labels[2000:])
    both = ConceptClassifier().fit(np.vstack([x[:80], others]), [*labels[:80], *[""] * len(others)])
    assert both.score(x[2000:], labels[2000:]) >= alone + (0.05 if are_alike else 0)


@pytest.mark.parametrize("sets", [[[id_] for id_ in orchard().classes], [["Fuji"], ["Bosc", "Mango"], ["Bosc"], []]])
@pytest.mark.parametrize("width", [5, 80])
def test_the_torch_module_gives_what_numpy_does(sets, width):
    x = clusters(orchard(), sets * 10, width, noise=1.5)
    model = ConceptClassifier(orchard()).fit(x, sets * 10)
    np.testing.assert_allclose(model.model_(torch.tensor(x)).z, model.transform(x), atol=2e-3)
