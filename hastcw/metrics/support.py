"""Do the data support the ontology? Predict each class's mean from its relatives', and test that against shuffles.

The features must not have been trained on the tree, since a model follows any tree that it is trained on.
"""

import math
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice

import numpy as np

from hastcw.graph.relations import TOP
from hastcw.graph.tree import ConceptTree
from hastcw.metrics.class_means import ClassMeans
from hastcw.metrics.estimate import RESAMPLES, UnsupportedError
from hastcw.metrics.experiments import LEVEL, Support
from hastcw.metrics.misplaced import misplaced_classes

_RATIOS = 0.03, 0.15, 0.6, 3
"""Of the variance of a wider concept's step to that of a class's own."""
_MOST_SHUFFLES, _FEWEST_SHUFFLES, _SHUFFLED_PAIRS = 999, 99, 10**8
_MOST_OTHERS = 100
"""Of the siblings' children that a concept's own are compared with."""
_ROUNDING = 1e-9


def support(features: np.ndarray, labels: np.ndarray, tree: ConceptTree, seed: int = 0) -> Support | str:
    """Or the reason that there is none. `labels` are positions, and TOP leaves a row out."""
    rng = np.random.default_rng(seed)
    try:
        return _support(ClassMeans.of(features, labels, tree, rng), rng)
    except UnsupportedError as reason:
        return str(reason)


def _support(classes: ClassMeans, rng: np.random.Generator) -> Support:
    if not len(classes.wider):
        raise UnsupportedError("the tree groups none of the classes that have samples")
    count, products = len(classes.classes), classes.means @ classes.means.T
    # A total squared error is linear in the products of the means, so a shuffle only reorders those.
    forms = np.array([(misses.T @ misses).ravel() for misses in map(classes.leave_one_out, _RATIOS)])
    unexplained = np.square(classes.leave_one_out(0) @ classes.means).sum(1)

    def explained(order: np.ndarray) -> np.ndarray:
        return 1 - forms @ products[order][:, order].ravel() / unexplained.sum()

    observed = explained(np.arange(count))
    shuffles = np.clip(_SHUFFLED_PAIRS // count**2, _FEWEST_SHUFFLES, _MOST_SHUFFLES)
    shuffled = np.array([explained(classes.shuffle(rng)) for _ in range(shuffles)])
    if (np.abs(shuffled - observed) < _ROUNDING).all(1).mean() >= LEVEL:
        raise UnsupportedError(f"{count} classes are too few to tell this tree from a shuffled one")
    # Each shuffle chooses its own best ratio, as the true tree does. With the ratio 0, nothing is explained.
    value, chances, ratio = max(observed.max(), 0), shuffled.max(1).clip(0), _RATIOS[observed.argmax()]
    p_value = _p_value(value, chances)
    errors = np.square(classes.leave_one_out(ratio) @ classes.means).sum(1)
    resamples = rng.multinomial(count, np.full(count, 1 / count), RESAMPLES)
    low, high = np.quantile(1 - resamples @ errors / (resamples @ unexplained), [0.025, 0.975]).clip(0).tolist()
    return Support(
        float(value),
        (low, high),
        float(chances.mean()),
        p_value,
        *_by_concept(classes, rng),
        # Under a tree that the data do not follow, one place is as good as another.
        misplaced=misplaced_classes(classes, ratio, rng) if p_value <= LEVEL else [],
        note=classes.note,
    )


def _by_concept(classes: ClassMeans, rng: np.random.Generator) -> tuple[dict[str, float], dict[str, float]]:
    """Each concept's children against its siblings' children. A child counts once, however many classes it has."""
    tree, under = classes.tree, classes.tree.membership.matrix[classes.classes].T.tocsr()
    sizes, position = under.sum(1), {id_: at for at, id_ in enumerate(tree.ids)}
    centroids = under @ classes.means / sizes.clip(1)[:, None]
    members = [set(row.tolist()) for row in np.split(under.indices, under.indptr[1:-1])]

    @cache
    def children(concept: int) -> list[int]:
        below = (position[id_] for id_ in tree.children_of(None if concept == TOP else tree.ids[concept]))
        return sorted((child for child in below if sizes[child]), key=sizes.__getitem__)

    @cache
    def grandchildren(parents: frozenset[int]) -> list[int]:
        return sorted({low for parent in parents for child in children(parent) for low in children(child) or [child]})

    def apart(concepts: Iterable[int], taken: set[int]) -> Iterator[int]:
        """Centroids that share a class would be alike for that reason alone."""
        for concept in concepts:
            if taken.isdisjoint(members[concept]):
                taken |= members[concept]
                yield concept

    values, p_values = {}, {}
    for concept in classes.wider.tolist():
        own = list(apart(children(concept), set()))
        pool = rng.permutation(grandchildren(frozenset(tree.relations.parents[concept].tolist())))
        others = list(islice(apart(pool, set(members[concept])), _MOST_OTHERS))
        if len(own) < 2 or not others:
            continue
        # Seen from an unweighted mean, all the centroids of many classes would lie in one direction.
        points = centroids[own + others] - np.average(centroids[own + others], axis=0, weights=sizes[own + others])
        if found := _cohesion(points, len(own), rng):
            values[tree.ids[concept]] = found[0]
            if math.comb(len(own) + len(others), len(own)) * LEVEL >= 1:
                p_values[tree.ids[concept]] = found[1]
    return values, p_values


def _cohesion(points: np.ndarray, count: int, rng: np.random.Generator) -> tuple[float, float] | None:
    """1 − the mean cosine distance among the first few points, over that among all, and its p-value.

    Cosines, since the centroid of many classes lies nearer the centre than one class does.
    """
    if not (lengths := np.linalg.norm(points, axis=1, keepdims=True)).all():
        return None
    distances = 1 - (points / lengths) @ (points / lengths).T
    shuffles = np.clip(_SHUFFLED_PAIRS // len(points) ** 2, _FEWEST_SHUFFLES, _MOST_SHUFFLES)
    chosen = np.tile(1.0 * (np.arange(len(points)) < count), (1 + shuffles, 1))
    chosen[1:] = rng.permuted(chosen[1:], axis=1)
    within = ((chosen @ distances) * chosen).sum(1) / math.comb(count, 2)
    values = 1 - within / (distances.sum() / math.comb(len(points), 2))
    return float(values[0]), _p_value(values[0], values[1:])


def _p_value(observed: float, shuffled: np.ndarray) -> float:
    return float((1 + (shuffled >= observed - _ROUNDING).sum()) / (1 + len(shuffled)))
