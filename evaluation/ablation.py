"""The paper's Table I: each method on the same images, backbone and budget, as a Markdown table of test scores.

    python evaluation/ablation.py IMAGES TREE... --out FOLDER [--methods plain tree] [--seeds 5] [--set NAME=VALUE...]

Runs that have finished in FOLDER are not trained again, so the script can be stopped and started.
"""

import argparse
import csv
import random
import statistics
from pathlib import Path

import hastcw

METHODS = ["plain", "cw", "hcw", "paper", "cpcc", "tree"]
COLUMNS = {
    "top1": "top-1",
    "mistake_severity": "mistake severity",
    "cpcc": "CPCC",
    "brother_cousin": "brother < cousin",
    "axis_auc": "axis AUC",
    "axis_correlation": "axis correlation",
    "reliance": "reliance",
}


def fewer_images(images: Path, per_class: int, table: Path) -> Path:
    """Write a table of the split folders under `images`, with so many training images of each class."""
    rows = []
    for folder in sorted({file.parent for file in images.absolute().glob("*/**/*.*")}):
        split, files = folder.relative_to(images.absolute()).parts[0], sorted(folder.glob("*.*"))
        kept = random.Random(0).sample(files, min(per_class, len(files))) if split == "train" else files
        rows += [(file, folder.name, split) for file in kept]
    table.parent.mkdir(parents=True, exist_ok=True)
    with table.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("path", "label", "split"), *rows])
    return table


def cell(values: list[float | None]) -> str:
    """The mean and the sample standard deviation over the seeds."""
    numbers = [value for value in values if value is not None]
    spread = f" ± {statistics.stdev(numbers):.3f}" if len(numbers) > 1 else ""
    return f"{statistics.fmean(numbers):z.3f}{spread}" if numbers else "-"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("images", type=Path)
    parser.add_argument("tree", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--per-class", type=int, help="train on so many images of each class")
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE", help="a setting for every method")
    given = parser.parse_args()
    images = fewer_images(given.images, given.per_class, given.out / "images.csv") if given.per_class else given.images
    settings = dict(setting.split("=", 1) for setting in given.set)

    print("| method |", " | ".join(COLUMNS.values()), "|\n|" + " --- |" * (len(COLUMNS) + 1))
    for method in given.methods:
        scores = []
        for seed in range(given.seeds):
            out = given.out / f"{method}-{seed}"
            run = hastcw.train(images, given.tree, out=out, method=method, seed=seed, resume=True, **settings)
            scores.append(run.score())
        print(f"| `{method}` |", " | ".join(cell([each[key] for each in scores]) for key in COLUMNS), "|", flush=True)


if __name__ == "__main__":
    main()
