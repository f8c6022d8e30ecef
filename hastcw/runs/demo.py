"""The demo: garments of which few are labelled exactly, and what a flat model makes of the same."""

from pathlib import Path

import numpy as np

from hastcw.data import garments
from hastcw.data.reading import read_unsplit
from hastcw.data.trees import load_tree
from hastcw.graph.tree import Concept, ConceptTree
from hastcw.model.classifier import ConceptClassifier
from hastcw.runs.folder import check_free
from hastcw.runs.run import Run
from hastcw.runs.train import train

PICTURES = "fashion-mnist-sample"
COUNT, EXACT = 200, 5
"""Training pictures of each class, and those that keep their label. More would make the demo slow."""
_ANY = "Garment"


def train_demo(out: Path, *, overwrite: bool = False) -> Run:
    """The pictures are written inside the run folder, where a report will find them."""
    check_free(out, overwrite=overwrite)
    folder = garments.write_images(out / PICTURES)
    table = garments.write_few_labels(folder, load_tree(garments.TREE), COUNT, EXACT)
    return train(table, garments.TREE, out=out, overwrite=overwrite, backbone="hog", coarse_labels=True)


def flat_answers(run: Run) -> np.ndarray:
    """The same method's answers to the test pictures, from the same features, under a tree with no groups.

    A group's label then says only that the picture is a garment, so the model still learns from it, as unlabelled.
    """
    samples = read_unsplit(run.folder / PICTURES / garments.FEW_LABELS)
    features, is_test = run.fitted.encoder.encode(samples)[:], np.array(samples.splits) == "test"
    labels = np.array([label if label in garments.CLASSES else _ANY for (label,) in samples.labels])
    flat = ConceptTree([Concept(_ANY, _ANY), *(Concept(name, name, _ANY) for name in garments.CLASSES)])
    model = ConceptClassifier(flat, settings={"coarse_labels": True})
    return model.fit(features[~is_test], labels[~is_test]).predict(features[is_test])
