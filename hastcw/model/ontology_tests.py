"""Test the ontology on a model's training data: whether the features support it, and what it adds to the accuracy."""

from collections.abc import Sequence

import numpy as np

from hastcw.encoders.encoder import Encoder
from hastcw.graph.concept_graph import Concept
from hastcw.graph.relations import TOP
from hastcw.graph.tree import ConceptTree
from hastcw.labels import label_space
from hastcw.metrics.estimate import bootstrap_errors
from hastcw.metrics.experiments import Measurement, Support
from hastcw.metrics.support import support
from hastcw.model.dataset import Dataset, enough_of
from hastcw.model.head import Head, Trial
from hastcw.model.prior.search import Solver
from hastcw.model.training_data import evenly

_MOST_SAMPLES, _ENOUGH_HELD_OUT = 20_000, 2000


def data_support(data: Dataset, encoder: Encoder, seed: int) -> Support | str:
    """Of the samples with exact labels, outside the test split. The encoder must not have been trained on them."""
    if not len(rows := np.flatnonzero((data.labels != TOP) & ~data.is_coarse)):
        return "no sample has an exact label"
    rows = rows[evenly(data.labels[rows], _MOST_SAMPLES)]
    return support(encoder.encode(data.samples.take(rows))[:], data.labels[rows], data.tree, seed)


def gain_from_tree(data: Dataset, solver: Solver, trials: Sequence[Trial]) -> dict[str, Measurement]:
    """Fit the trials again on the bare classes, with the same settings. Each class keeps its own words."""
    tree, ids = data.tree, data.tree.classes
    if set(tree.axes) == set(ids) and not tree.inner_classes:
        return {}
    sets = [some for some in tree.combinations if set(some) <= set(ids)]
    flat = ConceptTree((Concept(id_, id_) for id_ in ids), combinations=sets)
    position = {id_: at for at, id_ in enumerate(flat.class_ids)}
    labels = np.array([*(position.get(id_, TOP) for id_ in tree.class_ids), TOP])[data.labels]  # coarse ones are lost
    rival = solver.for_other_tree(label_space(flat), labels)
    splits = enough_of([(one.learned, data.judged(one.learned, one.held_out)) for one in trials], _ENOUGH_HELD_OUT)
    if not all(len(held_out) and (labels[learned] != TOP).any() for learned, held_out in splits):
        return {}

    def hits(head: Head, rows: np.ndarray) -> np.ndarray:
        answers = [id_ for batch in head.infer(solver.views[0][rows]) for id_ in batch.ids(batch.likeliest())]
        return 1.0 * np.equal(answers, np.array(tree.class_ids)[data.labels[rows]])

    ours = np.hstack([hits(trial.head, held_out) for trial, (_, held_out) in zip(trials, splits, strict=False)])
    theirs = np.hstack([hits(rival.fit(learned), held_out) for learned, held_out in splits])
    rows, gains = np.hstack([held_out for _, held_out in splits]), ours - theirs
    groups = None if data.grouped.groups is None else np.array(data.grouped.groups)[rows]
    influences = (gains - gains.mean())[:, None] / len(gains)
    errors = bootstrap_errors(influences, np.zeros(len(rows), int), groups, np.random.default_rng(solver.seed))
    low, high = (gains.mean() + errors[:, 0]).tolist()
    return {
        "top1_without_tree": Measurement(float(theirs.mean())),
        "top1_gain": Measurement(float(gains.mean()), (low, high) if low < high else None),
    }
