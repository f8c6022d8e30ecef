"""hiclass, the peer for hierarchical classification: a logistic regression at each parent, tuned as the flat one is."""

import math
import warnings
from itertools import product

import numpy as np
from hiclass import LocalClassifierPerParentNode
from real_sets import Task
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler, normalize


def hiclass_top1(task: Task) -> float | None:
    """None with several labels or parents, which it does not take. A label that is no class is a coarse one."""
    tree = task.tree
    if any("|" in label for label in task.labels) or any(tree.parents_of(id_)[1:] for id_ in tree.ids):
        return None
    # A class ends in a leaf of its own, so that an inner concept can be an answer too.
    lines = {label: [one.id for one in tree.lineage(id_)] + [label] for label, id_ in tree.labels.items()}
    lines = {label: lines.get(label) or [one.id for one in tree.lineage(label)] for label in {*task.labels}}
    depth = max(map(len, lines.values()))
    paths = np.array([lines[label] + [""] * (depth - len(lines[label])) for label in task.labels])

    def top1(learned: np.ndarray, asked: np.ndarray, is_unit: bool, strength: float) -> float:
        x = normalize(task.x) if is_unit else task.x
        x = StandardScaler(with_std=not is_unit).fit(x[learned]).transform(x)
        x /= math.sqrt(x[learned].var(0).sum())
        model = LocalClassifierPerParentNode(LogisticRegression(C=strength, max_iter=300))
        with warnings.catch_warnings(action="ignore"):
            return float((model.fit(x[learned], paths[learned]).predict(x[asked]) == paths[asked]).all(1).mean())

    is_test, is_val = task.split == "test", task.split == "val"
    if not is_val.any():
        exact = np.flatnonzero(~is_test & np.isin(task.labels, [*tree.labels]))
        is_val[exact[np.argsort(task.labels[exact], kind="stable")][2::5]] = True
    best = max(product((True, False), (30, 300, 3)), key=lambda pair: top1(~is_test & ~is_val, is_val, *pair))
    return top1(~is_test, is_test, *best)
