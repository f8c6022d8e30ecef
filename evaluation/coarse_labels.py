"""What coarse labels add: five exact labels a class, and up to 45 more samples that are labelled only by its parent.

    python evaluation/coarse_labels.py DATA [--sets Grocery] [--draws 3]

Logistic regression can use only the exact labels. The validation split is dropped, since its labels would be more.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from against_hiclass import hiclass_top1
from real_sets import SETS, Task
from tables import cell, heading, row

import hastcw
from hastcw.model.baseline import baseline_latents

EXACT, ALL = 5, 50


def with_coarse(task: Task, seed: int) -> Task:
    """With the same exact labels as `task.with_few(EXACT, seed)`."""
    numbered = replace(task, x=np.arange(len(task.x)))
    rows, exact = (numbered.with_few(count, seed).x for count in (ALL, EXACT))
    parents = [task.tree[task.tree.labels[label]].parent for label in task.labels[rows]]
    return replace(task.take(rows), labels=np.where(np.isin(rows, exact), task.labels[rows], parents))


def accuracies(task: Task, seed: int) -> dict[str, float | None]:
    few, more = task.with_few(EXACT, seed), with_coarse(task, seed)
    with TemporaryDirectory() as scratch:
        exact = hastcw.train(few.arrays(), few.tree, out=Path(scratch, "exact"), seed=seed)
        coarse = hastcw.train(more.arrays(), more.tree, out=Path(scratch, "coarse"), coarse_labels=True, seed=seed)
        found = {
            "hastcw": coarse.latents,
            "on the exact labels alone": exact.latents,
            "logistic regression": baseline_latents(exact.training_data, exact.tree),
        }
    return {name: (one.predicted == one.labels).mean() for name, one in found.items()} | {"hiclass": hiclass_top1(more)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=["Grocery", "CLINC150"])
    parser.add_argument("--draws", type=int, default=3)
    given = parser.parse_args()
    for name in given.sets:
        draws = [accuracies(SETS[name](given.data), seed) for seed in range(given.draws)]
        if name == given.sets[0]:
            heading("data", *draws[0])
        row(name, *(cell(draw[key] for draw in draws) for key in draws[0]))


if __name__ == "__main__":
    main()
