"""What is done to features before a head learns from them, so that it does not learn their noise.

From few samples a network fits thousands of noisy features more readily than a linear model does, and generalises
worse. So noise is scaled down, and where samples are very few, a linear model chooses the directions to learn from.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

_LEAST_WEIGHT = 0.05
"""A feature that tells nothing by itself may still tell something together with others."""
_RATIOS = np.concatenate([[0], np.geomspace(0.1, 1000, 25)])
"""Of a feature's signal to the noise in its class means."""
_ROUNDS = 100
_RIDGES = np.geomspace(1e-4, 10, 16)
"""As shares of a sample's squared length."""
_LEAST_DEVIATION = 0.01
"""As a share of the median feature's."""


def centre_and_scale(features: np.ndarray, labels: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """(width,) each, for (features − centre) / scale. `labels` (N, concepts) has a 1 for each label of each sample.

    A feature that hardly varies is not blown up, in case it does vary later. One that never varies gets no say.
    """
    centre, deviation = features.mean(0, dtype=float), features.std(0, dtype=float)
    varies = features.min(0) < features.max(0)
    scale = np.full(len(centre), np.finfo(np.float32).max, float)
    if varies.any():
        standard = (features[:, varies] - centre[varies]) / deviation[varies]
        floor = _LEAST_DEVIATION * np.median(deviation[varies])
        scale[varies] = np.maximum(deviation[varies], floor) / signal_weights(standard, labels)
    return centre, scale


def discriminants(features: np.ndarray, labels: csr_array, scale: np.ndarray) -> np.ndarray:
    """(labels, width) The coefficients, on the scaled features, of a ridge regression for each label.

    Whether the features' own sizes say anything of their worth is settled by the leave-one-out error, as is the ridge.
    """
    from sklearn.linear_model import RidgeCV

    centred, targets = features - features.mean(0, dtype=float), labels.toarray()
    deviation, scaled = centred.std(0), centred / scale

    def ridge(rows: np.ndarray) -> RidgeCV:
        return RidgeCV(_RIDGES * max(np.square(rows).sum(1).mean(), 1e-12)).fit(rows, targets)

    # Not `scaled`, whose weights have seen the labels that would be left out.
    keeps_sizes = ridge(centred).best_score_ > ridge(centred / np.where(deviation > 0, deviation, 1)).best_score_
    sizes = deviation if keeps_sizes else 1
    coefficients = np.atleast_2d(ridge(scaled * sizes).coef_) * sizes
    return coefficients / max((scaled @ coefficients.T).std(), 1e-12)


def signal_weights(standard: np.ndarray, labels: csr_array) -> np.ndarray:
    """The root of the share of signal in each feature's class means, relative to the best feature's.

    For a feature whose signal is r times its noise, N times its squared correlation with each of k labels averages
    (1 + r) χ²ₖ / k. The features together show how r is distributed, which EM fits, and each then gets its posterior
    mean of r / (1 + r). So features that are all alike keep equal weights, however much their statistics scatter.
    """
    counts = labels.sum(0)
    told = (counts > 0) & (counts < len(standard))
    if not told.any():
        return np.ones(standard.shape[1])
    variances = (counts * (1 - counts / len(standard)))[told, None]
    statistics = ((labels.T @ standard)[told] ** 2 / variances).mean(0)
    freedom = max(told.sum() - 1, 1)
    likelihoods = -freedom / 2 * (statistics[:, None] / (1 + _RATIOS) + np.log1p(_RATIOS))
    prior = np.ones(len(_RATIOS))
    for _ in range(_ROUNDS):
        posterior = softmax(likelihoods + np.log(prior + 1e-12), axis=1)
        prior = posterior.mean(0)
    signal = posterior @ (_RATIOS / (1 + _RATIOS)) + 1e-12
    return np.sqrt(signal / signal.max()).clip(_LEAST_WEIGHT)
