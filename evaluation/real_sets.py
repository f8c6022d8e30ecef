"""The public data sets of docs/results.md as features, labels, splits and a tree. That page says where each is from."""

import csv
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.model_selection import train_test_split

import hastcw
from hastcw.data.reading import read_unsplit, without_untrained
from hastcw.data.trees import tree_for_classes
from hastcw.model.loading import new_encoder
from hastcw.training.config import Config

ONTOLOGIES = Path(__file__).parents[1] / "ontologies"


@dataclass(frozen=True)
class Task:
    x: np.ndarray
    labels: np.ndarray
    split: np.ndarray
    tree: hastcw.ConceptTree

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, x=self.x[rows], labels=self.labels[rows], split=self.split[rows])

    def with_few(self, count: int, seed: int) -> Self:
        """So many training samples of each class, and no validation split, whose labels would be more."""
        train = np.random.default_rng(seed).permutation(np.flatnonzero(self.split == "train"))
        chosen = [train[self.labels[train] == label][:count] for label in np.unique(self.labels[train])]
        return self.take(np.sort(np.hstack([*chosen, np.flatnonzero(self.split == "test")])))

    def without_test(self) -> Self:
        """For choosing defaults: a quarter of the other samples stands in for the test split."""
        rest = self.take(self.split != "test")
        order = np.random.default_rng(0).permutation(len(rest.x))
        order = order[np.argsort(rest.labels[order], kind="stable")]
        turns = np.arange(len(order)) - np.searchsorted(rest.labels[order], rest.labels[order])
        return replace(rest.take(order), split=np.where(turns % 4 == 2, "test", "train"))

    def arrays(self) -> dict[str, np.ndarray]:
        return {"x": self.x, "labels": self.labels, "split": self.split}


def encoded(data: Any, sources: Any, backbone: str | None = None, **tree_options: Any) -> Task:
    samples = without_untrained(read_unsplit(data), skip_unmatched=True)
    tree = tree_for_classes(sources, samples.label_names, **tree_options)
    samples = samples.only(tree.labels)
    config = Config().for_arrays() if samples.has_features else Config.of({"backbone": backbone})
    x = new_encoder(samples, config, None)[0].encode(samples)[:]
    return Task(x, np.array(["|".join(labels) for labels in samples.labels]), np.array(samples.splits), tree)


def naics(data: Path) -> Task:
    from unseen_data import sentence_embeddings

    with (data / "naics/texts.csv").open(encoding="utf-8") as file:
        texts, labels, split = zip(*list(csv.reader(file))[1:], strict=True)
    if not (cached := Path("/tmp/w/naics.npy")).exists():
        np.save(cached, sentence_embeddings(list(texts)))
    return encoded({"x": np.load(cached), "labels": labels, "split": split}, data / "naics/tree.csv")


def cells(data: Path) -> Task:
    """The set has no splits, so a random quarter of each type is the test split."""
    import h5py

    with h5py.File(data / "cells/pbmc.h5ad") as file:
        x, labels = file["X"][:], file["uns/bulk_labels_categories"][:].astype(str)[file["obs"]["bulk_labels"]]
    tested = train_test_split(np.arange(len(x)), test_size=0.25, stratify=labels, random_state=0)[1]
    arrays = {"x": x, "labels": labels, "split": np.where(np.isin(np.arange(len(x)), tested), "test", "train")}
    return encoded(arrays, data / "cells/cl-edit.owl", labels=data / "cells/labels.csv")


def foodon(data: Path, backbone: str) -> Task:
    sources = [data / "ontologies/foodon-plant-parts.ofn", data / "ontologies/po.obo"]
    labels = ONTOLOGIES / "grocery-foodon-labels.csv"
    return encoded(data / "grocery", sources, backbone, labels=labels, skip_unmatched=True)


RESNET, SIGLIP = "resnet18.a1_in1k", "hf:google/siglip-base-patch16-224"
SETS: dict[str, Callable[[Path], Task]] = {
    "Grocery": lambda data: encoded(data / "grocery", ONTOLOGIES / "grocery.owl", RESNET),
    "CLINC150": lambda data: encoded(data / "clinc150/queries.npz", data / "clinc150/tree.csv"),
    "NAICS": naics,
    "16S": lambda data: encoded(data / "rrna/kmers.npz", data / "rrna/tree.csv"),
    "cells": cells,
    "coffee": lambda data: encoded(data / "coffee/labels.csv", data / "coffee/tree.yaml", RESNET),
    "facets": lambda data: encoded(data / "grocery", data / "grocery-facets.csv", RESNET),
    "Grocery-SigLIP": lambda data: encoded(data / "grocery", ONTOLOGIES / "grocery.owl", SIGLIP),
    "coffee-SigLIP": lambda data: encoded(data / "coffee/labels.csv", data / "coffee/tree.yaml", SIGLIP),
    "FoodOn": lambda data: foodon(data, RESNET),
}
