import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import hastcw
from hastcw import ConceptClassifier
from tests.tiny import ARRAYS, clusters, train
from tests.trees import orchard

SMALL = {"epochs": 30, "learning_rate": 0.01, "settings": {"hidden": 32, "dimensions": 16}}
LABELS = list(orchard().classes) * 12
X = clusters(orchard(), [[label] for label in LABELS])


def test_it_keeps_scikit_learns_contract():
    results = check_estimator(ConceptClassifier(**SMALL | {"epochs": 15}), on_fail=None, on_skip=None)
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
