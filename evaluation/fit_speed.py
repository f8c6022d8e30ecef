"""Seconds to fit with the defaults, beside five folds and a refit of scikit-learn's logistic regression.

    python evaluation/fit_speed.py DATA [--sets Grocery 16S]

Ours includes the choice of its settings and the calibration. The peer is handed its tuned scaling and C for nothing.
It runs as installed, and again with one thread in scipy's own OpenBLAS, whose idle threads otherwise slow numpy's.
"""

import argparse
import math
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from real_sets import SETS, Task
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from tables import heading, row
from threadpoolctl import ThreadpoolController

import hastcw
from hastcw.labels import label_space
from hastcw.model.baseline import Regression
from hastcw.model.prior.basis import Basis


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def peer(task: Task) -> Callable[[], object]:
    space, labels = label_space(task.tree), task.tree.positions(task.labels)
    tuned = Regression.tuned(task.x, labels, space, task.split == "val")
    x = Basis.fitted(task.x, tuned.scaling, 0, 0, space.targets(labels))(task.x) / math.sqrt(task.x.shape[1])
    model, folds = LogisticRegression(C=tuned.strength, max_iter=300), KFold(5, shuffle=True, random_state=0)
    return lambda: (cross_val_predict(model, x, labels, cv=folds, method="predict_proba"), model.fit(x, labels))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=["Grocery", "CLINC150", "NAICS", "16S", "cells"])
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    hastcw.ConceptClassifier().fit(np.eye(4), [0, 0, 1, 1])  # imports
    heading("data", "samples × features", "classes", "hastcw", "scikit-learn", "ratio", "scipy on one thread", "ratio")
    pools = ThreadpoolController()
    scipys = pools.select(filepath=[one["filepath"] for one in pools.info() if "scipy.libs" in one["filepath"]])
    for name in given.sets:
        task = SETS[name](given.data)
        task = task.take(task.split != "test")
        texts = {key: value for key, value in task.arrays().items() if key.startswith("concept_")}
        ours = seconds(partial(hastcw.ConceptClassifier(task.tree).fit, task.x, task.labels, **texts))
        job = peer(task)
        theirs = seconds(job)
        with scipys.limit(limits=1):
            best = seconds(job)
        sizes = "{:,} × {:,}".format(*task.x.shape), f"{len(task.tree.classes):,}"
        row(name, *sizes, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}", f"{best:.1f}", f"{ours / best:.2f}")


if __name__ == "__main__":
    main()
