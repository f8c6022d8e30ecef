import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from hastcw.model.prior.lbfgs import minimise


def test_it_finds_scikit_learns_logistic_regression():
    random = np.random.default_rng(0)
    x = random.normal(0, np.geomspace(0.1, 10, 8), (200, 8))
    y = random.random(200) < expit(x.sum(1) / 5)

    def objective(weights):
        logits = x @ weights
        return (np.logaddexp(0, logits) - y * logits).sum() + weights @ weights / 2, (expit(logits) - y) @ x + weights

    expected = LogisticRegression(fit_intercept=False, tol=1e-10, max_iter=1000).fit(x, y).coef_[0]
    np.testing.assert_allclose(minimise(objective, np.zeros(8), 1 / x.var(0), 1e-12), expected, atol=1e-4)
