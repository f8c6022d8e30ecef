"""The default method beside a tuned logistic regression and hiclass, and beside itself with no tree or a wrong one.

    python evaluation/ontology_pays.py DATA [--sets Grocery 16S] [--few 5] [--draws 3] [--trees] [--tuning]

DATA is the folder that holds the public sets. Choose defaults only with --tuning, which leaves the test splits out.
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
from hastcw.metrics.scores import Scores
from hastcw.metrics.scoring import compared_scores
from hastcw.model.baseline import baseline_latents

COLUMNS = {"top1": "top-1", "cpcc": "CPCC", "axis_auc": "axis AUC", "r_precision": "R-precision"}


def flat(task: Task) -> Task:
    """The classes alone, each with its own words."""
    tree = hastcw.ConceptTree(hastcw.Concept(label, label) for label in sorted(task.tree.labels))
    return replace(task, tree=tree, texts=None if task.texts is None else task.texts[task.tree.positions(tree.ids)])


def shuffled(task: Task, seed: int) -> Task:
    """The classes are dealt at random among their places in the tree, each with its samples and its own words."""
    names, numbers = np.unique(task.labels, return_inverse=True)
    places = np.random.default_rng(seed).permutation(names)
    order = np.arange(len(task.tree.ids))
    order[task.tree.positions(places)] = task.tree.positions(names)
    return replace(task, labels=places[numbers], texts=None if task.texts is None else task.texts[order])


def scores(task: Task, seed: int, other_trees: bool) -> dict[str, Scores]:
    def scored(latents: hastcw.Latents, tree: hastcw.ConceptTree) -> Scores:
        return compared_scores(latents.z, latents.labels, tree, predicted=latents.predicted, axes=latents.axes)

    tasks = {"`prior`": task}
    if other_trees:
        tasks |= {"with no tree": flat(task), "with a shuffled tree": shuffled(task, seed)}
    with TemporaryDirectory() as scratch:
        runs = {
            name: hastcw.train(one.arrays(), one.tree, out=Path(scratch, name), seed=seed)
            for name, one in tasks.items()
        }
        run = runs["`prior`"]
        rival = {"logistic regression": scored(baseline_latents(run.training_data, run.tree), run.tree)}
        return rival | {name: scored(run.latents, run.tree) for name, run in runs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--few", type=int, help="labels a class")
    parser.add_argument("--draws", type=int, default=1)
    parser.add_argument("--trees", action="store_true", help="add no tree and a shuffled tree")
    parser.add_argument("--tuning", action="store_true")
    given = parser.parse_args()
    heading("data", "method", *COLUMNS.values())
    for name in given.sets:
        task = SETS[name](given.data)
        task = task.without_test() if given.tuning else task
        tasks = [task.with_test(seed) for seed in range(given.draws)]
        tasks = [one.with_few(given.few, seed) if given.few else one for seed, one in enumerate(tasks)]
        draws = [scores(task, seed, given.trees) for seed, task in enumerate(tasks)]
        for method in draws[0]:
            row(name, method, *(cell(draw[method][key] for draw in draws) for key in COLUMNS))
        row(name, "hiclass", cell(map(hiclass_top1, tasks)), *["-"] * (len(COLUMNS) - 1))


if __name__ == "__main__":
    main()
