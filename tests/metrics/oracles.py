"""The figures as plain loops over a networkx tree, written from their definitions, and cases to try them on."""

from dataclasses import dataclass
from itertools import combinations, product

import networkx as nx
import numpy as np
from hypothesis import strategies as st
from scipy.stats import pearsonr
from sklearn.metrics import roc_auc_score

from hastcw.graph.tree import ConceptTree
from hastcw.metrics.scoring import score
from tests.trees import TOP, as_networkx, random_trees


class Family:
    def __init__(self, tree):
        self.graph = as_networkx(tree)

    def parent(self, concept):
        return next(self.graph.predecessors(concept), None)

    def path(self, concept):
        """From the concept's root down to it."""
        return nx.shortest_path(self.graph, TOP, concept)[1:]

    def is_under(self, concept, ancestor):
        return nx.has_path(self.graph, ancestor, concept)

    def are_brothers(self, a, b):
        return a != b and self.parent(a) == self.parent(b)

    def are_cousins(self, a, b):
        return self.are_brothers(self.parent(a), self.parent(b))

    def distance(self, a, b):
        return nx.shortest_path_length(self.graph.to_undirected(as_view=True), a, b)

    def severity(self, a, b):
        ancestor = [TOP, *(x for x, y in zip(self.path(a), self.path(b), strict=False) if x == y)][-1]
        return 0 if a == b else max(nx.shortest_path_length(self.graph, ancestor).values())


@dataclass
class Case:
    tree: ConceptTree
    z: np.ndarray
    labels: np.ndarray
    predicted: np.ndarray
    axes: list[str]

    def score(self, function=score, **more):
        return function(self.z, self.labels, self.tree, predicted=self.predicted, axes=self.axes, **more)


@st.composite
def cases(draw, *, ties=False, min_images=1):
    """Images on any concepts of a ragged tree, inner ones too. With ties, distances are often exactly equal."""
    tree = draw(random_trees(max_size=14))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    images = rng.integers(min_images, 31)
    z = rng.integers(3, size=(images, 6)).astype(float) if ties else rng.normal(size=(images, 6))
    z[:, draw(st.sets(st.integers(0, 5), max_size=1).map(list))] = 0.5
    labels = rng.choice(tree.ids, images)
    predicted = np.where(rng.random(images) < 0.5, labels, rng.choice(tree.ids, images))
    return Case(tree, z, labels, predicted, rng.permutation(tree.ids)[:5].tolist())


def clustered(tree, per_class, noise, seed):
    """Latents with one axis a concept, on for its images, plus noise. The prediction is the nearest class."""
    family, rng = Family(tree), np.random.default_rng(seed)
    centres = np.array([[family.is_under(c, axis) for axis in tree.ids] for c in tree.classes], dtype=float)
    z = centres.repeat(per_class, axis=0)
    z += noise * rng.normal(size=z.shape)
    nearest = np.linalg.norm(z[:, None] - centres, axis=2).argmin(1)
    return Case(tree, z, np.repeat(tree.classes, per_class), np.array(tree.classes)[nearest], list(tree.ids))


def mean(values):
    values = list(values)
    return sum(values) / len(values) if values else None


def class_pairs(case):
    """For each pair of classes, the distance between their centroids and the length of their path."""
    family = Family(case.tree)
    centre = {label: case.z[case.labels == label].mean(0) for label in sorted(set(case.labels))}
    return {(a, b): (np.linalg.norm(centre[a] - centre[b]), family.distance(a, b)) for a, b in combinations(centre, 2)}


def correlation(pairs):
    columns = list(zip(*pairs, strict=True))
    return pearsonr(*columns)[0] if columns and all(np.ptp(column) > 1e-9 for column in columns) else None


def triples_right(case, concept=None):
    family, rows = Family(case.tree), list(zip(case.z, case.labels, strict=True))
    for anchor, label in rows:
        if concept in (None, label):
            brothers = [((anchor - z) ** 2).sum() for z, other in rows if family.are_brothers(label, other)]
            cousins = [((anchor - z) ** 2).sum() for z, other in rows if family.are_cousins(label, other)]
            yield from (int(brother < cousin) for brother, cousin in product(brothers, cousins))


def under(case, concept):
    family = Family(case.tree)
    return np.array([family.is_under(label, concept) for label in case.labels])


def uncles_right(case):
    family = Family(case.tree)
    for concept, uncle in product(case.tree.ids, repeat=2):
        parent = family.parent(concept)
        if family.are_brothers(parent, uncle):
            sets = under(case, concept), under(case, parent) & ~under(case, concept), under(case, uncle)
            if all(rows.any() for rows in sets):
                own, rest, uncles = (case.z[rows].mean(0) for rows in sets)
                yield int(np.linalg.norm(own - rest) < np.linalg.norm(own - uncles) - 1e-12)


def aucs(case, *, among_brothers):
    found = {}
    for column, concept in enumerate(case.axes):
        rows = under(case, Family(case.tree).parent(concept) if among_brothers else TOP)
        if len(set(inside := under(case, concept)[rows])) == 2:
            found[concept] = roc_auc_score(inside, case.z[rows, column])
    return found


def core(case):
    family, answers = Family(case.tree), list(zip(case.labels, case.predicted, strict=True))
    columns = [column for column in case.z.T[: len(case.axes)] if len(set(column)) > 1]
    return {
        "top1": mean(int(true == given) for true, given in answers),
        "mistake_severity": mean(family.severity(true, given) for true, given in answers if true != given),
        "cpcc": correlation(class_pairs(case).values()),
        "brother_cousin": mean(triples_right(case)),
        "parent_uncle": mean(uncles_right(case)),
        "axis_auc": mean(aucs(case, among_brothers=False).values()),
        "axis_auc_brothers": mean(aucs(case, among_brothers=True).values()),
        "axis_correlation": mean(abs(pearsonr(a, b)[0]) for a, b in combinations(columns, 2)),
    }
