"""The metrics as plain loops over a networkx graph, written from their definitions, and cases to try them on."""

from dataclasses import dataclass
from itertools import combinations, product

import networkx as nx
import numpy as np
from hypothesis import strategies as st
from scipy.stats import pearsonr
from sklearn.metrics import roc_auc_score

from hastcw.graph.tree import ConceptTree
from hastcw.metrics.scoring import score
from tests.trees import TOP, as_networkx, random_graphs, random_trees


class Family:
    def __init__(self, tree):
        self.graph = as_networkx(tree)

    def parents(self, concept):
        return set(self.graph.predecessors(concept))

    def line(self, label):
        """The concepts that a sample falls under, and TOP. Its labels are joined by `|`."""
        return {TOP}.union(*({part} | nx.ancestors(self.graph, part) for part in label.split("|") if part))

    def path(self, concept):
        """From the concept's root down to it."""
        return nx.shortest_path(self.graph, TOP, concept)[1:]

    def is_under(self, label, ancestor):
        return ancestor in self.line(label)

    def are_brothers(self, a, b):
        return a != b and bool(self.parents(a) & self.parents(b))

    def are_cousins(self, a, b):
        related = any(self.are_brothers(*pair) for pair in product(self.parents(a), self.parents(b)))
        return related and not self.parents(a) & self.parents(b)

    def distance(self, a, b):
        return len(self.line(a) ^ self.line(b))

    def height(self, concept):
        return max((1 + self.height(child) for child in self.graph[concept]), default=0)

    def severity(self, a, b):
        return 0 if a == b else min(map(self.height, self.line(a) & self.line(b)))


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
def cases(draw, *, ties=False, graphs=False, min_images=1):
    """Images on any concepts of a ragged tree or graph, inner ones too. With ties, distances are often equal."""
    tree = draw(random_graphs() if graphs else random_trees(max_size=14))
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
    for (parent, concept), uncle in product(family.graph.edges, case.tree.ids):
        if family.are_brothers(parent, uncle) and not family.is_under(concept, uncle):
            sets = under(case, concept), under(case, parent) & ~under(case, concept), under(case, uncle)
            if all(rows.any() for rows in sets):
                own, rest, uncles = (case.z[rows].mean(0) for rows in sets)
                yield int(np.linalg.norm(own - rest) < np.linalg.norm(own - uncles) - 1e-12)


def aucs(case, *, among_brothers):
    found = {}
    for column, concept in enumerate(case.axes):
        parents = Family(case.tree).parents(concept) if among_brothers else [TOP]
        rows = np.any([under(case, parent) for parent in parents], axis=0)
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
