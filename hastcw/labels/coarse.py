"""Coarse labels, which mean "one of the classes under this concept".

Each such sample is given the likeliest of those classes before training, so every method and mode can learn from it.
"""

import numpy as np
from scipy.sparse import csr_array

from hastcw.errors import HastcwError, listing
from hastcw.labels.space import LabelSpace

_DIRECTIONS = 512
_SHRINKAGE = 4
"""Of the whitening before neighbours are found, in mean variances. It keeps a few strong directions from ruling."""
_NEIGHBOURS = 10
_REACH, _ROUNDS = 0.9, 40
"""How much of a label passes on at each step, and how many steps it takes."""


def narrowed_labels(features: np.ndarray, labels: np.ndarray, space: LabelSpace) -> np.ndarray:
    """The samples' positions, with each coarse one replaced by that of a class under it.

    The exact labels spread through the graph of nearest neighbours (Zhou et al., 2004), but never onto a sample whose
    own label rules them out. A linear discriminant of the result then decides, which also reaches the stragglers.
    """
    from sklearn.decomposition import PCA

    tree, classes = space.tree, space.classes
    if space.multi_label:
        raise HastcwError(
            f"Coarse labels, such as {listing(tree.coarse_labels, 3)}, need one label a sample, and these samples have "
            "several or none. Leave out --coarse-labels, or the samples with a coarse label."
        )
    allowed = space.lines[classes].T.tocsr()[labels].astype(bool).toarray()
    is_exact = np.isin(labels, classes)
    points = PCA(min(_DIRECTIONS, *features.shape), random_state=0).fit_transform(features)
    known = (labels[:, None] == classes) | (allowed & (allowed.sum(1, keepdims=True) == 1))
    allowed[is_exact] = known[is_exact]
    scores = _discriminant(points, _spread(_neighbours(points), known, allowed))
    return classes[np.where(allowed, scores, -np.inf).argmax(1)]


def _neighbours(points: np.ndarray) -> csr_array:
    """(N, N) D^(-1/2) W D^(-1/2), where W holds the cubed cosines of near neighbours."""
    from scipy.sparse.csgraph import laplacian
    from sklearn.neighbors import kneighbors_graph
    from sklearn.preprocessing import normalize

    variances = points.var(0)
    directions = normalize(points / np.sqrt(variances + _SHRINKAGE * variances.mean() + 1e-12))
    graph = csr_array(kneighbors_graph(directions, min(_NEIGHBOURS, len(points) - 1), mode="distance"))
    graph.data = (1 - graph.data**2 / 2).clip(0) ** 3
    weights = csr_array(-laplacian(graph, normed=True, symmetrized=True), dtype=np.float32)
    return weights.maximum(0)  # all but the diagonal


def _spread(neighbours: csr_array, known: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """(N, classes) Each sample's share in each class. A sample that no label reaches has none."""
    from sklearn.preprocessing import normalize

    mass = known.astype(np.float32)
    for _ in range(_ROUNDS):
        mass = (_REACH * (neighbours @ mass) + known) * allowed
    return normalize(normalize(mass, "l1", axis=0), "l1")  # or a class with many exact labels would flood the others


def _discriminant(points: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(N, classes) Log-likelihoods, up to a constant, under Gaussians with one shrunk covariance."""
    counts = shares.sum(0) + 1e-12
    means = shares.T @ points / counts[:, None]
    within = ((points.T * shares.sum(1)) @ points - (means.T * counts) @ means) / counts.sum()
    ridge = max(np.trace(within) / len(within), 1e-6 * points.var(), 1e-12)
    weights = np.linalg.solve(within + ridge * np.eye(len(within)), means.T)
    return points @ weights - (means * weights.T).sum(1) / 2
