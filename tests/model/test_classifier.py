import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import hastcw
from hastcw import ConceptClassifier, HastcwError
from hastcw.data.arrays import read_arrays
from tests.tiny import ARRAYS, clusters, train
from tests.trees import orchard

SMALL = {"epochs": 30, "learning_rate": 0.01, "settings": {"hidden": 32, "dimensions": 16}}
LABELS = list(orchard().classes) * 12
X = clusters(orchard(), [[label] for label in LABELS])


@pytest.mark.parametrize("settings", [{}, SMALL | {"epochs": 15}], ids=["prior", "tree"])
def test_it_keeps_scikit_learns_contract(settings):
    results = check_estimator(ConceptClassifier(**settings), on_fail=None, on_skip=None)
    assert len(results) > 40
    assert [(result["check_name"], result["exception"]) for result in results if result["status"] == "failed"] == []


def test_it_is_the_model_that_train_makes(tmp_path):
    data = {"x": np.vstack([X, X]), "labels": LABELS * 2, "split": ["train"] * len(X) + ["test"] * len(X)}
    run = train(data, tmp_path, ARRAYS, orchard())
    model = ConceptClassifier(orchard(), settings=ARRAYS, device="cpu").fit(X, LABELS)
    np.testing.assert_allclose(model.transform(X), run.latents.z, atol=1e-3)
    assert list(model.get_feature_names_out()[:12]) == [*run.latents.axes, "unnamed0"]


def test_it_works_in_a_pipeline_and_a_search_and_says_nothing(tmp_path, capfd):
    hastcw.save_tree(orchard(), tmp_path / "orchard.yaml")
    pipeline = make_pipeline(StandardScaler(), ConceptClassifier(tmp_path / "orchard.yaml", **SMALL))
    assert cross_val_score(pipeline, X, LABELS, cv=2).min() > 0.9
    search = GridSearchCV(pipeline, {"conceptclassifier__epochs": [1, 30]}, cv=2, scoring="neg_log_loss").fit(X, LABELS)
    assert search.best_params_ == {"conceptclassifier__epochs": 30}
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("written", [list, "|".join], ids=["lists", "joined"])
def test_several_labels(written):
    sets = [["Fuji"], ["Bosc"], ["Mango"], ["Mango", "Bosc"], []] * 20
    x, y = clusters(orchard(), sets), [written(own) for own in sets]
    model = ConceptClassifier(orchard(), **SMALL | {"epochs": 60}).fit(x, y)
    assert list(model.predict(x[:5])) == ["Fuji", "Bosc", "Mango", "Bosc|Mango", ""]
    assert list(model.classes_) == ["Bosc", "Fuji", "Mango"]
    assert (model.predict_proba(x[3:4]) > 0.5).tolist() == [[True, False, True]]
    assert model.score(x, y) > 0.9


def test_a_setting_that_is_given_twice_is_refused():
    with pytest.raises(HastcwError, match="epochs is 3 and 50"):
        ConceptClassifier(epochs=3, settings={"epochs": 50}).fit(X, LABELS)


def test_a_saved_model_is_a_run_that_answers_alike_without_torch(tmp_path):
    model = ConceptClassifier(orchard()).fit(X, LABELS)
    model.save(tmp_path)
    np.testing.assert_array_equal(hastcw.load(tmp_path).classifier.predict_proba(X), model.predict_proba(X))
    code = "import hastcw, sys; hastcw.load(sys.argv[1]).predict([[1.0] * 24]); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True) == "False\n"


def test_columns_are_matched_by_name(tmp_path):
    frame = pd.DataFrame(X).add_prefix("gene ")
    run, backwards = hastcw.train((frame, LABELS), orchard(), out=tmp_path), frame.iloc[:, ::-1]
    assert [answer.predicted for answer in run.predict(backwards)] == LABELS
    assert list(run.classifier.predict(backwards)) == LABELS
    as_they_are = hastcw.train((frame, LABELS), orchard(), out=tmp_path, overwrite=True, prepare=False)
    with pytest.raises(HastcwError, match=r"lacks columns .* gene 0"):
        as_they_are.predict(frame.rename(columns={"gene 0": "another"}))


@pytest.mark.parametrize("factor", [1000, 0.001, np.r_[1000, np.ones(23)]], ids=["larger", "smaller", "one unit"])
def test_inputs_on_another_scale_are_unfamiliar(factor):
    model = ConceptClassifier(orchard()).fit(X, LABELS)
    assert np.mean([answer.unfamiliar for answer in model.answer(X)]) < 0.1
    assert np.mean([answer.unfamiliar for answer in model.answer(X * factor)]) > 0.9


def test_labels_that_are_numbers_stay_so_beside_classes_with_no_samples():
    tree = hastcw.ConceptTree(hastcw.Concept(name, name) for name in ("1", "2", "10"))
    model = ConceptClassifier(tree, classes="all").fit(np.arange(8.0)[:, None], [1] * 4 + [2] * 4)
    assert model.classes_.tolist() == [1, 2, 10]


def test_a_runs_classifier_can_be_fitted_again_with_other_parameters(tmp_path):
    model = clone(hastcw.train((X, LABELS), orchard(), out=tmp_path).classifier).set_params(random_state=3)
    assert model.fit(X, LABELS).fitted_.summary.config.seed == 3


@pytest.mark.parametrize("columns", [range(24), range(400, 640, 10)], ids=["default", "wavelengths"])
def test_columns_that_are_named_by_numbers_are_matched_too(columns):
    frame = pd.DataFrame(X, columns=columns)
    assert list(ConceptClassifier(orchard()).fit(frame, LABELS).predict(frame.iloc[:, ::-1])) == LABELS


def test_a_frame_of_the_concepts_vectors_is_matched_by_its_names():
    x = pd.DataFrame(np.eye(2), columns=["p", "q"])
    vectors = pd.DataFrame([[2, 0], [0, 3]], index=["b", "a"], columns=["q", "p"])
    found = read_arrays({"x": x, "labels": ["a", "b"], "concept_ids": ["a", "b"], "concept_x": vectors})
    assert {id_: vector.tolist() for id_, vector in found.concept_features.items()} == {"a": [3, 0], "b": [0, 2]}
