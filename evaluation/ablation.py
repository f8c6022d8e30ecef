"""The paper's Table I: each method on the same data, backbone and budget, as a Markdown table of test scores.

    python evaluation/ablation.py DATA TREE... --out FOLDER [--methods plain tree] [--seeds 3] [--set NAME=VALUE...]

Runs that have finished in FOLDER are not trained again, so the script can be stopped and started. They keep the
settings that they began with, so give other settings another FOLDER.
"""

import argparse
import statistics
from pathlib import Path

from paper_figures import show_figures
from tables import cell, heading, row

import hastcw
from hastcw.metrics.scores import Scores
from hastcw.model.baseline import baseline_latents
from hastcw.training.config import Config

METHODS = ["plain", "cw", "hcw", "paper", "cpcc", "tree", "prior"]
COLUMNS = {
    "mistake_severity": "mistake severity",
    "cpcc": "CPCC",
    "brother_cousin": "brother < cousin",
    "axis_auc": "axis AUC",
    "r_precision": "R-precision",
    "reliance": "reliance",
}


def logistic_regression(run: hastcw.Run) -> Scores:
    """On the run's own features and held-out samples, with its probabilities summed up the tree."""
    return baseline_latents(run.training_data, run.tree).score(run.tree)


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
    parser.add_argument("--methods", nargs="+", choices=METHODS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--figures", action="store_true", help="add a table of what the paper's Figs. 5 to 7 show")
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE", help="an argument of every training")
    given = parser.parse_args()
    settings = dict(setting.split("=", 1) for setting in given.set)
    modes = {name: settings.get(name) for name in ("layers", "fine_tune")}
    is_frozen = not Config.given(settings.get("config"), modes).trains_backbone

    heading("method", "top-1", *COLUMNS.values())
    runs = {}
    for method in given.methods or (METHODS if is_frozen else METHODS[:-1]):
        runs[method] = [
            hastcw.train(
                given.data, given.tree, out=given.out / f"{method}-{seed}", method=method, seed=seed, resume=True,
                **settings,
            )
            for seed in range(given.seeds)
        ]  # fmt: skip
        show(f"`{method}`", [run.score() for run in runs[method]])
    if is_frozen:
        show("logistic regression", [logistic_regression(run) for run in runs[method]])
    if given.figures:
        show_figures(runs)


if __name__ == "__main__":
    main()
