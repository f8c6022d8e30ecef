"""The paper's Table I: each method on the same data, backbone and budget, as a Markdown table of test scores.

    python evaluation/ablation.py DATA TREE... --out FOLDER [--methods plain tree] [--seeds 3] [--set NAME=VALUE...]

Runs that have finished in FOLDER are not trained again, so the script can be stopped and started.
"""

import argparse
import statistics
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from tables import cell, heading, row

import hastcw
from hastcw.data.reading import read_samples
from hastcw.metrics.scores import Scores
from hastcw.training.feeds import Feeder
from hastcw.training.processes import choose_device

METHODS = ["plain", "cw", "hcw", "paper", "cpcc", "tree"]
COLUMNS = {
    "mistake_severity": "mistake severity",
    "cpcc": "CPCC",
    "brother_cousin": "brother < cousin",
    "axis_auc": "axis AUC",
    "reliance": "reliance",
}


def logistic_regression(data: Path, run: hastcw.Run) -> Scores:
    """On the features and views that the run's head saw. Validation chooses C, and whether to standardise."""
    samples = read_samples(data, skip_unmatched=True).only(run.tree.labels)
    feeder = Feeder.of(run.config, choose_device(None))
    x, y = {}, {}
    for name in ("train", "val", "test"):
        split = samples.split(name)
        views = feeder.feed(split, varied=name == "train").views
        x[name] = np.concatenate([view[np.arange(len(split))] for view in views])
        y[name] = [run.tree.labels[label] for (label,) in split.labels] * len(views)
    fitted = []
    for standardise in (False, True):
        scaler = StandardScaler(with_std=standardise).fit(x["train"])
        unit = np.linalg.norm(scaler.transform(x["train"]), axis=1).mean()
        scaled = {name: scaler.transform(rows) / unit for name, rows in x.items()}
        model = LogisticRegression(max_iter=300, warm_start=True)
        for c in (1, 10, 100, 1000):
            model.set_params(C=c).fit(scaled["train"], y["train"])
            fitted.append((model.score(scaled["val"], y["val"]), model.predict(scaled["test"])))
    return hastcw.score(x["test"], y["test"], run.tree, predicted=max(fitted, key=lambda one: one[0])[1])


def top1(scores: list[Scores]) -> str:
    low, high = (statistics.fmean(one[f"top1_{end}"] for one in scores) for end in ("low", "high"))
    return f"{cell([one['top1'] for one in scores])} ({low:.3f} to {high:.3f})"


def auc_by_level(scores: Scores) -> str:
    levels = defaultdict(list)
    for concept in scores.concepts:
        if concept.axis_auc is not None:
            levels[concept.depth].append(concept.axis_auc)
    return ", ".join(f"{statistics.fmean(levels[depth]):.3f}" for depth in sorted(levels))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("tree", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--linear", action="store_true", help="add logistic regression on the same features")
    parser.add_argument("--levels", action="store_true", help="add the first seed's axis AUC by level, from the top")
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE", help="an argument of every training")
    given = parser.parse_args()
    settings = dict(setting.split("=", 1) for setting in given.set)

    def show(name: str, scores: list[Scores]) -> None:
        cells = [cell([one.get(key) for one in scores]) for key in COLUMNS]
        row(name, top1(scores), *cells, *[auc_by_level(scores[0])] * given.levels)

    heading("method", "top-1", *COLUMNS.values(), *["axis AUC by level"] * given.levels)
    for method in given.methods:
        runs = [
            hastcw.train(
                given.data, given.tree, out=given.out / f"{method}-{seed}", method=method, seed=seed, resume=True,
                **settings,
            )
            for seed in range(given.seeds)
        ]  # fmt: skip
        show(f"`{method}`", [run.score() for run in runs])
    if given.linear:
        show("logistic regression", [logistic_regression(given.data, runs[0])])


if __name__ == "__main__":
    main()
