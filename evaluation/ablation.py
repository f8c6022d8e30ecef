"""The paper's Table I: each method on the same data, backbone and budget, as a Markdown table of test scores.

    python evaluation/ablation.py DATA TREE... --out FOLDER [--methods plain tree] [--seeds 3] [--set NAME=VALUE...]

Runs that have finished in FOLDER are not trained again, so the script can be stopped and started. They keep the
settings that they began with, so give other settings another FOLDER.
"""

import argparse
import statistics
from pathlib import Path

import numpy as np
from paper_figures import show_figures
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from tables import cell, heading, row

import hastcw
from hastcw.data.reading import read_samples
from hastcw.data.samples import Samples
from hastcw.metrics.scores import Scores
from hastcw.training.config import Config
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


def logistic_regression(samples: Samples, run: hastcw.Run) -> Scores:
    """On the features and views that the run's head saw. Validation chooses C, and whether to standardise."""
    assert list(samples.split("test").ids) == list(run.latents.paths), "the run was tested on other samples"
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


def linear_scores(data: Path, runs: list[hastcw.Run]) -> list[Scores]:
    """One for each split: a set that has none of its own is divided anew by each seed."""
    scores = {}
    for run in runs:
        samples = read_samples(data, seed=run.config.seed, skip_unmatched=True).only(run.tree.labels)
        if (tested := samples.split("test").ids) not in scores:
            scores[tested] = logistic_regression(samples, run)
    return list(scores.values())


def top1(scores: list[Scores]) -> str:
    low, high = (statistics.fmean(one[f"top1_{end}"] for one in scores) for end in ("low", "high"))
    return f"{cell([one['top1'] for one in scores])} ({low:.3f} to {high:.3f})"


def show(name: str, scores: list[Scores]) -> None:
    row(name, top1(scores), *(cell(one.get(key) for one in scores) for key in COLUMNS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("tree", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--linear", action="store_true", help="add logistic regression on the same features")
    parser.add_argument("--figures", action="store_true", help="add a table of what the paper's Figs. 5 to 7 show")
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE", help="an argument of every training")
    given = parser.parse_args()
    settings = dict(setting.split("=", 1) for setting in given.set)
    modes = {name: settings.get(name) for name in ("layers", "fine_tune")}
    if given.linear and Config.given(settings.get("config"), modes).trains_backbone:
        parser.error("--linear needs a frozen backbone")

    heading("method", "top-1", *COLUMNS.values())
    runs = {}
    for method in given.methods:
        runs[method] = [
            hastcw.train(
                given.data, given.tree, out=given.out / f"{method}-{seed}", method=method, seed=seed, resume=True,
                **settings,
            )
            for seed in range(given.seeds)
        ]  # fmt: skip
        show(f"`{method}`", [run.score() for run in runs[method]])
    if given.linear:
        show("logistic regression", linear_scores(given.data, runs[method]))
    if given.figures:
        show_figures(runs)


if __name__ == "__main__":
    main()
