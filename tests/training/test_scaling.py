import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression

from hastcw import ConceptClassifier
from hastcw.training.scaling import centre_and_scale

SMALL = {"epochs": 60, "learning_rate": 0.01, "settings": {"hidden": 64, "dimensions": 16}}


def blobs(count, width, telling, apart):
    """Six classes that differ in the first `telling` features alone."""
    random, labels = np.random.default_rng(0), np.arange(count) % 6
    centres = np.pad(random.normal(0, apart, (6, telling)), ((0, 0), (0, width - telling)))
    return random.normal(centres[labels]).astype(np.float32), labels


def test_noise_is_scaled_down_whatever_its_units_and_signal_is_not():
    x, labels = blobs(600, 200, 20, 1.5)
    x *= np.random.default_rng(1).uniform(0.5, 50, 200)
    centre, scale = centre_and_scale(x, csr_array(np.eye(6)[labels]))
    spread = ((x - centre) / scale).std(0)
    assert spread[:20] == pytest.approx(1, abs=0.05)
    assert np.median(spread[20:]) < 0.25


def test_features_that_are_all_alike_keep_about_equal_weights():
    x, labels = blobs(600, 200, 200, 0.3)
    spread = (x / centre_and_scale(x, csr_array(np.eye(6)[labels]))[1]).std(0)
    assert spread.min() > 0.9


@pytest.mark.parametrize("discriminants", [True, False])
def test_a_column_that_was_constant_in_training_has_no_say(discriminants):
    x, labels = blobs(60, 12, 12, 2)
    x[:, 0] = 0.1
    model = ConceptClassifier(epochs=5, settings=SMALL["settings"] | {"discriminants": discriminants}).fit(x, labels)
    before, x[:, 0] = model.predict_proba(x), 1e6
    np.testing.assert_allclose(model.predict_proba(x), before, atol=1e-9)


@pytest.mark.parametrize("nuisances", [0, 10])
def test_few_samples_of_many_features_are_learnt_as_well_as_by_logistic_regression(nuisances):
    x, labels = blobs(900, 600, 40, 0.6)
    random = np.random.default_rng(1)
    x += random.normal(size=(900, nuisances)) @ random.normal(0, 0.5, (nuisances, 600))
    ours, peer = (
        model.fit(x[:180], labels[:180]).score(x[180:], labels[180:])
        for model in (ConceptClassifier(**SMALL), LogisticRegression())
    )
    assert 0.5 < peer < ours + 0.03
