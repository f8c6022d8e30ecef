"""The public data sets of docs/results.md as features, labels, splits and a tree. That page says where each is from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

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
    texts: np.ndarray | None = None
    """(concepts, width) Their words, where the encoder can embed them."""

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, x=self.x[rows], labels=self.labels[rows], split=self.split[rows])

    def with_few(self, count: int, seed: int) -> Self:
        """So many training samples of each class, and no validation split, whose labels would be more."""
        train = np.random.default_rng(seed).permutation(np.flatnonzero(self.split == "train"))
        chosen = [train[self.labels[train] == label][:count] for label in np.unique(self.labels[train])]
        return self.take(np.sort(np.hstack([*chosen, np.flatnonzero(self.split == "test")])))

    def without_test(self) -> Self:
        """For choosing defaults: a quarter of the other samples stands in for the test split."""
        return self.take(self.split != "test").with_test(0)

    def with_test(self, seed: int) -> Self:
        """With a random quarter of each class as the test split, if there is none."""
        if "test" in self.split:
            return self
        order = np.random.default_rng(seed).permutation(len(self.x))
        order = order[np.argsort(self.labels[order], kind="stable")]
        turns = np.arange(len(order)) - np.searchsorted(self.labels[order], self.labels[order])
        return replace(self.take(order), split=np.where(turns % 4 == 2, "test", "train"))

    def arrays(self) -> dict[str, Any]:
        texts = {} if self.texts is None else {"concept_ids": self.tree.ids, "concept_x": self.texts}
        return {"x": self.x, "labels": self.labels, "split": self.split} | texts


def encoded(data: Any, sources: Any, backbone: str | None = None, **tree_options: Any) -> Task:
    samples = without_untrained(read_unsplit(data), skip_unmatched=True)
    tree = tree_for_classes(sources, samples.label_names, **tree_options)
    samples = samples.only(tree.labels)
    config = Config.of({"backbone": backbone}).for_inputs(samples.kind)
    encoder = new_encoder(samples, config, None)[0]
    x, texts = encoder.encode(samples)[:], encoder.concept_vectors(tree)
    return Task(x, np.array(["|".join(labels) for labels in samples.labels]), np.array(samples.splits), tree, texts)


def cells(data: Path) -> Task:
    import h5py

    with h5py.File(data / "cells/pbmc.h5ad") as file:
        x, labels = file["X"][:], file["uns/bulk_labels_categories"][:].astype(str)[file["obs"]["bulk_labels"]]
    return encoded((x, labels), data / "cells/cl-edit.owl", labels=data / "cells/labels.csv")


def foodon(data: Path, backbone: str) -> Task:
    sources = [data / "ontologies/foodon-plant-parts.ofn", data / "ontologies/po.obo"]
    labels = ONTOLOGIES / "grocery-foodon-labels.csv"
    return encoded(data / "grocery", sources, backbone, labels=labels, skip_unmatched=True)


RESNET, SIGLIP = "resnet18.a1_in1k", "google/siglip-base-patch16-224"
SETS: dict[str, Callable[[Path], Task]] = {
    "Grocery": lambda data: encoded(data / "grocery", ONTOLOGIES / "grocery.owl", RESNET),
    "CLINC150": lambda data: encoded(data / "clinc150/queries.npz", data / "clinc150/tree.csv"),
    "NAICS": lambda data: encoded(data / "naics/texts.csv", data / "naics/tree.csv"),
    "16S": lambda data: encoded(data / "rrna/kmers.npz", data / "rrna/tree.csv"),
    "cells": cells,
    "coffee": lambda data: encoded(data / "coffee/labels.csv", data / "coffee/tree.yaml", RESNET),
    "facets": lambda data: encoded(data / "grocery", data / "grocery-facets.csv", RESNET),
    "Grocery-SigLIP": lambda data: encoded(data / "grocery", ONTOLOGIES / "grocery.owl", SIGLIP),
    "coffee-SigLIP": lambda data: encoded(data / "coffee/labels.csv", data / "coffee/tree.yaml", SIGLIP),
    "FoodOn": lambda data: foodon(data, RESNET),
}
