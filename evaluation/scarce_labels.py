"""Where an ontology should pay: few samples a class, rare classes, coarse labels, and retrieval.

    python evaluation/scarce_labels.py DATA TREE --out FOLDER [--seeds 3] [--most 20]

Each seed draws five training samples of each class. The validation split is dropped, since its exact labels would be
more than these. Finished runs in FOLDER are not trained again.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from real_sets import RESNET
from sklearn.metrics import pairwise_distances
from tables import cell, heading, row

import hastcw
from hastcw.data.reading import read_samples
from hastcw.data.samples import Samples
from hastcw.data.trees import tree_for_classes
from hastcw.outputs import write_csv

EXACT = 5
PHOTO_SETTINGS = {"backbone": RESNET, "centre_crop": True, "precision": "float32"}
CASES = {
    "few": "five a class",
    "coarse": "five a class, the rest by their parent",
    "rare": "five in every third class, and scored on those",
}


def training_labels(samples: Samples, tree: hastcw.ConceptTree, case: str, seed: int, most: int) -> dict[int, str]:
    """By row, the concept that each training sample is labelled with. Those that the case lacks have none."""
    classes = defaultdict(list)
    for number, ((label,), split) in enumerate(zip(samples.labels, samples.splits, strict=True)):
        if split == "train":
            classes[tree.labels[label]].append(number)
    labels, random = {}, Random(seed)
    for id_, rows in classes.items():
        random.shuffle(rows)
        labels |= dict.fromkeys(rows[:EXACT], id_)
        if case == "coarse":
            labels |= dict.fromkeys(rows[EXACT:most], tree[id_].parent)
        elif case == "rare" and id_ not in rare_classes(tree, seed):
            labels |= dict.fromkeys(rows[EXACT:most], id_)
    return labels


def rare_classes(tree: hastcw.ConceptTree, seed: int) -> tuple[str, ...]:
    """Brothers are neighbours in `classes`, so a rare class has common brothers."""
    return tree.classes[seed % 3 :: 3]


def data_set(samples: Samples, tree: hastcw.ConceptTree, labels: dict[int, str], table: Path) -> Any:
    tested = {at: tree.labels[samples.labels[at][0]] for at, split in enumerate(samples.splits) if split == "test"}
    chosen, ids = samples.take([*labels, *tested]), [*labels.values(), *tested.values()]
    if chosen.kind == "arrays":
        return {"x": chosen.inputs, "labels": ids, "split": chosen.splits}
    rows = zip(chosen.ids, ids, chosen.splits, strict=True)
    write_csv(table, ({"path": path, "label": id_, "split": split} for path, id_, split in rows))
    return table


def retrieval(z: np.ndarray, kinds: np.ndarray, queries: np.ndarray) -> float:
    """R-precision: of a query's R nearest other samples, the share of its kind, where R of them are of its kind."""
    nearest = pairwise_distances(z[queries], z).argsort(1)[:, 1:]
    found = kinds[nearest] == kinds[queries, None]
    return float(np.mean([hits[: hits.sum()].mean() for hits in found if hits.any()]))


def figures(run: hastcw.Run, scored: tuple[str, ...]) -> list[float]:
    z, labels, predicted = run.latents.z, run.latents.labels, run.latents.predicted
    rows, parents = np.isin(labels, scored), np.array([run.tree[id_].parent for id_ in labels])
    return [float((predicted == labels)[rows].mean()), retrieval(z, labels, rows), retrieval(z, parents, rows)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--most", type=int, help="training samples of a class")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    given = parser.parse_args()
    samples = read_samples(given.data)
    tree = tree_for_classes(given.tree, samples.label_names)

    heading("exact labels", "method", "top-1", "retrieves the class", "retrieves the parent")
    for case in given.cases:
        for method in ("plain", "tree"):
            seeds = []
            for seed in range(given.seeds):
                out = given.out / f"{case}-{method}-{seed}"
                labels = training_labels(samples, tree, case, seed, given.most)
                data = data_set(samples, tree, labels, out.with_suffix(".csv"))
                settings = {"method": method, "seed": seed, "coarse_labels": case == "coarse"}
                settings |= {} if samples.kind == "arrays" else PHOTO_SETTINGS
                run = hastcw.train(data, given.tree, out=out, resume=True, **settings)
                seeds.append(figures(run, rare_classes(tree, seed) if case == "rare" else tree.classes))
            row(CASES[case], f"`{method}`", *map(cell, zip(*seeds, strict=True)))


if __name__ == "__main__":
    main()
