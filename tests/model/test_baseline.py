import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from hastcw.labels import label_space
from hastcw.model.baseline import Regression
from tests.tiny import clusters
from tests.trees import orchard

TREE = orchard()
LABELS = np.array(TREE.classes * 20)
X = clusters(TREE, LABELS[:, None], noise=2).astype(float)


def test_its_latents_are_scikit_learns_probabilities_summed_up_the_tree():
    z = Regression("standard", 24).predict(X, TREE.positions(LABELS), label_space(TREE), X).z
    peer = LogisticRegression().fit(scale(X), LABELS)
    apples = peer.predict_proba(scale(X))[:, np.isin(peer.classes_, ["Fuji", "Melrose"])].sum(1)
    np.testing.assert_allclose(z[:, TREE.axes.index("Apple")], apples, atol=0.01)


def test_it_standardises_where_units_differ():
    measured = X * np.r_[1e4, np.ones(23)]
    assert (
        Regression.tuned(measured, TREE.positions(LABELS), label_space(TREE), np.zeros(len(LABELS), bool)).scaling
        == "standard"
    )


def test_a_validation_split_chooses_its_settings():
    """Rows of length 1 cannot bear one large, noisy feature. On blank validation rows all settings tie."""
    validation = np.arange(len(LABELS)) >= 70
    x = np.column_stack([X, np.random.default_rng(0).normal(0, 1e4, len(X))])
    positions, space = TREE.positions(LABELS), label_space(TREE)
    assert Regression.tuned(x, positions, space, validation).scaling == "standard"
    assert Regression.tuned(np.where(validation[:, None], 0, x), positions, space, validation) == Regression()
